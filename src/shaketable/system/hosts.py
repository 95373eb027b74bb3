"""What the rest of the package needs from a host."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol


@dataclass(frozen=True)
class Completed:
    status: int | None  # None: the deadline passed, and the command was killed.
    stdout: str
    stderr: str

    @property
    def said(self) -> str:
        return self.stderr.strip() or self.stdout.strip()


class Host(Protocol):
    async def run(
        self,
        arguments: Sequence[str],
        *,
        timeout_s: float,
        variables: Mapping[str, str] | None = None,
        directory: Path | None = None,
    ) -> Completed:
        """Run a command in a process group of its own. Raises OSError if it cannot start."""
