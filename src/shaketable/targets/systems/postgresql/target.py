"""Describes PostgreSQL: its lab, its services and its campaign."""

import shlex
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar

from shaketable.config.target_kinds import SettingError
from shaketable.core.description.explanations import Explanation
from shaketable.core.description.system import System
from shaketable.core.errors import input_error
from shaketable.targets.systems.base import Cluster, ReadySystem
from shaketable.targets.systems.postgresql.promises import explanations
from shaketable.targets.systems.postgresql.settings import PostgresqlSettings
from shaketable.targets.systems.postgresql.tables import HAS_ROOM_TO_WAIT, table
from shaketable.targets.systems.stock import scenario_of, stock_faults

_SERVICE = "postgresql"
# Beyond `ttl`, the time for a standby to be promoted.
_PROMOTION_S = 8.0
# After that, the time for two primaries to be seen committing side by side, even on a busy machine.
_SIDE_BY_SIDE_S = 4.0
# The length of the faults that are not meant to cause a failover.
_SHORT_S = 6.0


class Postgresql(ReadySystem[PostgresqlSettings]):
    """One server, or a primary and its standbys under Patroni."""

    title = "PostgreSQL"
    options = PostgresqlSettings
    driver = "psycopg"
    server_settings = ("patroni", "port", "api_port", "ttl", "synchronous", "fsync", "dcs")
    # With Patroni's default ttl of 30 s, the stock campaign would take about ten minutes.
    lab_settings: ClassVar[Mapping[str, Any]] = {"ttl": "20s", "dcs": "etcd"}
    starter_settings = (
        "patroni: on                   # For one server, write off and keep one host.",
        "ttl: 30s                      # As in Patroni's configuration.",
        "database: shaketable",
        "user: shaketable              # It needs the right to create tables.",
        'password: "{{env.PGPASSWORD}}"',
    )
    has_setup = True
    healthy_within_s = 120.0

    def lab_hosts(self, settings: PostgresqlSettings) -> int:
        return 3 if settings.patroni else 1

    def lab_programs(self, settings: PostgresqlSettings) -> Mapping[str, str]:
        programs = {"/usr/lib/postgresql/*/bin/postgres": "postgresql", "setpriv": "util-linux"}
        if settings.patroni:
            programs |= {"patroni": "patroni", "etcd": "etcd-server", "curl": "curl"}
            programs["/usr/lib/python3/dist-packages/etcd"] = "python3-etcd"
        return programs

    def client_command(self, settings: PostgresqlSettings, address: str) -> str:
        where = shlex.join(["-h", address, "-p", str(settings.port), "-U", settings.user, settings.database])
        return f'PGPASSWORD="{settings.password}" psql {where}'

    def client(self, settings: PostgresqlSettings) -> System:
        from shaketable.targets.systems.postgresql.client import system

        return system

    def campaign(self, settings: PostgresqlSettings, hosts: Sequence[str]) -> dict[str, Any]:
        if len(hosts) > 1 and not settings.patroni:
            cause = "Without Patroni, PostgreSQL is one server."
            raise SettingError("patroni", f"{cause} Keep one host, or set `patroni: on`.")
        consistency: dict[str, Any] = {
            "set": {"add": "insert", "read": "select", "service": _SERVICE, "clients": max(6, 4 * len(hosts))},
            "list-append": {
                "transaction": "transaction",
                "level": settings.claimed_level,
                "service": _SERVICE,
                "clients": max(6, 4 * len(hosts)),
            },
        }
        if len(hosts) > 1:
            consistency["one_leader"] = {"service": _SERVICE, "every": "500ms"}
        return {
            "services": _services(settings, hosts),
            "consistency": consistency,
            "workload": {"insert": {"rate": "8/s"}, "select": {"rate": "4/s"}, "transaction": {"rate": "10/s"}},
            **(_faults_of_patroni(settings) if len(hosts) > 1 else _faults_of_one_server()),
        }

    def check_health(self, cluster: Cluster[PostgresqlSettings]) -> None:
        from shaketable.targets.systems.postgresql.cluster import check_health

        check_health(cluster)

    def survey(self, cluster: Cluster[PostgresqlSettings]) -> Mapping[str, Any]:
        from shaketable.targets.systems.postgresql.cluster import survey

        return survey(cluster)

    def versions(self, cluster: Cluster[PostgresqlSettings], host: str) -> Mapping[str, str]:
        from shaketable.targets.systems.postgresql.cluster import versions

        return versions(cluster, host)

    def explanations(self, settings: PostgresqlSettings, live: Mapping[str, Any]) -> Sequence[Explanation]:
        return explanations(settings, live)

    def create(self, cluster: Cluster[PostgresqlSettings], tag: str) -> None:
        from shaketable.targets.systems.postgresql.cluster import create

        create(cluster, tag)

    def remove(self, cluster: Cluster[PostgresqlSettings], tag: str) -> None:
        from shaketable.targets.systems.postgresql.cluster import remove

        remove(cluster, tag)


def _services(settings: PostgresqlSettings, hosts: Sequence[str]) -> dict[str, Any]:
    is_ready = [_client_program("pg_isready"), "-h", "{{address}}", "-p", str(settings.port)]
    server: dict[str, Any] = {
        "hosts": list(hosts),
        "unit": "patroni" if settings.patroni else "postgresql@15-main",
        "ready": {"run": is_ready, "host": "local", "timeout": "4s", "every": "250ms", "within": "2m"},
    }
    if len(hosts) > 1:
        server["leader"] = _leader_probe(settings)
    if not settings.patroni or settings.dcs == "other":
        return {_SERVICE: server}
    etcd = {"hosts": list(hosts), "unit": "etcd", "ready": {"tcp": "{{address}}:2379", "within": "1m"}}
    return {"etcd": etcd, _SERVICE: server}


def _leader_probe(settings: PostgresqlSettings) -> dict[str, Any]:
    """A server leads if it acknowledges a commit. Neither Patroni nor the server's own role can tell that."""
    query = f"INSERT INTO {table('TAG', 'marks')} SELECT WHERE {HAS_ROOM_TO_WAIT} RETURNING 'committed'"
    before, _, after = " ".join(query.split()).partition("TAG")
    variables = 'PGAPPNAME="$ST_TAG" PGDATABASE="$ST_DATABASE" PGUSER="$ST_USER" PGTARGETSESSIONATTRS=any'
    if settings.password:
        variables += ' PGPASSWORD="$ST_PASSWORD"'
    psql = f'{shlex.quote(_client_program("psql"))} -XAtqw -h "$ST_ADDRESS" -p {settings.port}'
    return {
        "run": f'{variables} exec {psql} -c {shlex.quote(before)}"$ST_TAG"{shlex.quote(after)}',
        "host": "local",
        "expect": "committed",
        "outcomes": {"unknown": [2]},  # With this status, psql could not connect.
        "timeout": "2s",
    }


def _client_program(name: str) -> str:
    """The path of one of PostgreSQL's programs. Debian's wrapper on the PATH costs much more than the program."""
    found = max(Path("/usr/lib/postgresql").glob(f"*/bin/{name}"), default=None) or shutil.which(name)
    if not found:
        raise input_error(f"Testing PostgreSQL needs '{name}' on this machine.", "Run: apt install postgresql-client")
    return str(found)


def _faults_of_one_server() -> dict[str, Any]:
    keys = stock_faults(_SERVICE, lasts_s=_SHORT_S, recovery_s=10, victims=("all",))
    return {**keys, "search": {"lasts": ["200ms", f"{_SHORT_S:g}s"]}}


def _faults_of_patroni(settings: PostgresqlSettings) -> dict[str, Any]:
    lasts_s, recovery_s = settings.ttl + _PROMOTION_S, 8 + 2 * settings.loop_wait_s
    keys = stock_faults(_SERVICE, lasts_s=lasts_s, recovery_s=recovery_s, all_lasts_s=_SHORT_S)
    faults = {fault["name"]: fault for fault in keys["faults"]}
    for fault_type in ("freeze", "crash"):
        for process in ("patroni", "postgres"):
            name = f"{fault_type}-{process}"
            faults[name] = {**faults[fault_type], "name": name, "process": process}
    hang = {**faults["freeze-patroni"], "name": "freeze-patroni-leader", "pick": "leader"}
    longest_s = lasts_s + _SIDE_BY_SIDE_S
    keys["scenarios"][hang["name"]] = scenario_of(hang, lasts_s=longest_s, recovery_s=recovery_s)
    for name in ("slow-disk-leader", "slow-disk-all"):
        keys["scenarios"][name] = scenario_of(*keys["scenarios"][name]["faults"], lasts_s=_SHORT_S, recovery_s=5)
    return {**keys, "faults": list(faults.values()), "search": {"lasts": ["1s", f"{longest_s:g}s"]}}
