"""Describes Redis: its lab, its services and its campaign."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

from shaketable.config.target_kinds import SettingError
from shaketable.core.description.explanations import Explanation
from shaketable.core.description.system import System
from shaketable.targets.systems.base import Cluster, ReadySystem
from shaketable.targets.systems.redis.promises import explanations
from shaketable.targets.systems.redis.settings import RedisSettings
from shaketable.targets.systems.stock import scenario_of, stock_faults

# Beyond `down_after`, the time for the Sentinels to agree and to promote a replica.
_ELECTION_S = 6.0
# Sentinel leaves an old master alone for about 10 s after its return, and only then makes it a replica.
_REJOINING_S = 18.0
_SLOW_BY_S = 0.2


class Redis(ReadySystem[RedisSettings]):
    """One server, or a master and its replicas under Sentinel."""

    title = "Redis"
    options = RedisSettings
    driver = "redis"
    server_settings = (
        "sentinel",
        "port",
        "sentinel_port",
        "master_name",
        "down_after",
        "appendonly",
        "appendfsync",
        "min_replicas_to_write",
    )
    secret_settings = ("password", "sentinel_password")
    lab_settings: ClassVar[Mapping[str, Any]] = {"sentinel_password": ""}
    starter_settings = (
        "sentinel: on                  # For one server, write off and keep one host.",
        "master_name: mymaster",
        "user: default",
        'password: "{{env.REDIS_PASSWORD}}"',
    )

    def lab_hosts(self, settings: RedisSettings) -> int:
        return 3 if settings.sentinel else 1

    def lab_programs(self, settings: RedisSettings) -> Mapping[str, str]:
        return {"redis-server": "redis-server", "redis-cli": "redis-tools"}

    def client_command(self, settings: RedisSettings, address: str) -> str:
        return f'REDISCLI_AUTH="{settings.password}" redis-cli -h {address} -p {settings.port}'

    def client(self, settings: RedisSettings) -> System:
        from shaketable.targets.systems.redis.client import system

        return system

    def campaign(self, settings: RedisSettings, hosts: Sequence[str]) -> dict[str, Any]:
        _refuse_mismatch(settings, hosts)
        redis = {"hosts": list(hosts), "unit": "redis-server", "ready": _answers(_cli(settings))}
        services: dict[str, Any] = {"redis": redis}
        if settings.sentinel:
            redis["leader"] = {"run": f"{_cli(settings)} role | head -n 1", "expect": "master", "timeout": "2s"}
            ready = _answers(_cli(settings, of_sentinel=True))
            services["sentinel"] = {"hosts": list(hosts), "unit": "redis-sentinel", "ready": ready}
        clients = {"service": "redis", "clients": max(12, len(hosts))}
        return {
            "services": services,
            "consistency": {
                "register": {"read": "get", "write": "set", "cas": "compare_and_set", **clients},
                "list-append": {"transaction": "transaction", "level": "strict-serializable", **clients},
            },
            "durability": {"write": "push.value", "read": "pushed"},
            "workload": {
                "get": {"rate": "20/s"},
                "set": {"rate": "10/s"},
                "compare_and_set": {"rate": "5/s"},
                "transaction": {"rate": "20/s"},
                "push": {"rate": "10/s"},
            },
            "sessions": 8,
            **_faults(settings),
        }

    def check_health(self, cluster: Cluster[RedisSettings]) -> None:
        from shaketable.targets.systems.redis.cluster import check_health

        check_health(cluster)

    def survey(self, cluster: Cluster[RedisSettings]) -> Mapping[str, Any]:
        from shaketable.targets.systems.redis.cluster import survey

        return survey(cluster)

    def versions(self, cluster: Cluster[RedisSettings], host: str) -> Mapping[str, str]:
        from shaketable.targets.systems.redis.cluster import versions

        return versions(cluster, host)

    def explanations(self, settings: RedisSettings, live: Mapping[str, Any]) -> Sequence[Explanation]:
        return explanations(settings, live)

    def remove(self, cluster: Cluster[RedisSettings], tag: str) -> None:
        from shaketable.targets.systems.redis.cluster import remove

        remove(cluster, tag)


def _refuse_mismatch(settings: RedisSettings, hosts: Sequence[str]) -> None:
    if len(hosts) > 1 and not settings.sentinel:
        raise SettingError("sentinel", "Without Sentinel, Redis is one server. Keep one host, or set `sentinel: on`.")
    for name in ("wait", "min_replicas_to_write"):
        if settings.sentinel and getattr(settings, name) >= len(hosts):
            raise SettingError(name, f"{name} is more than the {len(hosts) - 1} replicas of this cluster. Lower it.")
        if not settings.sentinel and getattr(settings, name):
            raise SettingError(name, f"{name} needs replicas. Remove it, or set `sentinel: on`.")


def _cli(settings: RedisSettings, *, of_sentinel: bool = False) -> str:
    """The sh that calls a host's own server. The password is passed in a variable, which other users cannot see."""
    if of_sentinel:
        login = 'REDISCLI_AUTH="$ST_SENTINEL_PASSWORD" ' if settings.sentinel_password else ""
        return f'{login}redis-cli -h "$ST_ADDRESS" -p {settings.sentinel_port}'
    login = 'REDISCLI_AUTH="$ST_PASSWORD" ' if settings.password else ""
    user = ' --user "$ST_USER"' if settings.user != "default" else ""
    return f'{login}redis-cli -h "$ST_ADDRESS" -p {settings.port}{user}'


def _answers(cli: str) -> dict[str, Any]:
    return {"run": f"{cli} ping", "expect": "PONG", "timeout": "3s", "every": "200ms", "within": "60s"}


def _faults(settings: RedisSettings) -> dict[str, Any]:
    if not settings.sentinel:
        return {
            **stock_faults("redis", lasts_s=5, recovery_s=10, victims=("all",), slow_by_s=_SLOW_BY_S),
            "search": {"lasts": ["200ms", "5s"]},
        }
    lasts_s = settings.down_after + _ELECTION_S
    brief_s = min(lasts_s, 8)
    keys = stock_faults("redis", lasts_s=lasts_s, recovery_s=_REJOINING_S, all_lasts_s=brief_s, slow_by_s=_SLOW_BY_S)
    # Sentinel does not replace a master for being slow, so there is no failover to wait for.
    slow = keys["scenarios"]["slow-disk-leader"]["faults"]
    keys["scenarios"]["slow-disk-leader"] = scenario_of(*slow, lasts_s=brief_s, recovery_s=10)
    for fault_type in ("crash", "freeze"):
        fault = {"type": fault_type, "service": "sentinel", "lasts": f"{lasts_s:g}s"}
        keys["faults"].append({"name": f"{fault_type}-sentinel", **fault})
    return {**keys, "search": {"lasts": ["200ms", f"{lasts_s:g}s"]}}
