"""The ready system `rabbitmq`."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

from shaketable.config.target_kinds import SettingError
from shaketable.core.description.explanations import Explanation
from shaketable.core.description.system import System
from shaketable.targets.systems.base import Cluster, ReadySystem
from shaketable.targets.systems.rabbitmq import probes, promises
from shaketable.targets.systems.rabbitmq.settings import RabbitMQSettings
from shaketable.targets.systems.stock import stock_faults

_SERVICE = "rabbitmq"


class RabbitMQ(ReadySystem[RabbitMQSettings]):
    """Checks that a queue keeps what it has confirmed, and delivers again what was not acknowledged."""

    title = "RabbitMQ"
    options = RabbitMQSettings
    driver = "pika"
    server_settings = ("port", "cluster_partition_handling", "net_ticktime")
    lab_settings: ClassVar[Mapping[str, Any]] = {"user": "shaketable"}
    starter_settings = ("user: shaketable", 'password: "{{env.RABBITMQ_PASSWORD}}"', "vhost: /", "queue: quorum")
    has_setup = True
    healthy_within_s = 180.0

    def lab_programs(self, settings: RabbitMQSettings) -> Mapping[str, str]:
        return {"/usr/lib/rabbitmq/bin/rabbitmq-server": "rabbitmq-server", "erl_call": "erlang-base"}

    def client_command(self, settings: RabbitMQSettings, address: str) -> str:
        return 'ssh -F "$SHAKETABLE_LAB/ssh_config" n1 rabbitmqctl list_queues'

    def client(self, settings: RabbitMQSettings) -> System:
        from shaketable.targets.systems.rabbitmq.client import build_system

        return build_system()

    def campaign(self, settings: RabbitMQSettings, hosts: Sequence[str]) -> dict[str, Any]:
        if settings.classic_version and settings.queue == "quorum":
            raise SettingError("classic_version", "A quorum queue has no classic_version. Set `queue: classic` too.")
        service = {
            "hosts": list(hosts),
            "unit": "rabbitmq-server",
            "ready": {**probes.ready_probe(), "every": "500ms", "within": f"{self.healthy_within_s:g}s"},
            "leader": probes.leader_probe(settings),
        }
        checks = {f"{host} has joined": probes.joined_check(host, self.healthy_within_s) for host in hosts}
        if settings.queue != "quorum":
            checks["mirroring"] = probes.mirroring_check(settings, hosts[0])
        # A delivery comes back only when its channel closes, which a node that was cut off may be slow to report.
        model = {"enqueue": "publish", "dequeue": "consume", "at_least_once": True, "within": "30s"}
        return {
            "services": {_SERVICE: service},
            "checks": checks,
            "consistency": {"queue": {**model, "service": _SERVICE, "clients": 24}},
            # The consumers fall behind, so that the queue has messages to lose when a fault comes.
            "workload": {"publish": {"rate": "6/s"}, "consume": {"rate": "4/s"}},
            "recover_within": "90s",
            **_faults(settings, hosts),
        }

    def check_health(self, cluster: Cluster[RabbitMQSettings]) -> None:
        from shaketable.targets.systems.rabbitmq.cluster import check_health

        check_health(cluster)

    def survey(self, cluster: Cluster[RabbitMQSettings]) -> Mapping[str, Any]:
        """The settings that explain a finding are all the client's own, so none is read from the cluster."""
        from shaketable.targets.systems.rabbitmq.cluster import survey

        survey(cluster)
        return {}

    def versions(self, cluster: Cluster[RabbitMQSettings], host: str) -> Mapping[str, str]:
        from shaketable.targets.systems.rabbitmq.cluster import versions

        return versions(cluster, host)

    def explanations(self, settings: RabbitMQSettings, live: Mapping[str, Any]) -> Sequence[Explanation]:
        return promises.explanations(settings)

    def create(self, cluster: Cluster[RabbitMQSettings], tag: str) -> None:
        from shaketable.targets.systems.rabbitmq.cluster import create

        create(cluster, tag)

    def remove(self, cluster: Cluster[RabbitMQSettings], tag: str) -> None:
        from shaketable.targets.systems.rabbitmq.cluster import remove

        remove(cluster, tag)


def _faults(settings: RabbitMQSettings, hosts: Sequence[str]) -> dict[str, Any]:
    """A node is the Erlang VM, which the stock faults hit, and the name server epmd, which a search also hits alone."""
    victims = ("leader", "all") if len(hosts) > 1 else ("all",)
    keys = stock_faults(_SERVICE, lasts_s=settings.lasts, recovery_s=3, victims=victims)
    keys["faults"] += [
        {"name": "stop", "type": "stop", "service": _SERVICE},
        {"name": "freeze-epmd", "type": "freeze", "service": _SERVICE, "process": "epmd"},
    ]
    return {**keys, "search": {"lasts": ["200ms", f"{max(20.0, settings.lasts):g}s"]}}
