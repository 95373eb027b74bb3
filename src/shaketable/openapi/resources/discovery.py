"""Finds a spec's resources: the calls that make objects, and the paths at which those objects then are."""

from collections import defaultdict

from shaketable.openapi.resources.binding import Binder
from shaketable.openapi.resources.creating import (
    collection_filled_by,
    is_copy,
    is_upsert,
    joins_existing,
    names_things,
    says_create,
)
from shaketable.openapi.resources.fields import body_of, have_same_fields, likeness, type_of
from shaketable.openapi.resources.graph import ApiResource
from shaketable.openapi.resources.hazards import hazard_of
from shaketable.openapi.resources.names import is_plural, split_name
from shaketable.openapi.resources.naming import address_by, name_apart
from shaketable.openapi.resources.paths import (
    SLOT,
    Shape,
    collection_of,
    owner_of,
    parameter_names,
    parsed,
    starts_with,
)
from shaketable.openapi.spec.api import ApiOperation, ApiSpec, Schema

_MOST_KEYS = 3
_ALIKE = 0.75


class ResourceFinder:
    """Goes through the usual designs of an API, from the surest to the least sure."""

    def __init__(self, api: ApiSpec) -> None:
        self._api = api
        self._at: dict[Shape, list[ApiOperation]] = defaultdict(list)
        for operation in api.operations.values():
            self._at[parsed(operation.path).shape].append(operation)
        self._items = sorted((shape for shape in self._at if shape[-1:] == (SLOT,)), key=len)
        self._items_by_noun: dict[str, list[Shape]] = defaultdict(list)
        for shape in self._items:
            self._items_by_noun["".join(collection_of(shape)[-1:])].append(shape)
        self._prefixes = {shape[:end] for shape in self._at for end in range(len(shape) + 1)}
        self._claimed: dict[Shape, ApiResource] = {}
        self._found: list[ApiResource] = []

    def find(self) -> list[ApiResource]:
        waiting = [each for each in self._api.operations.values() if collection_filled_by(each)]
        steps = (
            self._beside_its_items,
            self._away_from_its_items,
            self._near_its_items,
            self._by_link,
            self._as_a_copy,
        )
        for step in steps:
            waiting = [each for each in waiting if not step(each)]
        for resource in self._found:
            resource.creates.sort(key=_intricacy)
            self._add_other_paths(resource)
        self._add_upserts()
        for operation in waiting:
            self._without_items(operation)
        for resource in self._found:
            self._assign_calls(resource)
        name_apart(self._found)
        return self._found

    def listing_for(self, create: ApiOperation) -> ApiOperation | None:
        """The list that has what a call makes."""
        shape = collection_filled_by(create) or collection_of(parsed(create.path).shape)
        lists = self._calls(shape, "GET")
        # `/user` and `/users` have one shape, and only the second is a list.
        lists.sort(key=lambda each: (not is_plural("".join(parsed(each.path).texts[-1:])), each.path != create.path))
        return next(iter(lists), None)

    def _calls(self, shape: Shape, *methods: str) -> list[ApiOperation]:
        return [each for method in methods for each in self._at.get(shape, ()) if each.method == method]

    def _reply_at(self, shape: Shape) -> Schema | None:
        return next((each.reply for each in self._calls(shape, "GET", "PATCH", "PUT") if each.reply), None)

    def _add(self, create: ApiOperation, shape: Shape, key_count: int = 0) -> None:
        if shape not in self._claimed:
            collection = collection_of(shape)
            key_count = key_count or len(shape) - len(collection)
            noun = "".join(collection[-1:])
            if not noun or len(shape) - len(collection) > key_count:
                noun = split_name(parsed(create.path).texts[-1])[0] or "item"
            self._claimed[shape] = ApiResource(noun, None, ("id",) * key_count, noun=noun, shapes=[shape])
            self._found.append(self._claimed[shape])
        self._claimed[shape].creates.append(create)

    def _beside_its_items(self, create: ApiOperation) -> bool:
        """POST /things makes /things/{id}."""
        collection = collection_filled_by(create)
        if (*collection, SLOT) not in self._prefixes:
            return False
        shapes = [collection + (SLOT,) * count for count in range(1, _MOST_KEYS + 1)]
        deletable = [shape for shape in shapes if self._calls(shape, "DELETE")]
        shape = (deletable or [shape for shape in shapes if shape in self._at] or shapes)[0]
        has_rival = any(is_upsert(each) for each in self._calls(shape, "POST"))
        if not has_rival or "create" in create.id.lower():
            self._add(create, shape)
        return True

    def _away_from_its_items(self, create: ApiOperation) -> bool:
        """POST /projects/{id}/tasks makes /tasks/{id}."""
        collection = collection_filled_by(create)
        noun = collection[-1]
        if joins_existing(create, noun):
            return False
        namesakes = self._items_by_noun.get(noun, [])
        for shape in sorted(namesakes, key=lambda each: (_is_on_the_way(each, collection), len(each)), reverse=True):
            if not _is_within_reach(shape, collection) or starts_with(collection, shape):
                continue
            replies = likeness(create.reply, self._reply_at(shape), noun)
            if replies is not None and replies < _ALIKE:
                continue
            # Without schemas, only the paths can tell that `/admin/keys/{id}` is not what `/users/{id}/keys` fills.
            if replies is None and not _is_on_the_way(shape, collection):
                continue
            if shape in self._claimed:
                bodies = likeness(body_of(create), body_of(self._claimed[shape].creates[0]), noun)
                if bodies is None or bodies < _ALIKE:
                    continue
            self._add(create, shape)
            return True
        return False

    def _near_its_items(self, create: ApiOperation) -> bool:
        """POST /wiki/new makes /wiki/page/{name}."""
        collection = collection_filled_by(create)
        for shape in self._items:
            is_near = shape[:-2] == collection and shape[-2] != SLOT and shape not in self._claimed
            if is_near and says_create(create) and have_same_fields(create.reply, self._reply_at(shape), shape[-2]):
                self._add(create, shape)
                return True
        return False

    def _by_link(self, create: ApiOperation) -> bool:
        for link in create.links:
            target = self._api.operations.get(link.target)
            if target is None or not says_create(create):
                continue
            shape = parsed(target.path).shape
            is_free = shape in self._items and shape not in self._claimed
            replies = likeness(create.reply, self._reply_at(shape), "")
            is_alike = replies is None or replies >= _ALIKE
            if is_free and is_alike and not starts_with(parsed(create.path).shape, shape):
                self._add(create, shape)
                return True
        return False

    def _as_a_copy(self, create: ApiOperation) -> bool:
        """POST /things/{id}/copy makes another thing, which must be removed too."""
        if not is_copy(create):
            return False
        shape = parsed(create.path).shape
        source = self._claimed.get(owner_of(shape))
        for resource in self._found:
            is_near = resource is source or collection_of(resource.shapes[0]) == shape[:-1]
            # Any other reply may describe a job, whose id would name somebody else's object.
            if is_near and have_same_fields(create.reply, resource.creates[0].reply, resource.noun):
                resource.creates.append(create)
                return True
        return False

    def _add_other_paths(self, resource: ApiResource) -> None:
        """An object that POST /admin/users made is also at /users/{name}."""
        create = resource.creates[0]
        for shape in self._items_by_noun.get(resource.noun, ()):
            has_its_keys = len(shape) - len(collection_of(shape)) == len(resource.keys)
            if shape in self._claimed or not has_its_keys or not _is_within_reach(shape, parsed(create.path).shape):
                continue
            if have_same_fields(create.reply, self._reply_at(shape), resource.noun):
                self._claimed[shape] = resource
                resource.shapes.append(shape)

    def _add_upserts(self) -> None:
        """PUT /things/{name} makes a thing, unless the name is that of another resource's object."""
        for resource in self._found:
            self._assign_calls(resource)
        binder = Binder(self._found)
        binder.set_parents()
        nouns = {resource.noun for resource in self._found}
        for shape in self._items:
            upserts = [each for each in self._calls(shape, "POST", "PUT") if is_upsert(each)]
            if not upserts or shape in self._claimed or type_of(self._reply_at(shape)) == "array":
                continue
            key = parsed(upserts[0].path).texts[-1]
            thing = split_name(key)[0]
            is_a_person = thing == "user" and collection_of(shape)[-1:] != ("user",)
            if key in binder.bindings_of(upserts[0]) or thing in nouns or is_a_person:
                continue
            start = len(collection_of(shape))
            start = max([start, *(end for end in range(start, len(shape)) if shape[:end] in self._claimed)])
            self._add(upserts[0], shape, len(shape) - start)

    def _without_items(self, create: ApiOperation) -> None:
        """POST /events makes something that only a list shows."""
        collection = collection_filled_by(create)
        noun = collection[-1]
        segment = parsed(create.path).texts[len(collection) - 1]
        if joins_existing(create, noun) or is_copy(create) or not names_things(segment):
            return
        others = (each.creates[0].reply for each in self._found if each.noun != noun)
        # `POST /issues/{id}/blockers` replies with an issue, which it joined and did not make.
        if self._calls(collection, "DELETE") and any(have_same_fields(create.reply, each, noun) for each in others):
            return
        if "201" in create.statuses or self._calls(collection, "GET") or (says_create(create) and create.reply):
            self._add(create, (*collection, SLOT))

    def _assign_calls(self, resource: ApiResource) -> None:
        shapes = sorted(resource.shapes, key=lambda shape: not self._calls(shape, "GET"))
        reads = [each for shape in shapes for each in self._calls(shape, "GET")]
        deletes = [each for shape in shapes for each in self._calls(shape, "DELETE")]
        deletes += [each for shape in shapes for each in self._calls((*shape, "delete"), "DELETE", "POST")]
        changes = [each for shape in shapes for each in self._calls(shape, "PATCH", "PUT", "POST") if each.body]
        resource.read = next(iter(reads), None)
        resource.delete = next(iter(deletes), None)
        resource.updates = [each for each in changes if each.method != "POST"]
        if not resource.updates:
            resource.updates = [each for each in changes if each not in resource.creates]
        below = (each for shape, calls in self._at.items() if starts_with(shape, shapes[0]) for each in calls)
        addressing = [*reads, *deletes, *self._at.get(shapes[0], ())] or list(below)
        if addressing:
            address_by(resource, addressing[0])


def _intricacy(create: ApiOperation) -> tuple[bool, bool, int, bool]:
    return bool(hazard_of(create)), is_copy(create), len(parameter_names(create.path)), "/admin/" in create.path


def _is_on_the_way(item: Shape, create: Shape) -> bool:
    """Whether the path of a create starts with all that the path of an item has before its noun."""
    return starts_with(create, collection_of(item)[:-1])


def _is_within_reach(item: Shape, create: Shape) -> bool:
    """Whether the path of a create has every object that the path of an item needs, other than the item itself."""
    return starts_with(create, owner_of(collection_of(item)))
