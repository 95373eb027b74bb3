"""The resources of a spec: what its calls make, how each is addressed, and which calls may be made."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from shaketable.openapi.resources.overrides import ResourceSection
from shaketable.openapi.resources.paths import Shape
from shaketable.openapi.spec.api import ApiOperation
from shaketable.openapi.steps import Pointer


@dataclass(frozen=True)
class IdSource:
    """A guess at where the call that makes an object reveals one of its keys.

    It is in the body of the "reply", in the body of the "request", in the request's "path" under the name that
    `pointer` holds, or in the "location" header at the segment that `pointer` counts from the end, such as (-1,).
    """

    place: Literal["reply", "request", "path", "location"]
    pointer: Pointer


@dataclass(eq=False)
class ApiResource:
    """A kind of object that some call makes."""

    name: str
    # The path of one object, such as "/repos/{owner}/{repo}/issues/{index}", if any call addresses one.
    item_path: str | None
    # The parameters of that path that its ancestors do not supply, such as ("index",), or else ("id",).
    keys: tuple[str, ...]
    # The resource whose object is in the path of the call that makes it.
    parent: "ApiResource | None" = None
    # The calls that make one, the plainest first. A PUT or a POST to the item's own path may be one.
    creates: list[ApiOperation] = field(default_factory=list)
    # For each key, the guesses at where it comes from, the likeliest first. Real replies decide.
    id_sources: dict[str, list[IdSource]] = field(default_factory=dict)
    read: ApiOperation | None = None
    # The list that mirrors the first of `creates`.
    listing: ApiOperation | None = None
    updates: list[ApiOperation] = field(default_factory=list)
    delete: ApiOperation | None = None
    # The fields that may change by themselves, with dots between the parts of a nested one.
    ignore_fields: tuple[str, ...] = ()
    # The user says that a deleted one may still be read, with no sign of its deletion.
    is_deleted_softly: bool = False
    # What the paths call it, in the singular. Several resources may share a noun.
    noun: str = ""
    # The shapes of all the paths that address one object. Each ends with a parameter for each key.
    shapes: list[Shape] = field(default_factory=list)

    def lineage(self) -> list["ApiResource"]:
        """The resource itself, its parent, and so on."""
        line = [self]
        while line[-1].parent is not None:
            line.append(line[-1].parent)
        return line


@dataclass(frozen=True)
class PathBinding:
    """Says that a parameter of a path takes one key of an object."""

    resource: ApiResource
    key: str
    # Whether only a name suggests it, in a path that is neither the object's own nor below it.
    is_mention: bool = False


@dataclass(frozen=True)
class FieldReference:
    """Says that a field of the body or a query parameter names an object, or holds a list of such names."""

    place: Literal["body", "query"]
    pointer: Pointer
    resource: ApiResource
    # The fields of the object that it may want, the likeliest first, such as ("id",) or ("name", "id").
    attributes: tuple[str, ...]
    is_list: bool = False
    is_required: bool = False


@dataclass(frozen=True)
class ResourceGraph:
    """All that was inferred from a spec, with the user's corrections."""

    # Those that the run makes, by name. Each comes after its parent, and after those that its creation must refer to.
    # The first create of each may be called. Ask `may_call` about its other calls.
    resources: Mapping[str, ApiResource]
    # By operation, and then by the name of the path's parameter. A parameter that no resource supplies is absent.
    bindings: Mapping[str, Mapping[str, PathBinding]]
    references: Mapping[str, tuple[FieldReference, ...]]
    # The operations that the user selected and that are safe to test, in the order of the spec.
    tested: Mapping[str, ApiOperation]
    # Those that were not selected, but are needed to make, read and remove the objects of the tested ones.
    supporting: Mapping[str, ApiOperation]
    # For each selected operation that is not safe to call, the reason and the remedy.
    left_out: Mapping[str, str]
    # Values that the user gave for parameters and fields, by name.
    values: Mapping[str, object] = field(default_factory=dict)
    # The resources that the run does not make, by name, because it has no need to or may not.
    unused: Mapping[str, ApiResource] = field(default_factory=dict)
    # The user's corrections, by the name of the resource.
    overrides: Mapping[str, ResourceSection] = field(default_factory=dict)

    def may_call(self, operation: ApiOperation | None) -> bool:
        return operation is not None and (operation.id in self.tested or operation.id in self.supporting)
