"""Shows a graph of resources: as text for `check`, as JSON, and as the corrections that `init` writes."""

import textwrap
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from shaketable.openapi.resources.graph import ApiResource, FieldReference, IdSource, ResourceGraph
from shaketable.openapi.resources.references import attributes_for, inputs_of
from shaketable.openapi.spec.api import ApiOperation

_WIDTH = 116


def outline(graph: ResourceGraph) -> list[str]:
    """The lines that say what the run makes, what it calls, and what it leaves out and why."""
    lines = [f"Resources that the run makes ({len(graph.resources)}):"]
    for resource in graph.resources.values():
        if resource.parent is None:
            lines += _branch(graph, resource, "  ")
    if graph.unused:
        lines += _paragraph(f"Resources that it does not make ({len(graph.unused)}):", graph.unused)
    groups = {
        "Tested calls that change something": [name for name, each in graph.tested.items() if not each.is_safe],
        "Tested calls that only read": [name for name, each in graph.tested.items() if each.is_safe],
        "Calls made only to support those": list(graph.supporting),
    }
    for title, names in groups.items():
        if names:
            lines += _paragraph(f"{title} ({len(names)}):", names)
    by_reason = defaultdict(list)
    for name, reason in graph.left_out.items():
        by_reason[reason].append(name)
    if by_reason:
        lines.append(f"Left out ({len(graph.left_out)}):")
    for reason, names in by_reason.items():
        lines += _paragraph(reason, names, "  ")
    return [_printable(line) for line in lines]


def as_json(graph: ResourceGraph) -> dict[str, Any]:
    """The whole graph as plain data, without the user's values."""
    return {
        "resources": {name: _resource_json(each) for name, each in graph.resources.items()},
        "unused": list(graph.unused),
        "bindings": {
            operation: {name: f"{each.resource.name}.{each.key}" for name, each in bound.items()}
            for operation, bound in graph.bindings.items()
            if bound
        },
        "references": {name: list(map(_reference_json, found)) for name, found in graph.references.items() if found},
        "tested": list(graph.tested),
        "supporting": list(graph.supporting),
        "left_out": dict(graph.left_out),
    }


def as_overrides(graph: ResourceGraph) -> dict[str, dict[str, Any]]:
    """The value of `resources` that gives this graph again."""
    sections = {}
    for name, resource in graph.resources.items():
        section: dict[str, Any] = {key: _one_or_all(_ids(calls)) for key, calls in _calls_of(resource).items() if calls}
        above = graph.bindings[resource.creates[0].id].values()
        if resource.parent and any(each.resource is resource.parent and not each.is_mention for each in above):
            section["parent"] = resource.parent.name
        section["id"] = {key: _source_text(sources[0]) for key, sources in resource.id_sources.items()}
        references = _agreed_references(graph, resource)
        if references:
            section["references"] = references
        sections[name] = section
    for name, given in graph.overrides.items():
        section = sections.setdefault(name, {})
        for key, value in given.model_dump(by_alias=True, exclude_unset=True).items():
            section[key] = {**section.get(key, {}), **value} if isinstance(value, dict) else value
    return sections


def _branch(graph: ResourceGraph, resource: ApiResource, indent: str) -> Iterator[str]:
    sources = ", ".join(f"{key} from {_source_text(found[0])}" for key, found in resource.id_sources.items())
    yield f"{indent}{resource.name}: {resource.item_path or 'no path of its own'} ({sources})"
    parts = []
    for role, calls in _calls_of(resource).items():
        names = _ids(filter(graph.may_call, calls))
        if names:
            parts.append(f"{role} {', '.join(names)}")
    needs = dict.fromkeys(each.resource.name for each in graph.references[resource.creates[0].id] if each.is_required)
    if needs:
        parts.append(f"needs {', '.join(needs)}")
    yield from _wrapped("; ".join(parts), f"{indent}  | ")
    for child in graph.resources.values():
        if child.parent is resource:
            yield from _branch(graph, child, f"{indent}  ")


def _paragraph(title: str, names: Iterable[str], indent: str = "") -> list[str]:
    return [*_wrapped(title, indent), *_wrapped(", ".join(names), f"{indent}  ")]


def _wrapped(text: str, indent: str) -> list[str]:
    return textwrap.wrap(
        text, _WIDTH, initial_indent=indent, subsequent_indent=indent, break_long_words=False, break_on_hyphens=False
    )


def _printable(line: str) -> str:
    return "".join(each if each.isprintable() else "?" for each in line)


def _calls_of(resource: ApiResource) -> dict[str, list[ApiOperation]]:
    calls: dict[str, Sequence[ApiOperation | None]] = {
        "create": resource.creates,
        "read": [resource.read],
        "list": [resource.listing],
        "update": resource.updates,
        "delete": [resource.delete],
    }
    return {role: [each for each in found if each is not None] for role, found in calls.items()}


def _ids(operations: Iterable[ApiOperation]) -> list[str]:
    return [each.id for each in operations]


def _one_or_all(names: list[str]) -> str | list[str]:
    return names[0] if len(names) == 1 else names


def _source_text(source: IdSource) -> str:
    if source.place == "location":
        return "location"
    return ".".join(map(str, (source.place, *source.pointer)))


def _agreed_references(graph: ResourceGraph, resource: ApiResource) -> dict[str, str]:
    """The references that one line can state, because every create and update with that field has the same."""
    targets: dict[str, set[str]] = defaultdict(set)
    for call in (*resource.creates, *resource.updates):
        found = {each.pointer: each for each in graph.references[call.id]}
        for field in inputs_of(call):
            reference = found.get(field.pointer)
            is_plain = reference is not None and reference.attributes == attributes_for(field, reference.resource)
            targets[".".join(field.pointer)].add(reference.resource.name if reference and is_plain else "")
    return {name: min(found) for name, found in targets.items() if len(found) == 1 and "" not in found}


def _resource_json(resource: ApiResource) -> dict[str, Any]:
    return {
        "path": resource.item_path,
        "parent": resource.parent.name if resource.parent else None,
        **{role: _ids(calls) for role, calls in _calls_of(resource).items()},
        "id": {key: [_source_text(each) for each in found] for key, found in resource.id_sources.items()},
        "ignore_fields": list(resource.ignore_fields),
        "soft_delete": resource.is_deleted_softly,
    }


def _reference_json(reference: FieldReference) -> dict[str, Any]:
    return {
        "place": reference.place,
        "field": ".".join(map(str, reference.pointer)),
        "resource": reference.resource.name,
        "attributes": list(reference.attributes),
        "is_list": reference.is_list,
        "is_required": reference.is_required,
    }
