"""Ready descriptions of systems, such as OpenStack and the practice cloud, and the labs that host them."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from shaketable.core.registry import Registry

# Each is a folder in `systems/`.
READY_SYSTEMS = ("postgresql", "etcd", "redis", "mariadb", "galera", "rabbitmq", "nats")


def register(registry: "Registry") -> None:
    registry.add("target", "openstack", "shaketable.targets.openstack.target:OpenStackTarget")
    registry.add("target", "provision", "shaketable.targets.openstack.provision_options:ProvisionTarget")
    registry.add("target", "libcloud", "shaketable.targets.libcloud.target:LibcloudTarget")
    registry.add("target", "practice", "shaketable.targets.practice.target:PracticeTarget")
    for name in READY_SYSTEMS:
        registry.add("target", name, "shaketable.targets.systems.target:ReadyTarget")
    registry.add("protocol", "ping", "shaketable.targets.systems.ping:PingProtocol")
    registry.add("checker", "etcd_api", "shaketable.targets.systems.etcd.api.checker:EtcdApiChecker")
    registry.add("checker", "stores", "shaketable.targets.systems.stores.checker:StoresChecker")
