"""Looks at a Redis cluster as a whole: its health, its settings and the run's rights. Also removes the run's keys."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import redis

from shaketable.core.errors import input_error
from shaketable.targets.systems.base import Cluster, ClusterUnhealthy
from shaketable.targets.systems.redis.client import COMPARE_AND_SET
from shaketable.targets.systems.redis.connecting import RedisLink, to_master, to_sentinel, to_server
from shaketable.targets.systems.redis.settings import RedisSettings

_TIMEOUT_S = 4.0
_LIVE = (
    "appendonly",
    "appendfsync",
    "no-appendfsync-on-rewrite",
    "maxmemory",
    "maxmemory-policy",
    "min-replicas-to-write",
)
_RIGHTS = "~st-* +ping +role +config|get +get +set +eval +multi +exec +discard +rpush +lrange +wait +scan +del"
# Every run's tag starts like this key.
_KEY = "st-survey"
_COMMANDS = (
    ("GET", _KEY),
    ("SET", _KEY, 0),
    ("EVAL", COMPARE_AND_SET, 1, _KEY, 0, 0),
    ("RPUSH", _KEY, 0),
    ("LRANGE", _KEY, 0, -1),
    ("SCAN", 0),
    ("DEL", _KEY),
)


@contextmanager
def _refusing_bad_credentials(settings: RedisSettings) -> Iterator[None]:
    try:
        yield
    except redis.AuthenticationError as error:
        names = "`user`, `password` and `sentinel_password`" if settings.sentinel else "`user` and `password`"
        raise input_error(
            f"Redis refused the credentials: {str(error).rstrip('.')}.", f"Check the settings {names}."
        ) from None
    except redis.exceptions.NoPermissionError as error:
        cause = f"The Redis user '{settings.user}' lacks a right: {str(error).rstrip('.')}."
        raise input_error(cause, f"Grant it with: ACL SETUSER {settings.user} {_RIGHTS}") from None


def survey(cluster: Cluster[RedisSettings]) -> dict[str, Any]:
    """The values that each setting in _LIVE has on any server."""
    settings, live = cluster.settings, {name: set[str]() for name in _LIVE}
    with _refusing_bad_credentials(settings):
        with to_master(cluster, _TIMEOUT_S) as master:
            _try_rights(master, settings)
        for address in cluster.addresses.values():
            with to_server(settings, address, _TIMEOUT_S) as server:
                for name in _LIVE:
                    live[name].update(server.call("CONFIG", "GET", name)[1:])
    return live


def versions(cluster: Cluster[RedisSettings], host: str) -> dict[str, str]:
    """Valkey also gives the version of Redis with which it is compatible."""
    with to_server(cluster.settings, cluster.addresses[host], _TIMEOUT_S) as server:
        found = dict(re.findall(r"^(redis|valkey)_version:(\S+)", server.call("INFO", "server"), re.MULTILINE))
    return {"Valkey": found["valkey"]} if "valkey" in found else {"Redis": found["redis"]}


def _try_rights(master: RedisLink, settings: RedisSettings) -> None:
    """Redis checks the rights to a command when it queues it in a transaction, and DISCARD then drops the commands."""
    master.call_all([("PING",), ("MULTI",), ("EXEC",), *([("WAIT", 0, 1)] if settings.wait else [])])
    master.call("MULTI")  # It is sent alone, so that no command can follow if it fails.
    master.call_all([*_COMMANDS, ("DISCARD",)])


def check_health(cluster: Cluster[RedisSettings]) -> None:
    settings, masters = cluster.settings, []
    for host, address in cluster.addresses.items():
        with to_server(settings, address, _TIMEOUT_S) as server:
            server.call("PING")
            role = server.call("ROLE")
        if role[0] == "master":
            masters.append((host, role[2]))
        elif role[3] != "connected":
            raise ClusterUnhealthy(f"the replica on {host} is not connected to its master")
    if len(masters) != 1:
        raise ClusterUnhealthy(f"the masters are: {', '.join(host for host, _ in masters) or 'none'}")
    if settings.sentinel:
        host, replicas = masters[0]
        if len(replicas) < len(cluster.addresses) - 1:
            raise ClusterUnhealthy(f"only {len(replicas)} of the replicas follow the master on {host}")
        _check_sentinels(cluster)


def _check_sentinels(cluster: Cluster[RedisSettings]) -> None:
    """Each must see the same master as up, and must know enough of the others to replace it."""
    settings, others, named = cluster.settings, len(cluster.addresses) - 1, set()
    for host, address in cluster.addresses.items():
        with to_sentinel(settings, address, _TIMEOUT_S) as sentinel:
            reply = sentinel.call("SENTINEL", "MASTER", settings.master_name)
        view = dict(zip(reply[::2], reply[1::2], strict=True))
        if view["flags"] != "master" or view["role-reported"] != "master":
            raise ClusterUnhealthy(f"the Sentinel on {host} sees the master as {view['flags']}")
        if min(int(view["num-slaves"]), int(view["num-other-sentinels"])) < others:
            raise ClusterUnhealthy(f"the Sentinel on {host} does not know all the replicas and Sentinels")
        named.add(view["ip"])
    if len(named) > 1:
        raise ClusterUnhealthy(f"the Sentinels name different masters: {', '.join(sorted(named))}")


def remove(cluster: Cluster[RedisSettings], tag: str) -> None:
    """Delete the keys on every master, since a failover may be under way. A replica must have followed suit."""
    with _refusing_bad_credentials(cluster.settings):
        for address in cluster.addresses.values():
            with to_server(cluster.settings, address, _TIMEOUT_S) as server:
                if server.call("ROLE")[0] == "master":
                    for keys in _tagged_keys(server, tag):
                        server.call("DEL", *keys)
        for host, address in cluster.addresses.items():
            with to_server(cluster.settings, address, _TIMEOUT_S) as server:
                if any(_tagged_keys(server, tag)):
                    raise ClusterUnhealthy(f"the server on {host} still has keys of the run")


def _tagged_keys(server: RedisLink, tag: str) -> Iterator[list[str]]:
    """The run's keys, in batches that are not empty."""
    cursor = None
    while cursor != "0":
        cursor, keys = server.call("SCAN", cursor or "0", "MATCH", f"{tag}-*", "COUNT", 1000)
        if keys:
            yield keys
