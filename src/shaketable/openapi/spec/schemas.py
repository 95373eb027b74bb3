"""Turns the schemas of any version into the one form, with references followed and `allOf` merged."""

import itertools
import math
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from shaketable.core.errors import input_error
from shaketable.openapi.spec.api import Schema
from shaketable.openapi.spec.documents import SpecDocuments
from shaketable.openapi.spec.keywords import Parts, merged_keywords, type_names
from shaketable.openapi.spec.loose import NotUnderstood, is_true, listed, mapping, text
from shaketable.openapi.spec.syntax import KEEP_A_PART

MOST_PARTS = 200
MOST_ALTERNATIVES = 1000
MOST_STEPS = 500_000

_CHOICES = ("oneOf", "anyOf")
_NULLABLE = {"nullable": True}
_NOTHING: Mapping[str, Any] = {"not": {}}


@dataclass(eq=False)
class _Merge:
    """The schemas of the spec that apply to one value together, and the one schema that is made of them."""

    parts: Parts
    schema: dict[str, Any] = field(default_factory=dict)
    users: list["_Merge"] = field(default_factory=list)
    problem: NotUnderstood | None = None

    def fail(self, problem: NotUnderstood) -> None:
        """Mark this schema as broken, and each one that contains it."""
        waiting = [self]
        while waiting:
            merge = waiting.pop()
            if merge.problem is None:
                merge.problem = problem
                waiting += merge.users


class SchemaConverter:
    """Converts each set of schemas once. A result exists before it is filled, so a recursive one contains itself."""

    def __init__(self, documents: SpecDocuments) -> None:
        self._documents = documents
        self._merges: dict[frozenset[int], _Merge] = {}
        self._unfilled: list[_Merge] = []
        self._tags: dict[tuple[str, str], Mapping[str, Any]] = {}
        self._steps = 0

    def convert(self, *written: Any) -> Schema:
        """The schema that a value fits if it fits all of these. Raises NotUnderstood if any part of it is broken."""
        result = self._merge(list(written))
        while self._unfilled:
            merge = self._unfilled.pop()
            try:
                self._fill(merge)
            except NotUnderstood as problem:
                merge.fail(problem)
        if result.problem:
            raise NotUnderstood(str(result.problem))
        return result.schema

    def _merge(self, written: list[Any]) -> _Merge:
        parts = self._parts(written)
        key = frozenset(map(id, parts))
        if key not in self._merges:
            self._merges[key] = _Merge(parts)
            self._unfilled.append(self._merges[key])
        return self._merges[key]

    def _child(self, parent: _Merge, written: list[Any]) -> Schema:
        child = self._merge(written)
        if child.problem:
            raise NotUnderstood(str(child.problem))
        child.users.append(parent)
        return child.schema

    def _parts(self, written: list[Any]) -> Parts:
        """These schemas and all that they include, the outermost first."""
        seen: dict[int, Mapping[str, Any]] = {}
        waiting = written[::-1]
        while waiting:
            self._count_steps(1)
            node = waiting.pop()
            if node is False:
                node = _NOTHING
            if not isinstance(node, dict) or id(node) in seen:
                continue
            seen[id(node)] = node
            if len(seen) > MOST_PARTS:
                raise NotUnderstood(f"A schema is composed of more than the limit of {MOST_PARTS} others.")
            waiting += reversed(self._included(node))
        return [node for node in seen.values() if node.keys() - {"$ref", "allOf"}]

    def _count_steps(self, steps: int) -> None:
        self._steps += steps
        if self._steps > MOST_STEPS:
            cause = f"Merging its schemas takes more than the limit of {MOST_STEPS:,} steps."
            raise input_error(cause, KEEP_A_PART, file=self._documents.name)

    def _included(self, node: Mapping[str, Any]) -> list[Any]:
        included = [self._documents.target(node["$ref"], node)] if "$ref" in node else []
        included += listed(node.get("allOf"))
        for keyword in _CHOICES:
            if keyword not in node:
                continue
            branches = self._branches(node, keyword)
            if len(branches) < len(listed(node[keyword])):
                included.append(_NULLABLE)
            if len(branches) == 1:
                included += branches
        return included

    def _fill(self, merge: _Merge) -> None:
        schema = merge.schema
        # Merging takes far longer than following a reference, and longer still with a long `enum`.
        entries = sum(len(value) for part in merge.parts for value in part.values() if isinstance(value, list | dict))
        self._count_steps(5 + len(merge.parts) + entries // 4)
        schema.update(merged_keywords(merge.parts))
        self._fill_object(merge)
        self._fill_array(merge)
        for keyword in _CHOICES:
            self._fill_choice(merge, keyword)
        excluded = [part["not"] for part in merge.parts if isinstance(part.get("not"), dict)]
        if excluded:
            schema["not"] = self._child(merge, excluded[:1])
        if isinstance(schema.get("type"), list):
            names = schema.pop("type")
            if "oneOf" not in schema and "anyOf" not in schema:
                rest = {key: value for key, value in schema.items() if key != "nullable"}
                schema["anyOf"] = [{**rest, "type": name} for name in names]

    def _fill_object(self, merge: _Merge) -> None:
        schema, parts = merge.schema, merge.parts
        required = [text(name) for part in parts if isinstance(part.get("required"), list) for name in part["required"]]
        for keyword in ("properties", "patternProperties"):
            by_name = defaultdict(list)
            for part in parts:
                for name, written in mapping(part.get(keyword)).items():
                    if isinstance(written, dict) or written is True or written is None:
                        by_name[name].append(written)
                    if keyword == "properties" and is_true(mapping(written).get("required")):
                        required.append(name)
            if by_name:
                schema[keyword] = {name: self._child(merge, written) for name, written in by_name.items()}
        if any(required):
            schema["required"] = [name for name in dict.fromkeys(required) if name]
        others = [part.get("additionalProperties", part.get("unevaluatedProperties")) for part in parts]
        if any(each is False for each in others):
            schema["additionalProperties"] = False
        elif any(each is True or isinstance(each, dict) for each in others):
            schema["additionalProperties"] = self._child(merge, others)
        names = [part["propertyNames"] for part in parts if "propertyNames" in part]
        if names:
            schema["propertyNames"] = self._child(merge, names)

    def _fill_array(self, merge: _Merge) -> None:
        schema = merge.schema
        items = [part["items"] for part in merge.parts if "items" in part]
        positions = [part.get("prefixItems", part.get("items")) for part in merge.parts]
        prefix = next((each for each in positions if isinstance(each, list)), [])
        if prefix:
            schema["prefixItems"] = [self._child(merge, [each]) for each in prefix]
        if any(each is False for each in items):
            schema["maxItems"] = len(prefix)
        elif items or schema.get("type") == "array":
            schema["items"] = self._child(merge, items)

    def _fill_choice(self, merge: _Merge, keyword: str) -> None:
        """Several choices that apply together become one choice among their combinations."""
        choices = [self._alternatives(merge, part, keyword) for part in merge.parts if keyword in part]
        choices = [each for each in choices if each]
        if not choices:
            return
        if math.prod(map(len, choices)) > MOST_ALTERNATIVES:
            raise NotUnderstood(f"A schema has more than the limit of {MOST_ALTERNATIVES:,} alternatives.")
        combinations = [list(itertools.chain(*each)) for each in itertools.product(*choices)]
        merge.schema[keyword] = [self._child(merge, each) for each in combinations]

    def _alternatives(self, merge: _Merge, part: Mapping[str, Any], keyword: str) -> list[list[Any]]:
        """The schemas of each branch of a choice. There are none if the choice has been made."""
        branches = self._branches(part, keyword)
        if len(branches) < 2:
            return []
        # A subtype includes its base, which lists the subtypes again.
        included = set(map(id, merge.parts))
        for branch in branches:
            own = set(map(id, self._parts([branch])))
            if id(part) in own and own <= included:
                return []
        return [[branch, self._tag(part, branch)] for branch in branches]

    def _tag(self, part: Mapping[str, Any], branch: Any) -> Mapping[str, Any] | None:
        """A schema that sets the discriminator to the value that selects this branch."""
        discriminator = mapping(part.get("discriminator"))
        name = text(discriminator.get("propertyName"))
        reference = text(mapping(branch).get("$ref"))
        if not name or not reference:
            return None
        for each in self._parts([branch]):
            declared = self._parts([mapping(each.get("properties")).get(name)])
            if any("const" in one or len(listed(one.get("enum"))) == 1 for one in declared):
                return None
        short = reference.rpartition("/")[2]
        values = [key for key, target in mapping(discriminator.get("mapping")).items() if target in (reference, short)]
        values = values or [short]
        tag = {"required": [name], "properties": {name: {"enum": values}}}
        # A recursive schema ends only if the same tag is the same object each time.
        return self._tags.setdefault((name, repr(values)), tag)

    def _branches(self, node: Mapping[str, Any], keyword: str) -> list[Any]:
        """The branches of a choice, other than one for null."""
        return [each for each in listed(node[keyword]) if not _is_null(self._documents.follow(each))]


def _is_null(node: Mapping[str, Any]) -> bool:
    if node == {"type": None} or node.get("enum") == [None]:
        return True
    return type_names(node) == ["null"] or ("const" in node and node["const"] is None)
