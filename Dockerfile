# Shaketable, with the clients that it calls and the programs that a fault's helper needs. docs/ci.md says how to use it.
ARG BASE=debian:trixie-slim
FROM ${BASE}

# The fonts and the libraries are for Graphviz, which draws the graphs of reports.
RUN apt-get update \
    && DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends \
        ca-certificates docker-cli docker-compose iproute2 kubectl nftables openssh-client python3-venv tini \
        fonts-dejavu-core libglib2.0-0t64 libx11-6 libxext6 libxrender1 \
    && rm -rf /var/lib/apt/lists/*

ARG EXTRAS=etcd,mariadb,nats,postgresql,rabbitmq,redis
COPY . /usr/src/shaketable
RUN cd /usr/src/shaketable \
    && python3 -m venv /opt/shaketable \
    && /opt/shaketable/bin/pip install --no-cache-dir --constraint constraints.txt ".[${EXTRAS}]"

ENV PATH=/opt/shaketable/bin:$PATH
WORKDIR /runs
# tini passes signals on, so that a stopped container heals its faults, and it reaps orphans.
ENTRYPOINT ["tini", "--", "shaketable"]
CMD ["--help"]
