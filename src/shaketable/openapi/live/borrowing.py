"""Lets a read address something that the run did not make. Calls that change something never do."""

from collections.abc import Iterator
from dataclasses import replace

from shaketable.openapi.live.drafting import changed
from shaketable.openapi.live.objects import ObjectCall, Scene
from shaketable.openapi.live.paging import place_of_list
from shaketable.openapi.live.sender import Sent
from shaketable.openapi.live.trees import field_named
from shaketable.openapi.resources.graph import ResourceGraph
from shaketable.openapi.steps import PLACEHOLDER, Pointer, Request, reply_placeholder, value_at


class Borrower:
    """Fills a path's other parameters from the list above it, or else from fields of the run's own objects."""

    def __init__(self, graph: ResourceGraph) -> None:
        self._graph = graph
        self._lists: dict[str, Sent] = {}

    def take(self, accepted: Sent) -> None:
        if accepted.request.method == "GET":
            self._lists[accepted.request.path.rstrip("/")] = accepted

    def made_up(self, request: Request) -> list[str]:
        """The parameters of the path that stand for no object."""
        known = {*self._graph.bindings.get(request.operation, ()), *self._graph.values}
        values = request.path_values
        return [name for name in values if name not in known and not PLACEHOLDER.match(str(values[name]))]

    def lend_to(self, call: ObjectCall, scene: Scene) -> ObjectCall:
        request, needs = call.draft.request, call.draft.needs
        for name in self.made_up(request):
            for source, pointer in self._sources(call, name, scene):
                values = {**request.path_values, name: reply_placeholder(source.number, pointer)}
                request, needs = replace(request, path_values=values), (*needs, source)
                break
        return changed(call, request, needs=needs)

    def _sources(self, call: ObjectCall, name: str, scene: Scene) -> Iterator[tuple[Sent, Pointer]]:
        listing = self._lists.get(call.operation.path.partition(f"/{{{name}}}")[0])
        place = place_of_list(listing.reply.json) if listing else None
        if listing and place is not None:
            first = value_at(listing.reply.json, (*place, 0))
            for field in (name, name.rpartition("_")[2], "id", "name", "key"):
                if pointer := field_named(first, field):
                    yield listing, (*place, 0, *pointer)
        for each in (*(call.subject.lineage() if call.subject else ()), *scene.values()):
            source = each.view or each.made_by
            if name != "id" and (pointer := field_named(source.reply.json, name)):
                yield source, pointer
