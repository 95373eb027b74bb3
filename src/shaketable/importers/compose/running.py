"""Brings up the private copy of a project, under the run's tag."""

import json
import os
import re
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from shaketable.core.description.environments import Capabilities, Provision, Sweep
from shaketable.core.errors import input_error
from shaketable.core.failures import Failed
from shaketable.core.units import show_duration
from shaketable.engine.hosts import processes
from shaketable.importers.compose import sweep
from shaketable.importers.compose.docker import PROJECT_LABEL, DockerCommandError, docker, finished, started
from shaketable.importers.compose.private_copy import PrivateCopy

_POLL_S = 0.25
_SHOWN_CHARACTERS = 400
_FAILED = re.compile(r"^Exited \([1-9]|\(unhealthy\)")
_NOT_YET = re.compile(r"^Restarting|\(health: starting\)")


class RunningCopy(Provision):
    """The containers, networks, volumes and built images of one run."""

    def __init__(self, copy: PrivateCopy, members: Mapping[str, str], within_s: float) -> None:
        """`members` has the project's name for each service of the campaign that is in the copy."""
        self.copy, self.members, self._within_s = copy, members, within_s
        self._values: Mapping[str, object] = {}
        self._tag, self._ends = "", 0.0
        self._starting, self._is_closed = threading.Lock(), False
        self._commands: list[int] = []

    def survey(self) -> Capabilities:
        self._endpoint()
        return Capabilities()

    def sweep(self, tag: str) -> Sweep:
        return sweep.order_for(tag, self._endpoint())

    def prepare(self, values: Mapping[str, object]) -> None:
        self._values = values

    def open(self, tag: str) -> None:
        self._tag, self._ends = tag, time.monotonic() + self._within_s
        try:
            self._bring_up()
        except DockerCommandError as error:
            raise Failed(" ".join([f"{error}.", *self._last_words()]), cause="compose") from None

    def _bring_up(self) -> None:
        if any("build" in service for service in self.copy.project.services.values()):
            self._compose("build")
        if self.copy.mounts.contents:
            self._compose("up", "--no-start", "--no-build")
            for volume, folder in self.copy.mounts.contents.items():
                self._fill(volume, folder)
        self._compose("up", "--detach", "--no-build")
        self._wait_until_healthy()

    def addresses(self) -> Mapping[str, str]:
        return {}

    def publishes(self, service: str, port: str) -> bool:
        if service not in self.members:
            return False
        port_name = self.copy.project.port_name(self.members[service])
        return re.fullmatch(rf"\{{\{{\s*port\.{port_name}\d+\s*\}}\}}", port) is not None

    def remember(self) -> None:
        """The copy is never reset, so there is nothing to save."""

    def close(self) -> None:
        with self._starting:
            self._is_closed = True
        processes.end(self._creating_processes)

    def _endpoint(self) -> str:
        """The socket of the user's engine. Raises InputError unless it answers, and is on this machine."""
        file = self.copy.project.file
        try:
            endpoint = docker(["context", "inspect", "--format={{.Endpoints.docker.Host}}"]).strip()
            if not endpoint.startswith("unix://"):
                cause = "Docker's engine is not on this machine, so the probes could not reach the project's ports."
                raise input_error(cause, "Run Shaketable on the engine's host.", file=file)
            docker(["version"])
        except DockerCommandError as error:
            raise input_error(f"Docker does not answer: {error}.", "Start its engine.", file=file) from None
        return endpoint

    def _creating_processes(self) -> list[processes.Process]:
        ours = [process for pid in self._commands if (process := processes.find(pid))]
        return [*ours, *processes.descendants(self._commands)]

    def _docker(self, *arguments: str, input_text: str = "") -> str:
        """Run a command that may create something. It carries the tag, so that the watchdog ends it too."""
        with self._starting:
            if self._is_closed:
                raise DockerCommandError("the run has ended")
            process = started(arguments, {**os.environ, processes.TAG_VARIABLE: self._tag})
            self._commands = [process.pid]
        try:
            return finished(process, input_text, max(1.0, self._ends - time.monotonic()))
        finally:
            self._commands = []

    def _compose(self, *arguments: str) -> None:
        """The file goes through a pipe, because it holds the project's secrets."""
        folder = self.copy.project.file.absolute().parent
        options = [f"--project-name={self._tag}", f"--project-directory={folder}", "--file=-", "--progress=quiet"]
        config = json.dumps(self.copy.config(self._tag, self._values), ensure_ascii=False)
        self._docker("compose", *options, *arguments, input_text=config)

    def _fill(self, volume: str, folder: Path) -> None:
        """Copy a folder into a volume, through a container that has no other mount and never starts."""
        image = self.copy.image(next(iter(self.copy.project.services)), self._tag)
        options = [f"--label={PROJECT_LABEL}={self._tag}", "--network=none", "--entrypoint=none", "--pull=never"]
        # The volume stands where the folder itself lands, so that it takes the folder's owner and mode too.
        target = f"/shaketable-copy/{folder.name}".replace('"', '""')  # Docker reads the option as CSV.
        mount = f'--mount=type=volume,source={self._tag}_{volume},"target={target}"'
        container = self._docker("create", *options, mount, image).strip()
        self._docker("cp", str(folder), f"{container}:/shaketable-copy")
        self._docker("rm", "--volumes", container)

    def _wait_until_healthy(self) -> None:
        """Compose's own `--wait` would take a one-shot service that has done its work for a failure."""
        while not self._is_closed:
            states = self._states()
            if failed := [name for name, state in states.items() if _FAILED.search(state)]:
                raise DockerCommandError(f"{' and '.join(failed)} did not start")
            waiting = [name for name, state in states.items() if _NOT_YET.search(state)]
            if not waiting:
                return
            if time.monotonic() > self._ends:
                raise DockerCommandError(f"{' and '.join(waiting)} took over {show_duration(self._within_s)} to start")
            time.sleep(_POLL_S)

    def _states(self) -> dict[str, str]:
        """Docker's words for the state of each container, by its name."""
        listing = docker(
            ["ps", "--all", f"--filter=label={PROJECT_LABEL}={self._tag}", "--format={{.Names}} {{.Status}}"]
        )
        return dict(line.split(" ", 1) for line in listing.splitlines())

    def _last_words(self) -> Iterator[str]:
        """The end of the log of each container that is not well, because the sweep is about to remove it."""
        with suppress(DockerCommandError):
            for name, state in self._states().items():
                if _FAILED.search(state) or _NOT_YET.search(state):
                    service = name.removeprefix(f"{self._tag}-").rpartition("-")[0]
                    log = docker(
                        ["compose", f"--project-name={self._tag}", "logs", "--no-log-prefix", "--tail=3", service]
                    )
                    yield f"'{service}' is {state}, and its log ends: {' '.join(log.split())[-_SHOWN_CHARACTERS:]}"
