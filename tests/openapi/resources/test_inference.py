"""The usual designs of an API give the resources that their authors meant."""

import pytest
from openapi.resources.sketches import LIBRARY, NUMBER, TEXT, bound, call, infer, many, record, referred, sources

from shaketable.openapi.spec.api import ApiLink

THING = record(id=NUMBER, name=TEXT, colour=TEXT)


@pytest.fixture(scope="module")
def library():
    return infer(*LIBRARY)


@pytest.mark.parametrize(
    ("create", "item"),
    [
        ("POST /things", "/things/{id}"),
        ("POST /v2/things/", "/v2/things/{id}/"),
        ("POST /things", "/thing/{id}"),
        ("POST /things.json", "/things/{id}.json"),
        ("POST /Things/new", "/things/{id}"),
        ("PUT /things createThing", "/things/{id}"),
    ],
)
def test_a_collection_and_its_items_are_one_resource(create, item):
    listing = create.split()[1].removesuffix("/new")
    graph = infer(call(create, THING, THING), f"GET {listing} l", f"GET {item} r", f"DELETE {item} d")
    (thing,) = graph.resources.values()
    assert (thing.name, thing.item_path, thing.keys) == ("thing", item, ("id",))
    assert (thing.listing.id, thing.read.id, thing.delete.id) == ("l", "r", "d")
    assert sources(graph, "thing", "id")[0] == "reply.id"
    assert not graph.left_out


@pytest.mark.parametrize(
    "other",
    [
        call("POST /things/search", THING, THING),
        call("POST /things/{id}/archive", reply=THING, status="201"),
        call("POST /things/{id}:cancel", reply=THING),
        call("POST /things/{id}/addFollowers", THING, THING, status="201"),
        call("PUT /things", THING, THING),
        call("POST /things/bulk", many(THING), many(THING), status="201"),
        call("POST /boxes/{id}/things", record(thing_id=NUMBER), THING, status="201"),
    ],
    ids=lambda each: each.id,
)
def test_an_action_is_not_a_create(other):
    graph = infer(call("POST /things make", THING, THING), call("GET /things/{id}", reply=THING), other)
    assert [each.id for resource in graph.unused.values() for each in resource.creates] == ["make"]


def test_creates_at_other_paths_make_the_same_resource_and_the_plainest_is_first(library):
    shelf = library.resources["shelf"]
    assert [each.id for each in shelf.creates] == ["addShelf", "addClubShelf", "copyShelf"]
    assert (shelf.parent, shelf.keys, shelf.listing.id) == (None, ("owner", "shelf"), "listShelves")
    assert sources(library, "shelf", "owner")[0] == "reply.owner.login"
    assert sources(library, "shelf", "shelf")[0] == "reply.name"


def test_a_child_may_be_addressed_without_its_parent(library):
    note = library.resources["note"]
    assert (note.parent.name, note.read.id) == ("book", "getNote")
    assert bound(library, "addNote")["n"] == "book.index"
    assert sources(library, "book", "index")[:2] == ["reply.number", "reply.id"]


def test_an_object_is_read_at_its_second_path(library):
    assert (library.resources["user"].read.id, library.resources["user"].delete.id) == ("getUser", "dropUser")


def test_objects_are_recognised_in_other_places(library):
    assert bound(library, "star") == {"owner": "shelf.owner", "shelf": "shelf.shelf"}
    assert bound(library, "join") == {"club": "club.club", "username": "user.username"}
    assert bound(library, "peelLabel")["id"] == "shelf_label.id"


def test_a_field_refers_to_the_resource_that_shares_its_ancestors(library):
    assert referred(library, "addBook") == {"labels": "shelf_label", "assignee": "user"}
    by_id, by_name = library.references["addBook"][0], *library.references["listBooks"]
    assert (by_id.attributes[0], by_id.is_list) == ("id", True)
    assert (by_name.place, by_name.attributes[0], by_name.is_list) == ("query", "name", False)


def test_an_objects_own_name_is_no_reference(library):
    assert referred(library, "addClub") == referred(library, "addUser") == {}


def test_a_common_word_is_a_reference_only_with_the_type_of_an_id():
    line = call("POST /lines c", record(order=NUMBER, sort_order=NUMBER), query={"order": TEXT})
    graph = infer("POST /orders", "DELETE /orders/{id}", line, "DELETE /lines/{id}")
    assert [(each.place, each.pointer) for each in graph.references["c"]] == [("body", ("order",))]


def test_a_required_field_orders_a_flat_api():
    task = record(["data"], data=record(["project_id"], project_id=NUMBER, parent_id=NUMBER, max_projects=NUMBER))
    graph = infer(call("POST /tasks t", task), "DELETE /tasks/{id}", "POST /projects", "DELETE /projects/{id}")
    assert list(graph.resources) == ["project", "task"]
    assert referred(graph, "t") == {"data.project_id": "project", "data.parent_id": "task"}
    assert [each.is_required for each in graph.references["t"]] == [True, False]


@pytest.mark.parametrize("create", [call("PUT /keys/{name} c", THING), call("POST /keys/{name} c", status="201")])
def test_an_object_is_made_at_its_own_path(create):
    graph = infer(create, "DELETE /keys/{name}")
    assert sources(graph, "key", "name") == ["path.name"]
    assert "c" in graph.tested


def test_upserts_nest():
    graph = infer("PUT /{db}", "DELETE /{db}", "PUT /{db}/{doc}")
    assert (graph.resources["doc"].keys, graph.resources["doc"].parent.name) == (("doc",), "db")


def test_a_create_without_an_item_path_is_removed_with_its_parent():
    graph = infer("POST /logs", "DELETE /logs/{id}", "POST /logs/{id}/events", "GET /logs/{id}/events l")
    event = graph.resources["event"]
    assert (event.item_path, event.parent.name, event.listing.id) == (None, "log", "l")


@pytest.mark.parametrize(
    ("reply", "source"),
    [
        (record(data=THING, took=NUMBER), "reply.data.id"),
        (record(thing=THING), "reply.thing.id"),
        (record(metadata=record(id=TEXT), data=record()), "reply.metadata.id"),
        (record(thingId=TEXT), "reply.thingId"),
        (NUMBER, "reply"),
    ],
)
def test_the_id_is_found_in_an_envelope(reply, source):
    assert sources(infer(call("POST /things", reply=reply), "DELETE /things/{id}"), "thing", "id")[0] == source


def test_without_a_schema_the_id_may_be_anywhere_usual():
    graph = infer(call("POST /things", record(slug=TEXT)), "DELETE /things/{slug}")
    assert {"reply.slug", "request.slug", "location.-1", "reply.data.slug"} <= set(sources(graph, "thing", "slug"))


def test_a_link_joins_paths_that_share_no_word():
    link = ApiLink("d", {"ref": "$response.body#/receipt/code"})
    graph = infer(call("POST /checkout", status="201", links=[link]), "DELETE /orders/{ref} d")
    assert sources(graph, "order", "ref")[0] == "reply.receipt.code"


def test_a_schema_that_contains_itself_is_read():
    node = record(id=NUMBER)
    node["properties"].update(left=node, data=node)
    assert list(infer(call("POST /nodes", node, node), "DELETE /nodes/{id}").resources) == ["node"]
