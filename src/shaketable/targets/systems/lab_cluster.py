"""Starts a ready system's cluster on the hosts of a lab, and starts it again with empty data."""

import glob
import os
import secrets
import shlex
import shutil
import sys
import time
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from importlib.resources import files
from pathlib import Path
from typing import Any

from shaketable.config.lab import address_of
from shaketable.config.merging import folded
from shaketable.core.errors import InputError, input_error
from shaketable.core.history.secrets import known_redactor, remember_variables
from shaketable.core.templates import as_text, variable_name
from shaketable.engine.leases.shell import library
from shaketable.targets.lab.lab import Lab, lab
from shaketable.targets.systems.base import Cluster, ClusterUnhealthy, ReadySystem
from shaketable.targets.systems.environment import await_health
from shaketable.targets.systems.lab_state import LabState, current_lab
from shaketable.targets.systems.settings import cluster_at, validated, with_secrets_exported
from shaketable.targets.systems.target import ready_system, require_driver

_DISK_PROGRAMS = {"mkfs.ext4": "e2fsprogs"}
_PAUSE_S = 0.5


class LabCluster:
    """The nodes of a ready system in a running lab."""

    def __init__(self, system: ReadySystem[Any], state: LabState) -> None:
        self.system, self.state = system, state
        self.lab = Lab(Path(state.folder), state.hosts)
        # Each credential in them is a placeholder.
        self.settings = validated(system, state.settings)
        self._nodes = [(service, host) for service, hosts in state.services.items() for host in hosts]

    @property
    def cluster(self) -> Cluster[Any]:
        return cluster_at(self.system, dict(self.settings), {host: address_of(host) for host in self.state.hosts})

    def rebuild(self) -> None:
        """End any nodes, empty their disks, start them, and wait for health. Raises InputError."""
        self.state.count_reset()
        try:
            for verb in ("empty", "configure", "start"):
                self._on_all_nodes(verb)
            if self.system.has_setup:
                self._set_up()
            await_health(self.system, self.cluster, is_hopeless=lambda: bool(self._ended_nodes()))
            self._on_all_nodes("sync")
        except (RuntimeError, ClusterUnhealthy) as error:
            raise InputError(known_redactor()(f"The lab's cluster did not start. {error}{self._logs()}")) from None

    def reconfigure(self, changes: Mapping[str, Any]) -> None:
        """Start the cluster again with empty data, and with these settings changed. Raises InputError."""
        try:
            # The old nodes end first, so that the lab never claims a setting that a running node lacks.
            self._on_all_nodes("empty")
        except RuntimeError as error:
            raise InputError(known_redactor()(f"The lab's cluster could not be stopped. {error}")) from None
        self.state.settings |= changes
        self.settings = validated(self.system, self.state.settings)
        _write_files(self)
        self.rebuild()

    def _ask(self, verb: str, service: str, host: str) -> str:
        return self.lab.run(host, shlex.join(["sh", f"{self.state.folder}/service.sh", verb, service]))

    def _on_all_nodes(self, verb: str) -> None:
        with ThreadPoolExecutor(len(self._nodes)) as threads:
            list(threads.map(lambda node: self._ask(verb, *node), self._nodes))

    def _set_up(self) -> None:
        give_up = time.monotonic() + self.system.healthy_within_s
        while True:
            try:
                self._ask("setup", *self._nodes[0])
            except RuntimeError:
                if time.monotonic() > give_up or self._ended_nodes():
                    raise
                time.sleep(_PAUSE_S)
            else:
                return

    def _ended_nodes(self) -> list[tuple[str, str]]:
        """The nodes that have ended by themselves. Each one's supervisor leaves a file in the lab's folder."""
        return [node for node in self._nodes if Path(self.state.folder, "ended-{}-{}".format(*node)).exists()]

    def _logs(self) -> str:
        """The end of the output of the first node that has ended, or else of the first node."""
        service, host = (self._ended_nodes() or self._nodes)[0]
        log = self.lab.run(host, f"tail -n 12 /var/log/shaketable/{service}.log", check=False).rstrip()
        return f"\nThe last output of '{service}' on {host} was:\n{log}" if log else ""


@contextmanager
def system_lab(name: str, given: Mapping[str, Any]) -> Iterator[LabCluster]:
    """Build a lab with a healthy cluster of a ready system. Raises InputError. See `lab` for what it does to us."""
    system = ready_system(name)
    made_up = {each: secrets.token_hex(12) for each in system.secret_settings if each in system.options.model_fields}
    written = {**made_up, **system.lab_settings, **{folded(key): value for key, value in given.items()}}
    settings = validated(system, written)
    _require_programs(system, {**system.lab_programs(settings), **_DISK_PROGRAMS})
    require_driver(system)
    before = set(os.environ)
    try:
        settings = with_secrets_exported(system, settings, "shaketable_lab")
        remember_variables(set(os.environ) - before)
        written |= {each: getattr(settings, each) for each in made_up}
        with lab(system.lab_hosts(settings)) as made:
            services = services_of(system, settings, made.hosts)
            nodes = LabCluster(system, LabState(str(made.folder), name, written, made.hosts, services))
            _write_files(nodes)
            nodes.rebuild()
            yield nodes
    finally:
        for variable in set(os.environ) - before:
            del os.environ[variable]


def services_of(system: ReadySystem[Any], settings: Any, hosts: list[str]) -> dict[str, list[str]]:
    """The hosts of each service that a cluster with these settings has."""
    described = system.campaign(settings, hosts)["services"]
    return {name: service.get("hosts") or [service["host"]] for name, service in described.items()}


def _require_programs(system: ReadySystem[Any], programs: Mapping[str, str]) -> None:
    path = f"{os.environ.get('PATH', '')}:/usr/sbin:/sbin"
    missing = [
        package
        for program, package in programs.items()
        if not (glob.glob(program) if "/" in program else shutil.which(program, path=path))  # noqa: PTH207
    ]
    if missing:
        packages = " ".join(dict.fromkeys(missing))
        raise input_error(
            f"A lab of {system.title} needs Debian packages that are missing.", f"Run: apt install {packages}"
        )


def _write_files(nodes: LabCluster) -> None:
    """Write what service.sh needs into the lab's folder, which only root can read."""
    folder, cluster = Path(nodes.state.folder), nodes.cluster
    variables = {variable_name(name): "" if value is None else as_text(value) for name, value in cluster.settings}
    variables |= {"ST_HOSTS": " ".join(cluster.addresses), "ST_ADDRESSES": " ".join(cluster.addresses.values())}
    variables["PATH"] = f"{os.environ.get('PATH', os.defpath)}:/usr/sbin:/sbin"
    lines = [f"export {name}={shlex.quote(value)}" for name, value in variables.items()]
    here = files(__package__)
    lines.append(f"node={shlex.quote(str(here.joinpath(nodes.system.name).joinpath('node.sh')))}")
    lines.append(f"supervisor={shlex.quote(str(here.joinpath('lab_supervisor.py')))}")
    (folder / "variables").write_text("\n".join([*lines, ""]), encoding="utf-8")
    (folder / "process_tree.sh").write_text(library("engine/leases/process_tree"), encoding="utf-8")
    (folder / "service.sh").write_text(library("targets/systems/service"), encoding="utf-8")
    nodes.state.save()


def main() -> None:
    """Start the current lab's cluster again with empty data. The first argument is the name of its system."""
    state = current_lab(sys.argv[1])
    if state is None:
        sys.exit(f"This is not inside a lab of {sys.argv[1]}.")
    try:
        LabCluster(ready_system(state.system), state).rebuild()
    except InputError as error:
        sys.exit(str(error))
