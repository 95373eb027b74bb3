"""A run brings up a private copy of a Compose project, on a real engine."""

import json
import os
import re
import subprocess

import pytest
from support.bench import SHAKETABLE, wait_until

PASSWORD = "h0rse$Battery9"
SHOP = """
    services:
      web:
        image: lab/shop:1
        container_name: shop-web
        ports: ["18000:8000"]
        environment: {DATABASE_HOST: shop-db, POSTGRES_PASSWORD: "${DB_PASSWORD}"}
        restart: unless-stopped
        networks: [default, back]
      db:
        image: postgres:15
        container_name: shop-db
        networks: [back]
        environment: {POSTGRES_PASSWORD: "${DB_PASSWORD}"}
        volumes: ["./data:/var/lib/postgresql/data"]
        healthcheck: {test: [CMD, pg_isready, -h, 127.0.0.1], interval: 1s, retries: 120}
      cache:
        image: redis:7
        ports: ["16379:6379"]
        volumes: ["cache:/data"]
      jobs: {image: "redis:7"}
    networks:
      back: {internal: true}
    volumes:
      cache: {name: shop-cache}
"""
AWKWARD = """
    services:
      site:
        build: .
        image: awkward/site:1
        deploy: {replicas: 2}
        ports: ["80"]
        volumes: ["./pages:/www", "outside:/outside"]
        networks: [outside]
        depends_on: {setup: {condition: service_completed_successfully}}
      setup:
        image: lab/busybox:1
        command: [sh, -c, "cat /pages/word /pages/word >/pages/index.html"]
        volumes: ["./pages:/pages"]
        network_mode: none
        user: "1000"
    volumes: {outside: {external: true}}
    networks: {outside: {external: true}}
"""


def inventory(lab):
    listings = ("ps --all --format {{.Names}}", "network ls --format {{.Name}}", "volume ls -q", "images -q")
    return set(lab.sh("\n".join(f"docker {each}" for each in listings)).split())


@pytest.fixture
def shop(bench, docker_lab):
    """The user's own copy of the project, which is running."""
    docker_lab.need_images("postgres:15", "redis:7", "lab/shop:1")
    bench.files({"compose.yaml": SHOP, ".env": f"DB_PASSWORD='{PASSWORD}'\n"})
    try:
        docker_lab.sh("docker compose -p shop up --detach --wait web db cache")
        yield
    finally:
        docker_lab.sh("docker compose -p shop down --volumes --timeout 0")


def test_the_report_shows_what_the_application_needs_and_which_store_loses_writes(bench, docker_lab, shop):
    look = "docker inspect --format '{{.Id}} {{.State.StartedAt}} {{.State.Status}}' shop-web shop-db shop-cache-1"
    before = inventory(docker_lab), docker_lab.sh(look)
    written = docker_lab.shaketable("init", "--from", "compose.yaml")
    assert written.returncode == 0, written.stderr
    text = (bench.folder / "campaign.yaml").read_text()
    assert len(re.findall(r"type: (crash|freeze|isolate)", text)) == 12
    # To save time, three of the twelve scenarios stay, and they are shorter.
    short = re.sub(r"  (?!crash-db|crash-cache|crash-jobs)\S+: \{faults.*\n", "", text)
    short = short.replace("[2s], lasts: 4s", "[1s], lasts: 1.5s")
    # A call must not time out just because the machine is busy.
    short = short.replace("timeout: 2s", "timeout: 4s").replace("5/s", "3/s")
    bench.write(short.replace("duration: 10s", "duration: 3s"))

    done = docker_lab.shaketable("run", "campaign.yaml", "--out", bench.new_out(), timeout=280)

    summary = bench.summary()
    (finding,) = summary["findings"]
    assert re.search(r"'jobs' lost \d+ acknowledged write.*appendonly=no.*may_lose_writes: true", finding["message"])
    assert {doubt["kind"] for doubt in summary["doubts"]} <= {"saturated"}, done.stdout  # CI's machine may be busy.
    expected = {"crash cache": {"cache", "web"}, "crash db": {"db", "web"}, "crash jobs": {"jobs"}}
    assert [row["fault"] for row in summary["dependencies"]] == list(expected)
    for row in summary["dependencies"]:
        down = {name for name, impact in row["probed"].items() if impact["state"] == "down"}
        unclear = {name for name, impact in row["probed"].items() if impact["state"] == "unclear" and row["starved"]}
        assert down <= expected[row["fault"]] <= down | unclear, done.stdout
    stores = {each["name"]: (each["acknowledged"] > 0, each["lost_in"]) for each in summary["stores"]}
    assert stores == {"cache": (True, ["crash-cache"]), "db": (True, []), "jobs": (True, ["crash-jobs"])}
    lost = {row["fault"]: row["trials"][0]["lost_writes"] for row in summary["by_fault"]}
    assert lost == {f"crash {each['name']}": each["lost"] for each in summary["stores"]}
    assert {"db": "postgres:15", "web": "lab/shop:1"}.items() <= summary["versions"].items()
    assert any("'cache' lost" in note["message"] for note in summary["notes"])
    assert "Which store loses writes" in (bench.out / "report.html").read_text()
    assert (inventory(docker_lab), docker_lab.sh(look)) == before
    schemas = docker_lab.sh("docker exec shop-db psql --username postgres --command '\\dn'")
    assert ("public" in schemas, "shaketable" in schemas) == (True, False)
    assert docker_lab.sh("docker exec shop-cache-1 redis-cli dbsize").strip() == "0"  # A visit would have made a key.
    stored = [path.read_text() for path in bench.out.rglob("*") if path.is_file()]
    assert not any("Battery9" in each for each in (text, done.stdout, done.stderr, *stored))


def test_the_copy_of_an_awkward_project_is_private_and_goes_after_sigkill(bench, docker_lab):
    dockerfile = "FROM lab/busybox:1\nLABEL built=yes\n"
    bench.files({"project/compose.yaml": AWKWARD, "project/Dockerfile": dockerfile, "project/pages/word": "ho"})
    os.chown(bench.folder / "project" / "pages", 1000, 1000)  # The copy of the folder must have this owner too.
    before = inventory(docker_lab)
    written = docker_lab.shaketable("init", "--from", "project/compose.yaml")
    assert "may not keep running: setup." in written.stdout, written.stderr
    text = (bench.folder / "campaign.yaml").read_text()
    text = re.sub(r"  (?!freeze-site)\S+: \{faults.*\n", "", text).replace("[2s], lasts: 4s", "[0s], lasts: 200s")
    bench.write(
        text.replace("duration: 10s", "duration: 250s")
        + "checks: {page: {http: 'http://127.0.0.1:{{port.site_80}}/', expect: hoho}}\n"
    )

    with docker_lab.start(
        *SHAKETABLE, "run", "campaign.yaml", "--out", bench.new_out(), stdout=subprocess.DEVNULL
    ) as run:
        try:
            wait_until(lambda: bench.events("fault-held") or run.poll() is not None, 200, 0.2)
            assert run.poll() is None, bench.describe_runs()
            tag = bench.events("run-started")[0]["tag"]
            ports = docker_lab.sh(f"docker ps --filter name={tag}-site --format '{{{{.Ports}}}}'").split("\n")[:-1]
            images = docker_lab.sh("docker images --format {{.Repository}}").split()
        finally:
            run.kill()

    assert [bool(re.fullmatch(r"127\.0\.0\.1:\d+->80/tcp", each)) for each in ports] == [True, True]
    assert f"{tag}-site" in images
    assert "awkward/site" not in images
    wait_until(lambda: not any(bench.ledger.glob("st-*")), 120, 0.2)
    assert inventory(docker_lab) == before
    assert [path.name for path in (bench.folder / "project" / "pages").iterdir()] == ["word"]


def test_a_service_that_does_not_start_is_reported_with_its_log(bench, docker_lab):
    script = 'echo "cannot log in with $$API_TOKEN"; exit 3'
    broken = {"image": "lab/busybox:1", "command": ["sh", "-c", script], "environment": {"API_TOKEN": "t0ken-9f8e7d"}}
    web = {
        "image": "lab/busybox:1",
        "expose": [80],
        "depends_on": {"setup": {"condition": "service_completed_successfully"}},
    }
    bench.files({"compose.yaml": json.dumps({"services": {"web": web, "setup": broken}})})
    before = inventory(docker_lab)
    docker_lab.shaketable("init", "--from", "compose.yaml")

    done = docker_lab.shaketable("run", "campaign.yaml", "--out", bench.new_out())

    assert bench.summary()["verdict"] == "inconclusive"
    assert "its log ends: cannot log in with ***" in " ".join(done.stdout.split())
    assert inventory(docker_lab) == before
