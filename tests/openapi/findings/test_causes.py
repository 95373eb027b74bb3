"""Failures are merged across operations only on specific evidence."""

import json

import pytest

from shaketable.openapi.findings.causes import cause_of
from shaketable.openapi.findings.logged_errors import error_in
from shaketable.openapi.steps import ApiReply


def cause(operation, body="", sent=(), log="", field="body.name"):
    reply = ApiReply(500, body) if isinstance(body, str) else ApiReply(500, json.dumps(body), json=body)
    return cause_of("internal-error", operation, field, reply, sent, error_in(log))


def test_one_wording_is_one_cause_whatever_ids_paths_and_values_it_has():
    first = {"message": "open /data/ann/x.git: bad name my shop for row 17", "id": "9f8e7d6c5b"}
    second = {"message": "open /data/bob/y.git: bad name " + "z" * 300 + "... for row 4", "id": "0a1b2c3d4e"}
    assert cause("a", first, ["my shop"]) == cause("b", second, ["z" * 5000])


def test_a_huge_echo_does_not_make_another_cause():
    first, second = (cause("a", f"user does not exist [name: {name}]", [name]) for name in ("ann", "x" * 70_000))
    assert first == second


def test_other_words_or_another_column_are_another_cause():
    texts = ['null value in column "title"', 'null value in column "owner"', "database is locked"]
    assert len({cause("a", text) for text in texts}) == 3


@pytest.mark.parametrize(
    "body",
    [
        "",
        "Internal Server Error",
        {"message": "", "url": "http://localhost:3000/api/swagger"},
        {"status": 500, "error": "Internal Server Error", "path": "/api/orders"},
        {"detail": "Sorry, something went wrong on our side. Please try again later, or contact the Acme team."},
        "<!doctype html><title>Acme shop</title><h1>The gremlins ate this page</h1>",
    ],
)
def test_a_reply_that_says_nothing_is_split_by_operation_and_field(body):
    assert len({cause("a", body), cause("b", body), cause("a", body, field="content-type")}) == 3
    assert cause("a", body, ["one"]) == cause("a", body, ["two"])


def test_a_site_outranks_the_wording():
    here, there = "tag.go:2:NewTag() [E] cannot run git", "tag.go:9:DropTag() [E] cannot run git"
    assert cause("a", "bad name given", log=here) == cause("b", "disk is full", log=here)
    assert cause("a", "bad name given", log=here) != cause("a", "bad name given", log=there)


def test_a_helper_that_logs_every_error_does_not_merge_them():
    helper = "level=error caller=web/reply.go:40 msg="
    assert cause("a", log=helper + "database is locked") == cause("b", log=helper + "database is locked")
    assert cause("a", log=helper + "database is locked") != cause("a", log=helper + "duplicate key")
    assert cause("a", log=helper + "request failed") != cause("b", log=helper + "request failed")


def test_a_trace_in_the_body_counts_like_one_in_the_log():
    page = "<html><pre>TypeError: no &#39;trim&#39;<br> &nbsp; &nbsp;at title (/shop/app.js:2:34)</pre></html>"
    trace = "TypeError: other words\n    at title (/shop/app.js:2:34)"
    assert cause("a", page) == cause("b", {"stack": trace}) == cause("c", log=trace)
    assert cause("a", page) != cause("a", page.replace(":2:", ":3:"))


def test_a_hang_is_one_cause_whether_or_not_the_log_has_caught_up():
    logs = (None, error_in("tag.go:2:NewTag() [E] the database is locked"))
    assert len({cause_of("hung", "a", "in a race", ApiReply(None, ""), (), each) for each in logs}) == 1


def test_advice_after_an_exception_does_not_split_its_cause():
    log = (
        'Traceback (most recent call last):\n  File "/env/site-packages/django/query.py", line 9, in find\n'
        "FieldError: Cannot resolve keyword 'post' into a field. Choices are: slug\n"
    )
    assert cause("a", log=log, sent=["slug"]) == cause("a", log=log)
    assert cause("a", log=log.replace("post", "tag")) != cause("a", log=log)
