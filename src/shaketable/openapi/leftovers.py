"""The journal of what a run has made on a service, from which sweep.py removes it if the run cannot.

A journal outlives an upgrade, so its lines must stay readable. `tests/stored/` has a sample.
"""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from shaketable.core.errors import input_error
from shaketable.engine.errors import RunError
from shaketable.openapi.steps import Pointer, User

_FORMAT = 1


@dataclass(frozen=True)
class MadeObject:
    """An object that a DELETE of `target` removes. A target is the encoded path and query, without the base URL."""

    target: str
    user: User


@dataclass(frozen=True)
class WatchedList:
    """A list that may hold an object whose creation was never answered."""

    target: str
    item_path: str
    # For each parameter of `item_path`, where an item of the list has its value.
    keys: Mapping[str, Pointer]
    user: User


class Leftovers:
    """Writes the journal. Without a `path`, it only keeps its entries in memory."""

    def __init__(self, path: Path | None = None) -> None:
        self._path = path
        self._count = 0
        # By entry, the oldest first.
        self.objects: dict[int, MadeObject] = {}
        self.lists: list[WatchedList] = []
        # When the run last wrote to a journal that was read, in seconds since the epoch.
        self.written_at = 0.0

    def made(self, target: str, user: User) -> int:
        """Note an object that is to be deleted, and return its entry."""
        self._count += 1
        self.objects[self._count] = MadeObject(target, user)
        self._append({"made": self._count, "target": target, "user": user})
        return self._count

    def gone(self, entry: int) -> None:
        """Note that an object needs no deleting any more."""
        if self.objects.pop(entry, None):
            self._append({"gone": entry})

    def watch(self, listing_target: str, item_path: str, keys: Mapping[str, Pointer], user: User) -> None:
        """Note, before a create is sent, the list in which its object can be found by the run's token."""
        watched = WatchedList(listing_target, item_path, {name: tuple(key) for name, key in keys.items()}, user)
        if watched not in self.lists:
            self.lists.append(watched)
            self._append({"watch": listing_target, "item": item_path, "keys": watched.keys, "user": user})

    def unwatch(self) -> None:
        """Note that every object which the run may have made has an entry, so that no list needs to be searched."""
        if self.lists:
            self.lists = []
            self._append({"unwatch": True})

    def clear(self) -> None:
        """Note that nothing is left to try, because the user has been told of whatever remains."""
        self.unwatch()
        for entry in list(self.objects):
            self.gone(entry)

    @classmethod
    def read(cls, path: Path) -> "Leftovers":
        """The journal of an earlier run. A run that made nothing has no file. Changes are kept only in memory."""
        journal = cls()
        # What follows the last line break is a line that the run did not finish.
        lines = path.read_text().split("\n")[:-1] if path.exists() else []
        for line in map(json.loads, lines):
            if line["format"] != _FORMAT:
                raise input_error("A later release wrote it.", "Upgrade Shaketable.", file=path)
            if "made" in line:
                journal.objects[line["made"]] = MadeObject(line["target"], line["user"])
                journal._count = line["made"]
            elif "gone" in line:
                journal.gone(line["gone"])
            elif "unwatch" in line:
                journal.unwatch()
            else:
                journal.watch(line["watch"], line["item"], line["keys"], line["user"])
        journal.written_at = path.stat().st_mtime if lines else 0.0
        return journal

    def _append(self, line: Mapping[str, Any]) -> None:
        if self._path is None:
            return
        try:
            with self._path.open("a") as file:
                file.write(json.dumps({"format": _FORMAT, **line}) + "\n")
        except OSError as error:
            raise RunError(f"The ledger could not be written: {error.strerror}.") from None
