"""The ways to write a valid call, which are tried in turn until the service accepts one."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from urllib.parse import urlsplit

from shaketable.openapi.live.trees import plain_name
from shaketable.openapi.resources.graph import ApiResource, FieldReference
from shaketable.openapi.spec.api import ApiOperation
from shaketable.openapi.steps import ApiReply
from shaketable.openapi.values.valid import STYLES, optional_names

_SHORTEST_NAME = 3
_MOST_SINGLE_FIELDS = 4
_IN_MOST_ERRORS = ("url", "message")


@dataclass(frozen=True)
class Recipe:
    """How to fill in a call."""

    style: int = 0
    # The optional fields and parameters that it sends.
    optional: frozenset[str] = frozenset()
    # Which of a reference's attributes it sends. With None, references get made-up values.
    attribute: int | None = 0
    # Whether it repeats the values that its objects have in fields of the same name.
    echoes: bool = False
    # Whether its path takes the id of an object that is otherwise addressed by name, or the reverse.
    takes_other_key: bool = False
    # Whether the service wants a slash at the end of the path, which the spec lacks.
    adds_slash: bool = False
    sends_if_match: bool = False
    # The objects that must exist beside it, such as a commit before a branch.
    prerequisites: tuple[ApiResource, ...] = ()

    def with_fields(self, *names: str) -> "Recipe":
        return replace(self, optional=self.optional | set(names))


def corrections(recipe: Recipe, operation: ApiOperation, refusal: ApiReply) -> list[Recipe]:
    """The recipes that a refusal suggests. The optional fields that it names are added, or else taken out."""
    if refusal.status == 428:
        return [replace(recipe, sends_if_match=True)]
    if refusal.is_a("3xx") and urlsplit(refusal.headers.get("location", "")).path.endswith("/"):
        return [replace(recipe, adds_slash=not operation.path.endswith("/"))]
    text = plain_name(refusal.text[:2000])
    named = [name for name in optional_names(operation) if len(name) >= _SHORTEST_NAME and plain_name(name) in text]
    named = [name for name in named if name not in _IN_MOST_ERRORS]
    if set(named) <= recipe.optional:
        suggested = [replace(recipe, optional=recipe.optional - set(named))]
    else:
        suggested = [recipe.with_fields(*named), *(recipe.with_fields(name) for name in named[:_MOST_SINGLE_FIELDS])]
    is_about_id = refusal.status == 404 or "uuid" in text
    if is_about_id and "{" in operation.path and operation.method != "DELETE":
        suggested.append(replace(recipe, takes_other_key=True))
    return suggested


def alternatives(operation: ApiOperation, references: tuple[FieldReference, ...]) -> Iterator[Recipe]:
    """The recipes to try, the plainest first."""
    plain, optional = Recipe(), optional_names(operation)
    referring = [str(each.pointer[0]) for each in references if each.pointer and each.pointer[0] in optional]
    yield plain
    yield plain.with_fields(*referring)
    yield plain.with_fields(*(name for name in optional if name not in referring))
    if operation.method in ("PUT", "PATCH"):
        yield replace(plain, echoes=True).with_fields(*optional)
    if any(len(each.attributes) > 1 for each in references):
        yield replace(plain, attribute=1).with_fields(*referring)
    if operation.body or any(each.is_required for each in operation.parameters_in("query")):
        yield from (Recipe(style) for style in range(1, STYLES))
        yield replace(plain, echoes=True)
    if any(each.is_required for each in references):
        yield replace(plain, attribute=None)
    yield plain.with_fields(*optional)
    if not operation.is_safe:
        yield from (plain.with_fields(name) for name in optional[:_MOST_SINGLE_FIELDS])
