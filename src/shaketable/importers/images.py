"""Recognises the images of the ready systems, and finds the account that such an image creates when it starts."""

from collections.abc import Mapping, Sequence
from itertools import pairwise

# By the last part of an image's name, so that a mirror or another publisher's build is recognised too.
_SYSTEMS = {
    **dict.fromkeys(("postgres", "postgresql", "postgis", "pgvector", "timescaledb"), "postgresql"),
    **dict.fromkeys(("redis", "redis-stack", "redis-stack-server", "valkey"), "redis"),
    **dict.fromkeys(("mariadb", "mariadb-galera"), "mariadb"),
    "rabbitmq": "rabbitmq",
    "nats": "nats",
    "etcd": "etcd",
}
USUAL_PORTS = {"postgresql": 5432, "redis": 6379, "mariadb": 3306, "rabbitmq": 5672, "nats": 4222, "etcd": 2379}


def image_name(image: str) -> str:
    """The name without its registry, publisher, tag and digest, such as `postgres`."""
    return image.partition("@")[0].rpartition("/")[2].partition(":")[0]


def system_of(image: str) -> str | None:
    """The ready system that the image runs, if it is a known one."""
    return _SYSTEMS.get(image_name(image))


def credentials_of(system: str, environment: Mapping[str, str], command: Sequence[str]) -> dict[str, str]:
    """The keys of a `ping` with which to log in to a container that has this environment and command."""
    options = dict(pairwise(command)) | dict(word.split("=", 1) for word in command if "=" in word)

    def first(*names: str) -> str:
        values = (options.get(name) if name.startswith("-") else environment.get(name) for name in names)
        return next(filter(None, values), "")

    if system == "postgresql":
        user = first("POSTGRES_USER", "POSTGRESQL_USERNAME", "POSTGRESQL_USER")
        password = first("POSTGRES_PASSWORD", "POSTGRESQL_PASSWORD")
        return {"user": user, "password": password, "database": first("POSTGRES_DB", "POSTGRESQL_DATABASE")}
    if system == "mariadb":
        user, database = first("MARIADB_USER", "MYSQL_USER"), first("MARIADB_DATABASE", "MYSQL_DATABASE")
        if user:
            return {"user": user, "password": first("MARIADB_PASSWORD", "MYSQL_PASSWORD"), "database": database}
        return {"password": first("MARIADB_ROOT_PASSWORD", "MYSQL_ROOT_PASSWORD")}
    if system == "redis":
        password = first("--requirepass")
        if not password or password.startswith("$"):  # A shell in the container fills it in.
            password = first(password.strip("${}"), "REDIS_PASSWORD", "VALKEY_PASSWORD")
        return {"password": password}
    if system == "rabbitmq":
        user = first("RABBITMQ_DEFAULT_USER", "RABBITMQ_USERNAME")
        password = first("RABBITMQ_DEFAULT_PASS", "RABBITMQ_PASSWORD")
        return {"user": user, "password": password, "database": first("RABBITMQ_DEFAULT_VHOST", "RABBITMQ_VHOST")}
    if system == "nats":
        return {"user": first("--user", "-user"), "password": first("--pass", "-pass", "--auth", "-auth")}
    password = first("ETCD_ROOT_PASSWORD")
    return {"user": "root", "password": password} if password else {}
