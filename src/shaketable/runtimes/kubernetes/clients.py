"""The machines on which kubectl can run: this one, or one of the campaign's hosts. Their calls block."""

import asyncio
import base64
import gzip
import os
import subprocess
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from pathlib import Path

from shaketable.core.description.hosts import Completed, Route
from shaketable.core.description.replicas import PlatformError
from shaketable.engine.hosts.processes import TAG_VARIABLE
from shaketable.engine.hosts.remote import Connections, RemoteHost

_LIMIT_S = 20.0
_NO_ANSWER = f"kubectl got no answer from the cluster in {_LIMIT_S:g} s."
# A connection carries at most 1 MiB of output, which the JSON of a hundred pods can exceed.
_COMPRESSING = """for program in "$1" gzip base64; do
    command -v "$program" >/dev/null || { echo "its host lacks the program $program" >&2; exit 127; }
done
output=$("$@")
status=$?
printf %s "$output" | gzip -1 | base64
exit "$status"
"""


class KubectlClient(ABC):
    """Where kubectl runs."""

    @property
    @abstractmethod
    def host(self) -> str | None:
        """The name of the campaign's host. None is this machine."""

    @abstractmethod
    def run(self, words: Sequence[str], input_text: str = "") -> Completed:
        """Run a command to its end. Raises PlatformError if it cannot start, or does not end in time."""


@dataclass(frozen=True)
class LocalClient(KubectlClient):
    """This machine."""

    @property
    def host(self) -> None:
        return None

    def run(self, words: Sequence[str], input_text: str = "") -> Completed:
        # Without the run's tag, the end of a cycle does not take kubectl for a stray.
        environment = {name: value for name, value in os.environ.items() if name != TAG_VARIABLE}
        try:
            done = subprocess.run(
                words,
                input=input_text,
                capture_output=True,
                encoding="utf-8",
                errors="replace",
                env=environment,
                timeout=_LIMIT_S,
                start_new_session=True,  # Ctrl-C is for the run, which still needs kubectl to undo its faults.
                check=False,
            )
        except subprocess.TimeoutExpired:
            raise PlatformError(_NO_ANSWER) from None
        except (OSError, ValueError) as error:
            raise PlatformError(f"kubectl could not be run: {error}.") from None
        return Completed(done.returncode, done.stdout, done.stderr)


@dataclass(frozen=True)
class RemoteClient(KubectlClient):
    """Another host, while the campaign is read. Each command opens a connection of its own."""

    route: Route

    @property
    def host(self) -> str:
        return self.route.name

    def run(self, words: Sequence[str], input_text: str = "") -> Completed:
        with ThreadPoolExecutor(1) as thread:  # This thread may have an event loop already.
            return thread.submit(asyncio.run, self._connect_and_run(words, input_text)).result()

    async def _connect_and_run(self, words: Sequence[str], input_text: str) -> Completed:
        with tempfile.TemporaryDirectory(prefix="shaketable-list-") as folder:
            connections = Connections(Path(folder), "list")
            try:
                return await _run_on(connections.to(self.route), words, input_text)
            finally:
                await connections.close()


@dataclass(frozen=True)
class ConnectedClient(KubectlClient):
    """Another host, through the run's own connection. Make it on the run's event loop, and call it from a thread."""

    connection: RemoteHost
    loop: asyncio.AbstractEventLoop = field(default_factory=asyncio.get_running_loop)

    @property
    def host(self) -> str:
        return self.connection.route.name

    def run(self, words: Sequence[str], input_text: str = "") -> Completed:
        answer = asyncio.run_coroutine_threadsafe(_run_on(self.connection, words, input_text), self.loop)
        try:
            return answer.result(2 * _LIMIT_S)
        except (CancelledError, TimeoutError):  # The run's loop has stopped.
            raise PlatformError(_NO_ANSWER) from None


async def _run_on(host: RemoteHost, words: Sequence[str], input_text: str) -> Completed:
    name, command = host.route.name, ["sh", "-c", _COMPRESSING, "-", *words]
    try:
        done = await host.run(command, timeout_s=_LIMIT_S, detached=True, input_text=input_text)
    except OSError as error:
        raise PlatformError(f"Cannot use the host '{name}'. {error.strerror}") from None
    except ValueError as error:
        raise PlatformError(f"kubectl could not be run: {error}.") from None
    if done.status is None:
        raise PlatformError(f"kubectl on the host '{name}' did not answer within {_LIMIT_S:g} s.")
    try:
        return replace(done, stdout=gzip.decompress(base64.b64decode(done.stdout)).decode(errors="replace"))
    except (OSError, EOFError, ValueError):
        raise PlatformError(f"kubectl on the host '{name}' printed more than a connection can carry.") from None
