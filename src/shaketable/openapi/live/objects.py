"""The objects that a run has made, and what it knows about each."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Literal

from shaketable.openapi.live.sender import Draft, Sent, replies_of
from shaketable.openapi.resources.graph import ApiResource
from shaketable.openapi.spec.api import ApiOperation
from shaketable.openapi.steps import filled

Role = Literal["create", "read", "list", "update", "delete", "other"]
_LONGEST_HISTORY = 40


class ObjectUnavailable(Exception):
    """An object that a call needs could not be made."""


@dataclass(frozen=True)
class AcknowledgedText:
    """A text that a call wrote to a field, and that the service acknowledged."""

    value: str
    by: Sent


@dataclass(eq=False)
class ApiObject:
    """An object that the run made. It alone may be changed or deleted."""

    resource: ApiResource
    parent: ApiObject | None
    made_by: Sent
    # The values for its path, as literals or placeholders, and the request that gave them.
    keys: dict[str, Any]
    named_by: Sent
    refers_to: tuple[ApiObject, ...] = ()
    # The objects that later calls about it have named.
    linked_to: set[ApiObject] = field(default_factory=set, repr=False)
    # Its last successful read. That is stale once the object has been changed.
    view: Sent | None = None
    is_view_stale: bool = True
    deleted_by: Sent | None = None
    # False after a call whose effect on it the model cannot know, such as an action on its parent.
    is_certain: bool = True
    is_changed: bool = False
    texts: dict[str, AcknowledgedText] = field(default_factory=dict)
    children: list[ApiObject] = field(default_factory=list, repr=False)
    # The recent changes to its whole family, which all members share.
    history: deque[Sent] = field(default_factory=lambda: deque(maxlen=_LONGEST_HISTORY), repr=False)
    # A create that has reused the name of its deleted parent, which may give it an address again.
    revealed_by: Sent | None = None
    # A later object, which keeps its id from being used again.
    guard: ApiObject | None = None
    journal_entry: int | None = None

    @property
    def is_alive(self) -> bool:
        return all(each.deleted_by is None for each in self.lineage())

    @property
    def must_exist(self) -> bool:
        """Whether nothing that the run did can explain its absence. It may go with an object that it refers to."""
        return self.is_certain and all(each.deleted_by is None for each in self.related())

    def related(self) -> list[ApiObject]:
        """The object, its ancestors, and those that any of them refer to, however indirectly."""
        found = [self]
        for each in found:
            found += [one for one in (each.parent, *each.refers_to, *each.linked_to) if one and one not in found]
        return found

    @property
    def needs(self) -> tuple[Sent, ...]:
        """The requests that another must follow in order to address it."""
        return self.made_by, self.named_by, *([self.guard.made_by] if self.guard else [])

    def key_value(self, key: str) -> Any:
        return filled(self.keys[key], replies_of(self.needs))

    def address(self) -> list[str]:
        return [str(self.key_value(key)) for key in self.keys]

    def lineage(self) -> Iterator[ApiObject]:
        """The object and its ancestors, the nearest first."""
        yield self
        if self.parent:
            yield from self.parent.lineage()

    def descendants(self) -> Iterator[ApiObject]:
        """Its descendants, each before its own parent."""
        for child in reversed(self.children):
            yield from child.descendants()
            yield child

    def scene(self) -> Scene:
        """A scene in which calls address this object."""
        relatives = [relative for each in (*self.refers_to, self) for relative in reversed(list(each.lineage()))]
        return {each.resource: each for each in relatives}


# The object that stands for each resource in a call. Missing ones are made when a call needs them.
Scene = dict[ApiResource, ApiObject]


def without(scene: Scene, resource: ApiResource) -> Scene:
    """A copy of a scene without that resource's object, and without those that depend on it."""
    return {
        kind: each
        for kind, each in scene.items()
        if not any(relative.resource is resource for relative in each.scene().values())
    }


@dataclass(frozen=True)
class ObjectCall:
    """A draft, with the objects that it is about."""

    operation: ApiOperation
    role: Role
    # The resource that the role applies to.
    resource: ApiResource | None
    draft: Draft
    # The deepest object in its path. A create makes a child of it.
    subject: ApiObject | None = None
    refers_to: tuple[ApiObject, ...] = ()


@dataclass(frozen=True)
class Performed:
    """What came of a call."""

    call: ObjectCall
    sent: Sent
    made: ApiObject | None = None

    @property
    def ok(self) -> bool:
        return self.sent.reply.ok
