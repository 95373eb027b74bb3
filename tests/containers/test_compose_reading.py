"""What `init` and a campaign make of a Compose project. Compose itself reads each one, and nothing is started."""

import json
import socket
from pathlib import Path

import pytest
import yaml
from support.bench import need_program

from shaketable import InputError
from shaketable.config.campaign import read_campaign
from shaketable.importers.compose.private_copy import PrivateCopy
from shaketable.importers.compose.project import read_project
from shaketable.importers.compose.starter import compose_starter
from shaketable.importers.images import credentials_of

FILE = Path("compose.yaml")
WEB = {"image": "web", "ports": ["8080:80"]}


@pytest.fixture(autouse=True)
def compose_with_no_engine(bench, monkeypatch):
    need_program("docker")
    plugins = bench.folder / "docker" / "cli-plugins"
    plugins.mkdir(parents=True)
    (plugins / "docker-compose").symlink_to(need_program("docker-compose"))
    monkeypatch.setenv("DOCKER_CONFIG", str(plugins.parent))
    monkeypatch.setenv("DOCKER_HOST", f"unix://{bench.folder}/none.sock")


def write(services, **top):
    FILE.write_text(json.dumps({"name": "shop", "services": services, **top}))


def starter(services, **top):
    write(services, **top)
    return compose_starter(FILE, Path(), ["postgresql", "redis"])[0]


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ({"network_mode": "host"}, "network_mode: host"),
        ({"network_mode": "container:real"}, "network_mode: container:real"),
        ({"pid": "host"}, "pid: host"),
        ({"privileged": True}, "privileged"),
        ({"volumes_from": ["container:real"]}, "volumes_from"),
        ({"networks": {"default": {"ipv4_address": "10.1.0.2"}}}, "ipv4_address"),
        ({"volumes": ["./engine:/engine:ro"]}, "could act on this machine"),
        ({"volumes": [".:/sockets:ro"]}, "could act on this machine"),
        ({"cap_add": ["SYS_TIME"]}, "cap_add: SYS_TIME"),
        ({"volumes": ["/:/host:ro"]}, "could act on this machine"),
    ],
)
def test_what_cannot_be_made_safe_is_refused(keys, said):
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind("engine")
    with pytest.raises(InputError, match=f"compose.yaml: The service 'web' .*{said}.*profile"):
        starter({"web": {"image": "web", **keys}})


def test_an_override_can_remove_what_was_refused():
    Path("compose.override.yaml").write_text("services:\n  web: {privileged: !reset null}\n  top: {profiles: [x]}\n")
    campaign = yaml.safe_load(starter({"web": {**WEB, "privileged": True}, "top": {"image": "top", "pid": "host"}}))
    assert campaign["compose"] == {"file": "compose.yaml", "overrides": ["compose.override.yaml"]}
    assert list(campaign["services"]) == ["web"]


def test_the_copy_shares_nothing_with_the_project():
    Path("site.conf").touch()
    mounts = ["./site.conf:/site.conf:Z", "./absent:/absent:ro", "real:/real"]
    keys = {"volumes": mounts, "labels": {"traefik.enable": "true"}, "extra_hosts": ["me:host-gateway"]}
    volume = {"name": "real", "driver_opts": {"type": "none", "o": "bind", "device": "/srv"}}
    network = {"name": "lan", "driver": "macvlan", "ipam": {"config": [{"subnet": "10.1.0.0/24"}]}}
    write({"web": {**WEB, **keys, "pull_policy": "always"}}, volumes={"real": volume}, networks={"default": network})

    config = PrivateCopy(read_project([FILE])).config("st-1", {"port.web_80": 20000, "port.other_1": 20001})

    web = config["services"]["web"]
    assert web["ports"] == [{"target": 80, "host_ip": "127.0.0.1", "published": "20000"}]
    assert [(each["type"], each.get("read_only")) for each in web["volumes"][:2]] == [("bind", True), ("volume", True)]
    assert web["volumes"][0]["bind"]["selinux"] == "z"
    assert (web.get("labels"), web["extra_hosts"], web["pull_policy"]) == (None, [], "missing")
    assert (config["volumes"]["real"], config["networks"]) == ({}, {"default": {"internal": False}})


def test_each_port_gets_a_probe_that_suits_it():
    health = {"test": "curl -f http://localhost:9090/healthz || exit 1"}
    text = starter(
        {
            "my.api": {"image": "api", "ports": ["9090", "7000", "53/udp"], "healthcheck": health},
            "db": {"image": "mirror.example:5000/library/postgres:16", "command": "postgres -p 5433"},
            "seed": {"image": "postgres:16", "command": "psql -h db -f /seed.sql"},
            "worker": {"image": "worker", "restart": "on-failure"},
        }
    )
    campaign = yaml.safe_load(text)
    assert {name: each.get("http") or each["ping"] for name, each in campaign["operations"].items()} == {
        "db": {"system": "postgresql", "port": "{{port.db_5433}}"},
        "my.api": "http://127.0.0.1:{{port.my_api_9090}}/",
        "my.api-health": "http://127.0.0.1:{{port.my_api_9090}}/healthz",
        "my.api-7000": "{{port.my_api_7000}}",
    }
    assert list(campaign["services"]) == ["db", "my.api", "worker"]
    assert [name for name in campaign["scenarios"] if "worker" in name] == ["crash-worker", "freeze-worker"]
    Path("campaign.yaml").write_text(text)
    assert len(read_campaign(Path("campaign.yaml"), {}).scenarios) == 8


def test_names_that_clash_are_changed_or_refused(bench):
    text = starter({"web": {"image": "web", "expose": [80], "scale": 2}, "web-1": {"image": "web", "expose": [80]}})
    assert list(read_campaign(bench.write(text), {}).services) == ["web", "web-1-service"]
    with pytest.raises(InputError, match="would share"):
        starter({"a.b": WEB, "a-b": WEB})


def test_only_a_cache_may_lose_writes():
    write(
        {
            "db": {"image": "postgres"},
            "jobs": {"image": "redis"},
            "pages": {"image": "redis", "command": "redis-server --maxmemory-policy allkeys-lru"},
            "cache": {"image": "redis", "command": "redis-server --appendonly yes"},
            "replica": {"image": "redis", "command": "redis-server --replicaof jobs 6379"},
            "queue": {"image": "rabbitmq"},
        }
    )
    text, advice = compose_starter(FILE, Path(), ["postgresql", "redis"])
    may_lose = {name: keys["may_lose_writes"] for name, keys in yaml.safe_load(text)["stores"].items()}
    assert may_lose == {"db": False, "jobs": False, "pages": True, "cache": False}
    assert "'queue' is not checked for lost writes, because its driver is missing" in advice
    assert "'replica' is not checked for lost writes" in advice


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("'{{port.db_5432}}'", "5432", "may not write to it"),
        ("{{port.db_5432}}", "{{port.web_80}}", "may not write to it"),
        ("system: postgresql", "system: postgresql, address: db.invalid", "may not write to it"),
        ("system: postgresql", "system: postgresql, login: false", "not a `ping` that logs in"),
        ("db: {may_lose", "web: {may_lose", "not a `ping` that logs in"),
        ("db: {may_lose", "bd: {may_lose", "Unknown operation 'bd'"),
    ],
)
def test_a_store_must_be_a_database_in_the_copy(bench, old, new, said):
    text = starter({"web": WEB, "db": {"image": "postgres"}})
    with pytest.raises(InputError, match=said):
        read_campaign(bench.write(text.replace(old, new)), {})


def test_a_store_needs_a_copy(bench):
    with pytest.raises(InputError, match="line 2: .*may not write to it"):
        read_campaign(bench.write("operations: {db: {ping: {system: redis, port: 6379}}}\nstores: {db: {}}"), {})


def test_a_password_may_come_from_a_secret():
    Path("password.txt").write_text("from-a-file\n")
    variables = {"POSTGRES_PASSWORD_FILE": "/run/secrets/db", "POSTGRES_USER": "a$$b"}
    write(
        {"db": {"image": "postgres", "environment": variables, "secrets": ["db"]}},
        secrets={"db": {"file": "password.txt"}},
    )
    assert read_project([FILE]).credentials("db", "postgresql") == {
        "user": "a$b",
        "password": "from-a-file",
        "database": "",
    }


@pytest.mark.parametrize(
    ("system", "environment", "command", "password"),
    [
        ("redis", {}, ["redis-server", "--requirepass", "one"], "one"),
        ("redis", {"PW": "two"}, ["redis-server", "--requirepass", "${PW}"], "two"),
        ("mariadb", {"MYSQL_ROOT_PASSWORD": "three"}, [], "three"),
        ("mariadb", {"MARIADB_ROOT_PASSWORD": "no", "MARIADB_USER": "u", "MARIADB_PASSWORD": "four"}, [], "four"),
        ("nats", {}, ["--auth=five"], "five"),
    ],
)
def test_the_password_of_a_known_image_is_found(system, environment, command, password):
    assert credentials_of(system, environment, command)["password"] == password


@pytest.mark.parametrize(
    ("service", "said"),
    [
        ("{compose: compose.yaml, project: shop}", "Remove `project`"),
        ("{compose: other.yaml}", "brings up only"),
        ("{compose: compose.yaml, service: wbe}", "Did you mean 'web'"),
        ("{compose: compose.yaml, replicas: 3}", "`replicas: 1`"),
    ],
)
def test_a_service_must_be_in_the_copy(bench, service, said):
    write({"web": WEB})
    with pytest.raises(InputError, match=f"line 2: .*{said}"):
        read_campaign(bench.write(f"compose: compose.yaml\nservices: {{web: {service}}}"), {})


def test_an_error_of_compose_does_not_quote_a_secret(bench):
    write({"web": WEB})
    Path(".env").write_text('DB_PASSWORD="unclosed-h0rse\n')
    done = bench.cli("init", "--from", FILE)
    assert (done.returncode, Path("campaign.yaml").exists()) == (2, False)
    assert "line" in done.stderr
    assert "h0rse" not in done.stderr


def test_a_run_without_an_engine_is_bad_input(bench):
    done = bench.cli_run(starter({"web": WEB}))
    assert done.returncode == 2
    assert "Docker does not answer" in done.stderr
