"""A spec as the rest of Shaketable sees it, whichever version it was written in."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

# A JSON Schema of the 2020-12 dialect, with no `$ref` or `allOf` left. A recursive schema contains itself, so code that
# descends into one must bound its depth. `type` is one name or is absent, and `nullable: true` stands for "or null".
# Operations share their schemas, so nothing may change one.
Schema = Mapping[str, Any]
Place = Literal["path", "query", "header", "cookie"]
SAFE_METHODS = ("GET", "HEAD", "OPTIONS")


@dataclass(frozen=True, eq=False)
class ApiParameter:
    """A parameter of an operation, other than its body."""

    name: str
    place: Place
    schema: Schema = field(repr=False)
    is_required: bool = False
    description: str = ""
    # What joins the items of a list. Without one, the parameter is repeated for each item.
    separator: str | None = None


@dataclass(frozen=True, eq=False)
class ApiBody:
    """An operation's request body, in the media type that Shaketable writes best."""

    media_type: str
    schema: Schema = field(repr=False)
    is_required: bool = False


@dataclass(frozen=True)
class ApiLink:
    """An OpenAPI link. Each parameter of the target gets a runtime expression, such as `$response.body#/id`."""

    target: str
    parameters: Mapping[str, Any]


@dataclass(frozen=True, eq=False)
class ApiOperation:
    """One method on one path. `id` is its operationId, or else a name made of the two."""

    id: str
    method: str
    path: str
    parameters: tuple[ApiParameter, ...] = ()
    body: ApiBody | None = None
    # The schema of its successful reply, if the spec has one.
    reply: Schema | None = field(default=None, repr=False)
    # The keys of `responses`, such as "201", "4XX" and "default".
    statuses: tuple[str, ...] = ()
    links: tuple[ApiLink, ...] = ()
    summary: str = ""
    description: str = ""
    tags: tuple[str, ...] = ()

    @property
    def is_safe(self) -> bool:
        """Whether HTTP defines its method as one that changes nothing."""
        return self.method in SAFE_METHODS

    def parameters_in(self, place: Place) -> list[ApiParameter]:
        return [each for each in self.parameters if each.place == place]


@dataclass(frozen=True, eq=False)
class ApiSpec:
    """A whole spec."""

    title: str
    operations: Mapping[str, ApiOperation]
    # The path of `basePath` or of the first `servers` entry, such as "/api/v1". It is empty or starts with a slash.
    base_path: str = ""
    # For each operation that could not be understood, the reason.
    unreadable: Mapping[str, str] = field(default_factory=dict)
    # The headers and query parameters that its security schemes use, as (place, name in lower case).
    credentials: frozenset[tuple[Place, str]] = frozenset()
