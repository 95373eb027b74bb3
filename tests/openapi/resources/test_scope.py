"""A run calls what the user selected, and nothing that could harm what was there before."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as some
from openapi.resources.sketches import LIBRARY, NUMBER, TEXT, bound, call, infer, record

from shaketable.core.errors import InputError
from shaketable.openapi.resources.describing import outline
from shaketable.openapi.resources.paths import parameter_names

THINGS = ("POST /things make", "GET /things/{id} read", "DELETE /things/{id} drop")


def test_what_the_selected_calls_need_supports_them():
    graph = infer(*LIBRARY, include=["getN*"])
    assert list(graph.tested) == ["getNote"]
    assert list(graph.resources) == ["shelf", "book", "shelf_label", "note"]
    assert {"addShelf", "dropShelf", "addBook", "listBooks", "addNote"} <= graph.supporting.keys()
    assert not {"editShelf", "addClubShelf", "addUser"} & graph.supporting.keys()


def test_a_glob_matches_a_path():
    assert list(infer(*THINGS, include=["/things/{id}"]).tested) == ["read", "drop"]


def test_a_glob_that_matches_nothing_is_an_error():
    with pytest.raises(InputError, match=r"'getShelv' to exclude\. Did you mean 'getShelf'\?"):
        infer(*LIBRARY, exclude=["getShelv"])


def test_nothing_is_made_that_cannot_be_removed():
    graph = infer(*THINGS, exclude=["drop"])
    assert (list(graph.tested), graph.resources, graph.bindings["read"]) == (["read"], {}, {})
    assert "removes the thing" in graph.left_out["make"]
    assert "addBook" in infer(*LIBRARY, exclude=["dropBook"]).tested


def test_a_child_is_not_made_without_its_parent():
    assert "needs a book" in infer(*LIBRARY, exclude=["addBook"]).left_out["addNote"]


def test_named_creates_come_after_their_parents():
    graph = infer("POST /a/{a}/b b", "GET /a/{a}/b/{b}", "POST /a a", include=["a", "b"])
    assert list(graph.resources) == ["a", "b"]


def test_another_create_stands_in_for_an_excluded_one():
    shelf = infer(*LIBRARY, exclude=["addShelf"]).resources["shelf"]
    assert (shelf.creates[0].id, shelf.parent.name) == ("addClubShelf", "club")


@pytest.mark.parametrize(
    "risky",
    [
        call("DELETE /things x"),
        call("PATCH /settings x", record(theme=TEXT)),
        call("PATCH /me x", record(name=TEXT)),
        call("POST /admin/jobs/{name} x"),
        call("PUT /plans/{id} x", record(name=TEXT), keys=NUMBER),
        call("DELETE /legacy/things/{thing_id} x"),
        call("DELETE /bins/{thing_number} x"),
        call("PUT /teams/{team}/things/{thing_id} x"),
        call("POST /things/{id}/transfer x"),
        call("POST /things/{id}/duplicate x", reply=record(id=NUMBER)),
        call("POST /things/{id}/mirror-sync x"),
        call("POST /things/{id}/sources x", record(["feed_url"], feed_url=TEXT)),
        call("GET /cache/flush x"),
        call("GET /resetdb x"),
        call("GET /seed x"),
        call("GET /clear-logs x"),
        call("GET /events/stream x"),
        call("GET /admin/registration-token x"),
    ],
    ids=lambda each: f"{each.method} {each.path}",
)
def test_a_risky_call_needs_its_exact_id(risky):
    assert "include it by its exact id" in infer(*THINGS, risky).left_out["x"]
    assert "x" in infer(*THINGS, risky, include=["x*"]).left_out
    assert "x" in infer(*THINGS, risky, include=["x"]).tested
    assert not infer(*THINGS, risky, include=["x"], exclude=["x"]).tested


@pytest.mark.parametrize(
    "harmless",
    ["GET /resets x", "GET /things/{id}/archive x", "DELETE /things/{id}/parts/{part} x", "PUT /likes/{thing_id} x"],
)
def test_a_harmless_call_is_tested(harmless):
    assert "x" in infer(*THINGS, harmless).tested


@pytest.mark.parametrize(
    "revoking",
    [
        call("GET /logout x"),
        call("POST /auth/sign-out x"),
        call("POST /things/{id}/logout x"),
        call("DELETE /session x"),
        call("DELETE /me x"),
        call("DELETE /tokens/{id} x"),
        call("POST /api-key/rotate x"),
        call("POST /me/passwords x", status="201"),
        call("PATCH /user x", record(password=TEXT)),
        call("POST /security x", record(newPassword=TEXT)),
    ],
    ids=lambda each: f"{each.method} {each.path}",
)
def test_the_credentials_in_use_are_never_touched(revoking):
    assert "never called" in infer(*THINGS, revoking, include=["x"]).left_out["x"]


def test_a_read_whose_id_says_that_it_acts_is_left_out():
    assert list(infer("GET /counter reset_counter_get", "GET /size read_size_get").left_out) == ["reset_counter_get"]


def test_a_new_token_and_a_new_users_password_are_fine():
    users = ("POST /users", "DELETE /users/{id}", "PUT /users/{id}/password", "POST /users/{id}/logout")
    assert not infer("POST /tokens", "DELETE /tokens/{id}", *users).left_out


def test_a_webhook_is_made_only_for_the_runs_own_object():
    hooks = ("POST /hooks all", "DELETE /hooks/{id}", "POST /things/{id}/hooks own", "DELETE /things/{id}/hooks/{hook}")
    graph = infer(*THINGS, *hooks)
    assert "all" in graph.left_out
    assert "own" in graph.tested


def test_a_create_that_must_name_somebody_elses_object_is_left_out():
    order = call("POST /orders x", record(["thing_id"], thing_id=NUMBER))
    assert "needs a thing" in infer(*THINGS, order, "DELETE /orders/{id}", exclude=["make"]).left_out["x"]


def test_a_given_object_is_used_and_never_changed():
    graph = infer(*LIBRARY, include=["*", "dropShelf", "editShelf", "star"], values={"owner": "ann", "shelf": "top"})
    assert {"getShelf", "addBook", "dropBook"} <= graph.tested.keys()
    assert {"dropShelf", "editShelf", "giveShelf", "star"} <= graph.left_out.keys()
    assert bound(graph, "dropBook") == {"index": "book.index"}
    assert graph.resources["book"].parent is None


def test_a_given_object_does_not_clean_up_its_children():
    graph = infer(*LIBRARY, exclude=["dropBook"], values={"owner": "ann", "shelf": "top"})
    assert "addBook" in graph.left_out


def test_a_given_object_is_not_mixed_with_a_made_one():
    parts = ("POST /things/{thing}/parts", "DELETE /things/{thing}/parts/{n}", "PUT /things/{id}/parts/{n}/lock x")
    assert "Give a value for 'id' too" in infer(*THINGS, *parts, values={"thing": 7}).left_out["x"]


def test_an_upsert_does_not_replace_a_given_object():
    assert not infer("PUT /keys/{key} put", "DELETE /keys/{key} d", include=["put", "d"], values={"key": "a"}).tested


SEGMENTS = some.sampled_from(["things", "thing", "users", "new", "copy", "delete", "{}", "{}", "{}.zip", ".json", "-"])
CALLS = some.tuples(some.sampled_from(["GET", "POST", "POST", "PUT", "DELETE"]), some.lists(SEGMENTS, max_size=4))


@settings(max_examples=150, derandomize=True, deadline=None)
@given(some.lists(CALLS, max_size=14), some.sampled_from(["id", "thing_id", "username"]))
def test_any_spec_gives_a_graph_whose_changes_concern_only_what_it_makes(calls, first):
    names = (first, "key", "user", "name")
    lines = {f"{method} /{'/'.join(segments)}".format(*(f"{{{name}}}" for name in names)) for method, segments in calls}
    graph = infer(*sorted(lines))
    made = list(graph.resources.values())
    creates = {each.id for resource in made for each in resource.creates}
    for at, resource in enumerate(made):
        assert resource.parent in (None, *made[:at])
        assert graph.may_call(resource.creates[0])
        assert any(graph.may_call(each.delete) for each in resource.lineage())
    for name, operation in {**graph.tested, **graph.supporting}.items():
        if not operation.is_safe and name not in creates:
            assert parameter_names(operation.path)[0] in graph.bindings[name]
    assert outline(graph)


def test_a_create_below_an_object_that_cannot_be_made_asks_for_a_value():
    calls = ("POST /zones/{zone}/things make", "DELETE /zones/{zone}/things/{id} drop")
    assert "under `values`" in infer(*calls).left_out["make"]
    assert list(infer(*calls, values={"zone": "mine"}).tested) == ["make", "drop"]


@pytest.mark.parametrize("name", ["enabled", "stopped", "senders", "startup", "start-times", "triggers", "initiatives"])
def test_a_read_whose_name_only_starts_like_a_verb_is_tested(name):
    assert "x" in infer(f"GET /{name} x").tested
