"""A user corrects any guess in a line or two, and sees what was inferred."""

import json

import pytest
from openapi.resources.sketches import LIBRARY, bound, call, infer, referred, sources

from shaketable.openapi.resources.describing import as_json, as_overrides, outline
from shaketable.openapi.resources.overrides import OverrideError


def test_each_guess_can_be_corrected():
    book = {
        "id": {"index": ["reply.meta.seq", "location"]},
        "list": "none",
        "references": {"spot": "club.name", "assignee": "none"},
        "ignore_fields": "views",
    }
    graph = infer(*LIBRARY, overrides={"book": book})
    assert sources(graph, "book", "index") == ["reply.meta.seq", "location.-1"]
    assert referred(graph, "addBook") == {"labels": "shelf_label", "spot": "club"}
    assert (graph.resources["book"].listing, graph.resources["book"].ignore_fields) == (None, ("views",))


def test_a_resource_can_be_added():
    calls = (
        "POST /start s",
        "GET /status/{ticket} r",
        "POST /halt/{job}/now d",
        "POST /of/{j}/log c",
        "GET /of/{j}/log",
    )
    assert list(infer(*calls).left_out) == ["s", "d", "c"]
    job = {"create": "s", "read": "r", "delete": "d", "id": {"ticket": "reply.t"}}
    graph = infer(*calls, overrides={"job": job, "line": {"create": "c", "parent": "job"}})
    assert not graph.left_out
    assert (bound(graph, "d"), bound(graph, "c")) == ({"job": "job.ticket"}, {"j": "job.ticket"})


def test_a_skipped_resource_takes_its_children_and_its_changes_with_it():
    graph = infer(*LIBRARY, overrides={"club": {"skip": "true"}})
    assert not {"club", "club_label"} & graph.resources.keys()
    assert {"addClub", "dropClub", "addClubShelf", "join"} <= graph.left_out.keys()


@pytest.mark.parametrize(
    ("overrides", "keys", "message"),
    [
        ({"boook": {"skip": "true"}}, ("boook",), "Did you mean 'book'"),
        ({"book": {"read": "getBok"}}, ("book", "read"), "Did you mean 'getBook'"),
        ({"book": {"read": "dropBook"}}, ("book", "read"), "is a DELETE"),
        ({"book": {"delete": "dropShelf"}}, ("book", "delete"), "does not address one book"),
        ({"book": {"delete": "addClub"}}, ("book", "delete"), "does not address one book"),
        ({"book": {"create": "none"}}, ("book",), "No operation makes"),
        ({"book": {"parent": "shelv"}}, ("book", "parent"), "Did you mean 'shelf'"),
        ({"book": {"parent": "club"}}, ("book", "parent"), "no parameter for a club"),
        ({"book": {"id": {"indx": "reply.id"}}}, ("book", "id", "indx"), "Did you mean 'index'"),
        ({"book": {"id": {"index": "body.id"}}}, ("book", "id", "index"), "Write reply.FIELD"),
        ({"book": {"references": {"lables": "club"}}}, ("book", "references", "lables"), "Did you mean 'labels'"),
        ({"book": {"references": {"spot": "clubb"}}}, ("book", "references", "spot"), "Did you mean 'club'"),
    ],
)
def test_a_bad_name_is_an_error_that_knows_its_key(overrides, keys, message):
    with pytest.raises(OverrideError, match=message) as caught:
        infer(*LIBRARY, overrides=overrides)
    assert caught.value.keys == keys


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"include": ["*Note"]},
        {"exclude": ["addShelf"]},
        {"values": {"owner": "ann", "shelf": "top"}},
        {"overrides": {"club": {"skip": "true"}, "book": {"read": "none", "references": {"assignee": "none"}}}},
    ],
)
def test_the_written_corrections_give_the_same_graph(options):
    graph = infer(*LIBRARY, **options)
    written = json.loads(json.dumps(as_overrides(graph)))
    assert written["book"]["id"] == {"index": "reply.number"}
    assert as_json(infer(*LIBRARY, **{**options, "overrides": written})) == as_json(graph)


def test_the_outline_names_every_call_and_keeps_text_harmless():
    text = "\n".join(outline(infer(*LIBRARY, call("DELETE /all \x1b[2Jwipe"))))
    assert "\n    book: /shelves/{owner}/{shelf}/books/{index} (index from reply.number)\n" in text
    assert all(name in text for name in infer(*LIBRARY).bindings)
    assert "?[2Jwipe" in text.partition("Left out (2):")[2]
