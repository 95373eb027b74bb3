"""etcd as a ready system."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

from shaketable.core.description.explanations import Explanation
from shaketable.core.description.system import System
from shaketable.targets.systems.base import Cluster, ReadySystem
from shaketable.targets.systems.etcd import promises
from shaketable.targets.systems.etcd.settings import EtcdSettings
from shaketable.targets.systems.stock import scenario_of, stock_faults

# A fault outlasts an election and then the usual `lease_ttl`.
_LASTS_S = 8
_ALL_LASTS_S = 5
_RECOVERY_S = 7


class Etcd(ReadySystem[EtcdSettings]):
    """An etcd cluster: its keys, watches and leases."""

    title = "etcd"
    options = EtcdSettings
    driver = "etcd3gw"
    server_settings = ("port", "unsafe_no_fsync", "snapshot_count")
    lab_settings: ClassVar[Mapping[str, Any]] = {"compaction": True, "password": ""}
    starter_settings = (
        "user: shaketable                     # without authentication, remove this line and the next",
        'password: "{{env.ETCD_PASSWORD}}"',
        "prefix: shaketable/                  # the user needs readwrite on it",
        "# ca: /etc/etcd/ca.pem               # for TLS; also cert and key",
    )

    def lab_programs(self, settings: EtcdSettings) -> Mapping[str, str]:
        return {"etcd": "etcd-server"}

    def client_command(self, settings: EtcdSettings, address: str) -> str:
        return f"etcdctl --endpoints {address}:{settings.port} endpoint status --cluster"

    def client(self, settings: EtcdSettings) -> System:
        from shaketable.targets.systems.etcd.client import etcd_system

        return etcd_system()

    def campaign(self, settings: EtcdSettings, hosts: Sequence[str]) -> dict[str, Any]:
        victims = ("leader", "all") if len(hosts) > 1 else ("all",)
        faults = stock_faults(
            "etcd", lasts_s=_LASTS_S, recovery_s=_RECOVERY_S, victims=victims, all_lasts_s=_ALL_LASTS_S
        )
        if len(hosts) > 1:
            # One sync that takes longer than an election leaves a leader unaware that it has been replaced.
            stall = {"name": "stalled-disk", "type": "slow_disk", "service": "etcd", "by": f"{_LASTS_S}s"}
            faults["faults"].append({**stall, "lasts": f"{_LASTS_S}s"})
            of_the_leader = {**stall, "name": "stalled-disk-leader", "pick": "leader"}
            scenario = scenario_of(of_the_leader, lasts_s=_LASTS_S, recovery_s=_RECOVERY_S)
            faults["scenarios"]["stalled-disk-leader"] = scenario
        service = {
            "hosts": list(hosts),
            "unit": "etcd",
            "ready": {**_probe(settings, "health"), "within": "90s"},
            "leader": {**_probe(settings, "metrics"), "expect": {"matches": "^etcd_server_is_leader 1$"}},
        }
        return {
            "services": {"etcd": service},
            "workload": {
                "put": {"rate": "6/s"},
                "get": {"rate": "10/s"},
                "swap": {"rate": "3/s"},
                "create": {"rate": "4/s"},
            },
            "consistency": {
                "register": {"write": "put", "read": "get", "cas": "swap", "service": "etcd", "clients": 24}
            },
            "durability": {"write": "create.name", "read": "list_created"},
            "etcd_api": True,
            "sessions": 9,
            "search": {"lasts": ["200ms", "12s"]},
            **faults,
        }

    def check_health(self, cluster: Cluster[EtcdSettings]) -> None:
        from shaketable.targets.systems.etcd.cluster import check_health

        check_health(cluster)

    def survey(self, cluster: Cluster[EtcdSettings]) -> Mapping[str, Any]:
        from shaketable.targets.systems.etcd.cluster import survey

        return survey(cluster)

    def versions(self, cluster: Cluster[EtcdSettings], host: str) -> Mapping[str, str]:
        from shaketable.targets.systems.etcd.cluster import versions

        return versions(cluster, host)

    def explanations(self, settings: EtcdSettings, live: Mapping[str, Any]) -> Sequence[Explanation]:
        return promises.explanations(settings)

    def remove(self, cluster: Cluster[EtcdSettings], tag: str) -> None:
        from shaketable.targets.systems.etcd.cluster import remove

        remove(cluster, tag)


def _probe(settings: EtcdSettings, path: str) -> dict[str, Any]:
    files = {"verify": settings.ca, "cert": settings.cert, "key": settings.key}
    request = {"url": f"{settings.scheme}://{{{{address}}}}:{settings.port}/{path}"}
    return {"http": request | {name: file for name, file in files.items() if file is not None}, "timeout": "2s"}
