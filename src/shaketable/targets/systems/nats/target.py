"""Describes NATS with JetStream: its lab, its service and its campaign."""

import asyncio
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

from shaketable.config.target_kinds import SettingError
from shaketable.core.description.explanations import Explanation
from shaketable.core.description.system import System
from shaketable.targets.systems.base import Cluster, ReadySystem
from shaketable.targets.systems.nats.promises import explanations
from shaketable.targets.systems.nats.settings import NatsSettings
from shaketable.targets.systems.stock import run_last, stock_faults

# An election starts 4 to 9 s after the leader fell silent.
_FAILOVER_S = 12.0
_RECOVERY_S = 12.0
# After a fault on all servers, the metadata, the stream and the consumer each need an election.
_RECOVERY_OF_ALL_S = 20.0
# A call waits 2 s for a frozen server, and this many clients can do so without holding up the load.
_QUEUE_CLIENTS = 60
# These can destroy the stream, which ends the run.
_LAST_SCENARIOS = ("crash-all", "power-loss-leader", "power-loss-all")
# A server leads if the leader of the run's stream has that server's own name.
_IS_LEADER = r"""
page() { curl -fsS --noproxy '*' -m 2 "http://127.0.0.1:$ST_MONITOR_PORT/$1" | tr -d ' \n'; }
own=$(page varz | sed -n 's/.*"server_name":"\([^"]*\)".*/\1/p')
leader=$(page 'jsz?streams=true' | sed -n 's/.*"name":"'"$ST_TAG"'"[^{]*{[^[}]*"leader":"\([^"]*\)".*/\1/p')
test -n "$own" && test "$own" = "$leader"
"""


class Nats(ReadySystem[NatsSettings]):
    """One server or a cluster, with one stream of the run's own."""

    title = "NATS"
    options = NatsSettings
    driver = "nats"
    server_settings = ("port", "monitor_port")
    secret_settings = ("password", "token")
    lab_settings: ClassVar[Mapping[str, Any]] = {"user": "shaketable", "token": ""}
    starter_settings = (
        "user: shaketable",
        'password: "{{env.NATS_PASSWORD}}"',
        "monitor_port: 8222            # The `http` port of each server, which tells the leader.",
    )

    def lab_programs(self, settings: NatsSettings) -> Mapping[str, str]:
        return {"nats-server": "nats-server", "curl": "curl"}

    def client_command(self, settings: NatsSettings, address: str) -> str:
        return f'nats --server {address}:{settings.port} --user {settings.user} --password "{settings.password}"'

    def client(self, settings: NatsSettings) -> System:
        from shaketable.targets.systems.nats.client import system

        return system

    def campaign(self, settings: NatsSettings, hosts: Sequence[str]) -> dict[str, Any]:
        if settings.replicas_on(len(hosts)) > len(hosts):
            raise SettingError("replicas", f"replicas is more than the {len(hosts)} hosts of this cluster. Lower it.")
        ready = {"tcp": f"{{{{address}}}}:{settings.port}", "every": "200ms", "within": "60s"}
        service: dict[str, Any] = {"hosts": list(hosts), "unit": "nats-server", "ready": ready}
        if len(hosts) > 1:
            service["leader"] = {"run": _IS_LEADER, "timeout": "5s"}
        queue = {"enqueue": "enqueue", "dequeue": "dequeue", "at_least_once": True, "within": "20s"}
        return {
            "services": {"nats": service},
            "consistency": {"queue": {**queue, "service": "nats", "clients": _QUEUE_CLIENTS}},
            "durability": {"write": "publish.value", "read": "replay", "within": "15s"},
            "workload": {"enqueue": {"rate": "8/s"}, "dequeue": {"rate": "12/s"}, "publish": {"rate": "6/s"}},
            "sessions": 18,
            **_faults(has_leader=len(hosts) > 1),
            "search": {"lasts": ["200ms", "15s"]},
        }

    def check_health(self, cluster: Cluster[NatsSettings]) -> None:
        from shaketable.targets.systems.nats.cluster import check_health

        asyncio.run(check_health(cluster))

    def survey(self, cluster: Cluster[NatsSettings]) -> Mapping[str, Any]:
        from shaketable.targets.systems.nats.cluster import survey

        return asyncio.run(survey(cluster))

    def versions(self, cluster: Cluster[NatsSettings], host: str) -> Mapping[str, str]:
        from shaketable.targets.systems.nats.cluster import versions

        return asyncio.run(versions(cluster, host))

    def explanations(self, settings: NatsSettings, live: Mapping[str, Any]) -> Sequence[Explanation]:
        return explanations(settings, live["oldest_version"])

    def create(self, cluster: Cluster[NatsSettings], tag: str) -> None:
        from shaketable.targets.systems.nats.cluster import create

        asyncio.run(create(cluster, tag))

    def remove(self, cluster: Cluster[NatsSettings], tag: str) -> None:
        from shaketable.targets.systems.nats.cluster import remove

        asyncio.run(remove(cluster, tag))


def _faults(*, has_leader: bool) -> dict[str, Any]:
    keys = stock_faults("nats", lasts_s=_FAILOVER_S, recovery_s=_RECOVERY_OF_ALL_S, victims=("all",))
    scenarios = keys["scenarios"]
    if has_leader:
        of_the_leader = stock_faults("nats", lasts_s=_FAILOVER_S, recovery_s=_RECOVERY_S, victims=("leader",))
        scenarios = of_the_leader["scenarios"] | scenarios
    run_last(scenarios, *_LAST_SCENARIOS)
    return {**keys, "scenarios": scenarios}
