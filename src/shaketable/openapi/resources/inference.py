"""Infers the graph of a spec's resources, step by step."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from types import MappingProxyType

from shaketable.openapi.resources.binding import Binder
from shaketable.openapi.resources.correcting import Corrections
from shaketable.openapi.resources.discovery import ResourceFinder
from shaketable.openapi.resources.graph import ApiResource, FieldReference, ResourceGraph
from shaketable.openapi.resources.ids import Bindings, id_sources_of
from shaketable.openapi.resources.overrides import ResourceSection
from shaketable.openapi.resources.references import references_of
from shaketable.openapi.resources.scope import CallScope, matching
from shaketable.openapi.spec.api import ApiOperation, ApiSpec


def infer_resources(
    api: ApiSpec,
    *,
    include: Sequence[str] = (),
    exclude: Sequence[str] = (),
    overrides: Mapping[str, ResourceSection] = MappingProxyType({}),
    values: Mapping[str, object] = MappingProxyType({}),
) -> ResourceGraph:
    """Infer the resources and choose the calls. Raises InputError for a bad glob, and OverrideError for a bad name."""
    included = matching(api, include, "include") if include else set(api.operations)
    excluded = matching(api, exclude, "exclude")
    finder = ResourceFinder(api)
    corrections = Corrections(api, overrides, finder.find())
    corrections.correct_calls()
    resources = list(corrections.resources.values())

    for resource in resources:
        resource.creates.sort(key=lambda each: each.id in excluded)
        resource.listing = finder.listing_for(resource.creates[0])
    binder = Binder(resources)
    binder.set_parents()
    corrections.correct_relatives()
    bindings = {name: binder.bindings_of(operation) for name, operation in api.operations.items()}

    for resource in resources:
        resource.id_sources = {key: id_sources_of(resource, key, bindings) for key in resource.keys}
    corrections.correct_ids()
    subjects = {call.id: each for each in resources for call in (*each.updates, *each.creates)}
    references = {
        name: references_of(operation, bindings[name], subjects.get(name), binder)
        for name, operation in api.operations.items()
    }
    corrections.correct_references(references)

    skipped = {corrections.resources[name] for name, section in overrides.items() if section.skip}
    scope = CallScope(resources, bindings, references, values, set(include), excluded, skipped)
    selected = [each for name, each in api.operations.items() if name in included and name not in excluded]
    return replace(_graph_of(api, selected, scope), overrides=dict(overrides))


def _graph_of(api: ApiSpec, selected: list[ApiOperation], scope: CallScope) -> ResourceGraph:
    """The graph without the resources that the run does not make, so that nothing leads to one of those."""
    objections = {each.id: scope.objection_to(each) for each in selected}
    tested = {each.id: each for each in selected if objections[each.id] is None}
    made, needed_calls = scope.needs_of(list(tested.values()))
    for resource in made:
        if resource.parent not in made:
            resource.parent = None
    return ResourceGraph(
        resources={each.name: each for each in _in_order(made, scope)},
        bindings=_bindings_to(made, scope.bindings),
        references={name: _references_to(made, name, found) for name, found in scope.references.items()},
        tested=tested,
        supporting={name: each for name, each in api.operations.items() if name in needed_calls and name not in tested},
        left_out={name: str(objection) for name, objection in objections.items() if objection is not None},
        values=dict(scope.values),
        unused={each.name: each for each in scope.resources if each not in made},
    )


def _in_order(made: set[ApiResource], scope: CallScope) -> list[ApiResource]:
    """Each resource after those that its first create needs. Only calls that the user named can form a circle."""
    ordered: list[ApiResource] = []
    waiting = set(made)

    def add(resource: ApiResource) -> None:
        if resource in waiting:
            waiting.remove(resource)
            create = resource.creates[0].id
            for binding in scope.bindings[create].values():
                add(binding.resource)
            for reference in scope.references[create]:
                if reference.is_required:
                    add(reference.resource)
            ordered.append(resource)

    for resource in scope.resources:
        add(resource)
    return ordered


def _bindings_to(made: set[ApiResource], bindings: Bindings) -> Bindings:
    return {
        operation: {name: each for name, each in bound.items() if each.resource in made}
        for operation, bound in bindings.items()
    }


def _references_to(
    made: set[ApiResource], operation: str, references: Sequence[FieldReference]
) -> tuple[FieldReference, ...]:
    kept = []
    for reference in (each for each in references if each.resource in made):
        # The first object of a kind has none of its kind to refer to.
        is_circular = reference.resource.creates[0].id == operation
        kept.append(replace(reference, is_required=reference.is_required and not is_circular))
    return tuple(kept)
