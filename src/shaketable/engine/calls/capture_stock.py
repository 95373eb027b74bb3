"""Keeps what the operations of one session have captured, and lends it to the calls that use it.

A call never gets the id of something that another call is deleting or has deleted, because the 404 would look like an
outage.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from shaketable.core.description.captures import CaptureNeed

_MOST_OF_A_KIND = 10_000
_MOST_LOOKED_AT = 200


@dataclass(eq=False)
class CapturedThing:
    """The values that one call captured. `ancestors` are the things whose values that call used."""

    own: dict[str, Any]
    ancestors: tuple["CapturedThing", ...]
    users: int = 0  # The calls that use it or one of its descendants.
    is_reserved: bool = False
    is_gone: bool = False

    @property
    def lineage(self) -> tuple["CapturedThing", ...]:
        return (*self.ancestors, self)

    @property
    def values(self) -> dict[str, Any]:
        return {name: value for each in self.lineage for name, value in each.own.items()}

    def owner_of(self, name: str) -> "CapturedThing":
        return next(each for each in reversed(self.lineage) if name in each.own)


@dataclass(frozen=True)
class CaptureLoan:
    """A thing that a call is using."""

    need: CaptureNeed
    thing: CapturedThing

    def end(self, *, is_consumed: bool = False) -> None:
        for each in self.thing.lineage:
            each.users -= 1
        if self.need.exclusive:
            owner = self.thing.owner_of(self.need.exclusive)
            owner.is_reserved, owner.is_gone = False, is_consumed and self.need.consumes


class CaptureStock:
    """The captured things, from the oldest to the newest, by the names of their values."""

    def __init__(self) -> None:
        self._things: defaultdict[frozenset[str], dict[CapturedThing, None]] = defaultdict(dict)

    def add(self, captured: Mapping[str, Any], loans: Sequence[CaptureLoan]) -> None:
        """Keep what a call captured. A value that the call was given is updated, and any other makes a new thing."""
        new = dict(captured)
        for loan in loans:
            for name in loan.need.names & new.keys():
                loan.thing.owner_of(name).own[name] = new.pop(name)
        if not new:
            return
        thing = CapturedThing(new, tuple(dict.fromkeys(each for loan in loans for each in loan.thing.lineage)))
        things = self._things[frozenset(thing.values)]
        things[thing] = None
        if len(things) > _MOST_OF_A_KIND:
            del things[next(iter(things))]

    def borrow(self, need: CaptureNeed) -> CaptureLoan | None:
        """A call that deletes gets the oldest thing that is free, and any other call the newest."""
        things, gone, loan = self._things[need.names], [], None
        for looked_at, thing in enumerate(things if need.consumes else reversed(things)):
            if any(each.is_gone for each in thing.lineage):
                gone.append(thing)
            elif (loan := _lend(need, thing)) or looked_at - len(gone) > _MOST_LOOKED_AT:
                break
        for thing in gone:
            del things[thing]
        if loan and need.consumes:  # If the server will not delete this one, the others get their turn first.
            things[loan.thing] = things.pop(loan.thing)
        return loan


def _lend(need: CaptureNeed, thing: CapturedThing) -> CaptureLoan | None:
    if any(each.is_reserved for each in thing.lineage):
        return None
    if need.exclusive:
        owner = thing.owner_of(need.exclusive)
        if owner.users:
            return None
        owner.is_reserved = True
    for each in thing.lineage:
        each.users += 1
    return CaptureLoan(need, thing)
