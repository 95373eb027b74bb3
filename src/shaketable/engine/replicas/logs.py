"""Copies the log of one replica into the run folder, across restarts and replacements."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path

from shaketable.core.description.sightings import ReplicaSource, Sighting
from shaketable.core.history.secrets import Redactor, secret_values
from shaketable.engine.hosts.local import LONGEST_REPLY

_LONGEST_LOG = 10 * 2**20
# A command on another host gives its output only when it ends, so the log is followed in stretches of this length.
_STRETCH_S = 5
_STAMP = re.compile(r"(\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d)(?:\.(\d{1,9}))?(Z|[+-]\d\d:\d\d)")
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def nanoseconds_in(text: str) -> int | None:
    """The time since 1970 of the RFC 3339 stamp at the start of the text. None if there is none, or it is unset."""
    stamp = _STAMP.match(text)
    if stamp is None:
        return None
    try:
        seconds = (datetime.fromisoformat(stamp[1] + stamp[3]) - _EPOCH) // timedelta(seconds=1)
    except ValueError:
        return None
    return seconds * 10**9 + int((stamp[2] or "").ljust(9, "0")) if seconds > 0 else None


def seconds_since_1970(stamp: str | None) -> float | None:
    nanoseconds = nanoseconds_in(stamp or "")
    return nanoseconds / 1e9 if nanoseconds else None


class ReplicaLog:
    """The saved log of one replica. Each fetch continues after the newest line that is already saved."""

    def __init__(self, source: ReplicaSource, path: Path, secrets: Sequence[str]) -> None:
        self._source, self.path, self._secrets = source, path, secrets
        self._newest_ns = 0
        self._written_bytes = 0
        self._was_read = False
        self._complaint = ""

    @property
    def is_full(self) -> bool:
        return self._written_bytes >= _LONGEST_LOG

    @property
    def why_unread(self) -> str:
        """What the runtime said, if it never gave the log. Otherwise it is empty."""
        return "" if self._was_read else self._complaint

    async def skip_the_past(self, state: Sighting) -> None:
        """Leave out what is already logged. The last line marks the place, so the two clocks need not agree."""
        lines, _ = await self._fetch(self._source.log_command(state, None, "--tail=1"))
        self._newest_ns = max((at for at, _ in lines), default=0)

    async def follow(self, state: Sighting) -> None:
        """Save the next few seconds of the log. It returns early if the container ends."""
        if await self._save(state, self._source.log_command(state, self._since, "--follow")):
            await self.catch_up(state)

    async def catch_up(self, state: Sighting) -> None:
        while await self._save(state, self._source.log_command(state, self._since)):
            pass

    async def catch_up_before_restart(self, state: Sighting) -> None:
        command = self._source.previous_log_command(state, self._since)
        if command:
            await self._save(state, command)

    def start_afresh(self) -> None:
        """Go on with the whole log of a replacement, whose node may have another clock."""
        self._newest_ns = 0

    def remark(self, text: str) -> None:
        """Add a line of Shaketable's own."""
        if not self.is_full:
            self._write(f"[shaketable] {text}\n")

    @property
    def _since(self) -> str | None:
        if not self._newest_ns:
            return None
        seconds, nanoseconds = divmod(self._newest_ns, 10**9)
        return f"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%dT%H:%M:%S}.{nanoseconds:09}Z"

    async def _save(self, state: Sighting, command: list[str]) -> bool:
        """Append the new lines that the command prints. Returns whether more are waiting."""
        if self.is_full:
            return False
        lines, is_cut = await self._fetch(command)
        new = [(at, line) for at, line in lines if at > self._newest_ns]
        if not new:
            return False
        self._newest_ns = max(at for at, _ in new)
        mask = Redactor([*self._secrets, *secret_values(state.environment, ())])
        self._write(mask("".join(f"{line}\n" for _, line in new)))
        return is_cut

    async def _fetch(self, command: list[str]) -> tuple[list[tuple[int, str]], bool]:
        """The lines that the command prints, with their times, and whether its output was too long to get whole."""
        bounded = ["sh", "-c", f'exec timeout {_STRETCH_S} "$@" 2>&1', "-", *command]
        try:
            done = await self._source.host.run(bounded, timeout_s=2 * _STRETCH_S)
        except OSError as error:
            self._complaint = str(error.strerror)
            return [], False
        is_cut = len(done.stdout.encode()) >= LONGEST_REPLY
        texts = done.stdout.split("\n")
        if is_cut or done.status != 0:
            texts.pop()  # A line that is cut short may end with a part of a secret. The next fetch gets it whole.
        lines = [(at, text) for text in texts if (at := nanoseconds_in(text))]
        if lines or done.status == 0:
            self._was_read = True
        elif done.said:
            self._complaint = done.said
        return lines, is_cut

    def _write(self, text: str) -> None:
        data = text.encode(errors="replace")[: _LONGEST_LOG - self._written_bytes]
        self._written_bytes += len(data)
        if self.is_full:
            data = data[: data.rfind(b"\n") + 1] + b"[shaketable] The rest of the log is left out.\n"
        with suppress(OSError):  # The run notices a full disk when it writes its history.
            self.path.parent.mkdir(exist_ok=True)
            with self.path.open("ab") as file:
                file.write(data)
