# shellcheck shell=bash disable=SC2154
# Starts Docker in a lab, and sets Podman up if it is installed. lab.sh reads this file.

start_containerd ', "io.containerd.grpc.v1.cri"' </dev/null
await containerd test -S /run/containerd/containerd.sock
start dockerd dockerd --containerd /run/containerd/containerd.sock

if command -v podman >/dev/null; then
    mkdir /etc/containers
    echo '{"default": [{"type": "insecureAcceptAnything"}]}' >/etc/containers/policy.json
    # By default, Podman asks for limits that may be above the lab's own.
    cat >/etc/containers/containers.conf <<END
[containers]
default_ulimits = ["nofile=$(ulimit -Hn):$(ulimit -Hn)", "nproc=$(ulimit -Hu | sed s/unlimited/-1/):$(ulimit -Hu | sed s/unlimited/-1/)"]
log_driver = "k8s-file"
[engine]
cgroup_manager = "cgroupfs"
events_logger = "file"
runtime = "runc"
END
fi

await dockerd docker version
