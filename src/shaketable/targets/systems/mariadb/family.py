"""What the ready systems `mariadb` and `galera` have in common."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeVar

from shaketable.targets.systems.base import Cluster, ReadySystem
from shaketable.targets.systems.mariadb.settings import ServerSettings

ServerSettingsT = TypeVar("ServerSettingsT", bound=ServerSettings)


class MariadbFamily(ReadySystem[ServerSettingsT]):
    """A system of MariaDB servers, of which the first takes writes."""

    driver = "pymysql"
    starter_settings = (
        "user: shaketable  # needs CREATE, DROP, SELECT, INSERT and UPDATE in the database",
        'password: "{{env.MARIADB_PASSWORD}}"',
        "database: shaketable",
    )

    def client_command(self, settings: ServerSettingsT, address: str) -> str:
        login = f"-u {settings.user} -p{settings.password}"
        return f"mariadb --no-defaults -h {address} -P {settings.port} {login} {settings.database}"

    def versions(self, cluster: Cluster[ServerSettingsT], host: str) -> Mapping[str, str]:
        from shaketable.targets.systems.mariadb.survey import versions

        return versions(cluster.settings, cluster.addresses[host])

    def create(self, cluster: Cluster[ServerSettingsT], tag: str) -> None:
        from shaketable.targets.systems.mariadb.tables import create_tables

        create_tables(cluster.settings, next(iter(cluster.addresses.values())), tag)

    def remove(self, cluster: Cluster[ServerSettingsT], tag: str) -> None:
        from shaketable.targets.systems.mariadb.survey import account_checked
        from shaketable.targets.systems.mariadb.tables import drop_tables

        host, address = next(iter(cluster.addresses.items()))
        with account_checked(cluster.settings, host):
            drop_tables(cluster.settings, address, tag)


def service_keys(hosts: Sequence[str], *, ready_port: int) -> dict[str, Any]:
    """Debian's service, without a `leader` probe."""
    ready = {"tcp": f"{{{{address}}}}:{ready_port}", "every": "250ms", "within": "2m"}
    return {"hosts": list(hosts), "unit": "mariadb", "ready": ready}


def workload_keys(level: str, **of_each_model: Any) -> dict[str, Any]:
    """The keys `consistency` and `workload`. The transactions must keep the isolation `level`."""
    rates = {"transaction": 40, "write": 15, "read": 15, "insert": 20, "select": 3}
    return {
        "consistency": {
            "list-append": {"transaction": "transaction", "level": level, "clients": 9, **of_each_model},
            "register": {"write": "write", "read": "read", "clients": 9, **of_each_model},
            "set": {"add": "insert", "read": "select", "clients": 9, **of_each_model},
        },
        "workload": {operation: {"rate": f"{rate}/s"} for operation, rate in rates.items()},
    }
