"""Valid requests and edge cases, judged by jsonschema and decoded by Werkzeug."""

import base64
import io
import json
import re
from random import Random

import pytest
from cryptography.hazmat.primitives.serialization import load_ssh_public_key
from jsonschema import Draft202012Validator
from PIL import Image
from werkzeug import Request as ServerRequest

from shaketable.openapi.spec.api import ApiBody, ApiOperation, ApiParameter
from shaketable.openapi.steps import FILE, MISSING, ApiReply, Request, Unfilled, value_at
from shaketable.openapi.values.edges import edge_cases
from shaketable.openapi.values.encoding import encode
from shaketable.openapi.values.names import FreshNames, may_identify
from shaketable.openapi.values.valid import STYLES, optional_names, valid_request, valid_value

TOKEN = "qwerty"
TEXT, WHOLE = {"type": "string"}, {"type": "integer"}


def thing(required=(), **fields):
    return {"type": "object", "properties": fields, "required": list(required)}


def list_of(item, **more):
    return {"type": "array", "items": item, **more}


ORDER = thing(
    ["name", "size", "lines", "state"],
    id={**WHOLE, "readOnly": True},
    name={**TEXT, "minLength": 3, "maxLength": 40, "examples": ["production"]},
    note=TEXT,
    size={**WHOLE, "minimum": 2, "maximum": 10**6, "examples": [5000]},
    price={"type": "number", "exclusiveMinimum": 0, "exclusiveMaximum": 1},
    weight={**WHOLE, "minimum": 7, "multipleOf": 5},
    state={**TEXT, "enum": ["open", "closed"]},
    grade={**TEXT, "pattern": r"^[A-C]{2}-\d{3}$"},
    day={**TEXT, "format": "date"},
    reference={**TEXT, "format": "uuid"},
    contact={**TEXT, "format": "email", "examples": ["boss@corp.test"]},
    callback_url={**TEXT, "default": "https://hooks.corp.test/a"},
    is_urgent={"type": "boolean"},
    owner_id=WHOLE,
    reviewers=list_of(WHOLE, uniqueItems=True, minItems=2, maxItems=3),
    lines=list_of(thing(["sku", "count"], sku=TEXT, count=WHOLE, gift=thing(["words"], words=TEXT, ribbon=TEXT))),
    extras={"type": "object", "additionalProperties": TEXT},
    payment={"oneOf": [thing(["card"], card=TEXT), thing(["coins"], coins=WHOLE)]},
    either={"anyOf": [WHOLE, TEXT, list_of(TEXT)]},
)
PARAMETERS = (
    ApiParameter("shop", "path", {**TEXT, "maxLength": 2, "examples": ["eu"]}, True),
    ApiParameter("number", "path", {**WHOLE, "minimum": 1, "maximum": 50}, True),
    ApiParameter("currency", "query", TEXT, True),
    ApiParameter("older", "query", WHOLE),
    ApiParameter("force", "query", {"type": "boolean"}),
    ApiParameter("tags", "query", list_of(TEXT, minItems=2), separator="|"),
    ApiParameter("X-Trace", "header", TEXT),
    ApiParameter("X-Key", "header", TEXT, True),
    ApiParameter("Authorization", "header", TEXT, True),
)
CREDENTIALS = frozenset({("header", "x-key")})


def operation(method="PUT", schema=ORDER, media_type="application/json"):
    return ApiOperation("order", method, "/shops/{shop}/orders/{number}", PARAMETERS, ApiBody(media_type, schema, True))


def valid(of, names=None, **options):
    return valid_request(of, Random(1), names or FreshNames(TOKEN), credentials=CREDENTIALS, **options)


def applied(of, **options):
    """Each edge case of an operation, with the request that it makes."""
    names = FreshNames(TOKEN)
    request = valid(of, names, **options)
    return [(edge, edge.apply(request, Random(1), names)) for edge in edge_cases(of, credentials=CREDENTIALS)]


def value_of(edge, request):
    parts = {"path": request.path_values, "query": request.query, "header": request.headers, "body": request.body}
    return value_at(parts.get(edge.place), edge.pointer if edge.place == "body" else edge.pointer[:1])


def conforms(value, schema=ORDER):
    return Draft202012Validator(schema, format_checker=Draft202012Validator.FORMAT_CHECKER).is_valid(value)


def received(request, replies=None):
    sent = encode(request, replies or {})
    body = sent.body or b""
    return ServerRequest.from_values(sent.target, method=sent.method, headers=sent.headers, data=body)


def test_fresh_names_are_distinct_and_of_one_shape():
    names = FreshNames(TOKEN)
    made = {names.next() for _ in range(2000)}
    assert len(made) == 2000
    assert all(re.fullmatch(f"{names.token}[a-z]{{4}}", each) for each in made)


def test_names_that_may_identify_are_known_in_any_spelling():
    assert all(map(may_identify, ["id", "ownerId", "userIDs", "label_ids", "username", "filepath", "X-Project-Id"]))
    assert not any(map(may_identify, ["title", "description", "valid", "width", "color"]))


@pytest.mark.parametrize("style", range(STYLES))
def test_a_valid_body_conforms_and_reuses_no_example_that_names_something(style):
    assert set(valid(operation(), style=style).body) == set(ORDER["required"])
    body = valid(operation(), optional=optional_names(operation()), style=style).body
    assert conforms(body)
    assert set(body) == set(ORDER["properties"]) - {"id"}
    assert TOKEN in body["name"]
    assert body["callback_url"].startswith(f"http://127.0.0.1:9/{TOKEN}")
    assert body["contact"].endswith("@example.com")
    assert all(10**9 < each < 2**31 for each in [body["owner_id"], *body["reviewers"]])
    assert body["size"] <= 100


def test_styles_try_other_choices_and_branches():
    bodies = [valid(operation(), optional=["payment", "is_urgent"], style=style).body for style in range(STYLES)]
    assert {each["state"] for each in bodies} == {"open", "closed"}
    assert {each["is_urgent"] for each in bodies} == {True, False}
    assert {key for each in bodies for key in each["payment"]} == {"card", "coins"}


def test_hinted_text_is_read_by_real_parsers():
    def text(name, description):
        return valid_value({**TEXT, "description": description}, name, Random(1), FreshNames(TOKEN))

    assert Image.open(io.BytesIO(base64.b64decode(text("avatar", "In base64")))).getpixel((0, 0)) == 128
    assert base64.b64decode(text("content", "It must be base64 encoded")).startswith(TOKEN.encode())
    assert len(load_ssh_public_key(text("key", "An SSH key").encode()).public_bytes_raw()) == 32
    assert text("sort_order", 'Either "newest" or "oldest"') == "newest"


@pytest.mark.parametrize("pattern", [r"^[a-z]+$", r"^app-[a-z0-9]{1,65535}$", r"^\w+\.txt$", r"^\p{L}+$", "(("])
def test_text_for_a_pattern_holds_the_token(pattern):
    text = valid_value({**TEXT, "pattern": pattern}, "name", Random(1), FreshNames(TOKEN))
    assert TOKEN in text
    assert pattern in (r"^\p{L}+$", "((") or re.search(pattern, text)


@pytest.mark.parametrize("pattern", [r"^([a-z]|[a-z]{2})*!$", "((a{900}){900}){900}", "(((((((a+)+)+)+)+)+)+)+b"])
def test_a_pattern_that_explodes_still_gives_text(pattern):
    text = valid_value({**TEXT, "pattern": pattern, "minLength": 200}, "name", Random(1), FreshNames(TOKEN))
    assert text.startswith(TOKEN)


def test_a_schema_that_contains_itself_gives_bounded_values():
    tree = thing("abcdefgh")
    tree["properties"] = dict.fromkeys("abcdefg", tree) | {"h": list_of(tree, minItems=10**9)}
    assert len(json.dumps(valid(operation(schema=tree)).body)) < 100_000
    assert len(edge_cases(operation(schema=tree))) < 5000


@pytest.mark.parametrize("optional", [[], optional_names(operation())])
def test_a_body_is_called_invalid_only_if_jsonschema_agrees(optional):
    cases = [(edge, request) for edge, request in applied(operation(), optional=optional) if edge.place == "body"]
    assert [edge.label for edge, request in cases if edge.is_invalid and conforms(request.body)] == []
    assert [edge.label for edge, request in cases if edge.is_acceptable and not conforms(request.body)] == []
    invalid = {edge.label for edge, _ in cases if edge.is_invalid}
    assert {"body.name has a length of 41", "body.state is absent", "body.lines[0] is null"} <= invalid
    assert not {"body.name has a length of 40", "body.note is null", "body.note is a number"} & invalid


def test_an_edge_case_makes_its_parents_and_leaves_the_request_alone():
    request = valid(operation())
    before = json.dumps(request.body)
    edge = next(each for each in edge_cases(operation()) if each.label == "body.lines[0].gift.ribbon holds NUL")
    changed = edge.apply(request, Random(1), FreshNames(TOKEN))
    assert "\0" in changed.body["lines"][0]["gift"]["ribbon"]
    assert conforms(changed.body)
    assert json.dumps(request.body) == before


def names_nothing(value):
    """Whether a value is far from any real name or id, even after a server has cast, split or trimmed it."""
    if isinstance(value, list | dict):
        return all(map(names_nothing, value))
    if isinstance(value, str):
        return value.startswith((TOKEN, "2100000001x")) and "/." not in value and "./" not in value
    low_bits = int(value) % 2**32
    return abs(value) > 10**9 and 10**9 < low_bits < 2**32 - 10**9


@pytest.mark.parametrize("style", range(STYLES))
def test_no_parameter_of_a_delete_can_name_something_that_exists(style):
    delete = operation("DELETE")
    for edge, request in applied(delete, optional=optional_names(delete), style=style):
        query = dict(request.query)
        assert query.pop("force") in (False, [False, False]), edge.label
        assert set(query) == {"currency", "older", "tags"}, edge.label
        assert all(map(names_nothing, [*request.path_values.values(), *query.values()])), edge.label


def test_a_write_names_nothing_that_exists_and_asks_for_little():
    checked = set()
    for edge, request in applied(operation()):
        value = value_of(edge, request)
        if edge.name in ("shop", "number", "name", "owner_id", "sku") and value not in (MISSING, None, ""):
            assert names_nothing(value), edge.label
            checked.add(edge.name)
        if edge.name in ("size", "count") and isinstance(value, int | float):
            assert value <= 101, edge.label
            checked.add(edge.name)
        if edge.name == "callback_url" and isinstance(value, str) and value:
            assert value.startswith(("http://127.0.0.1:", "http://[::1")), edge.label
            checked.add(edge.name)
    assert len(checked) == 8


def test_a_read_gets_the_values_that_a_write_is_spared():
    numbers = [request.path_values["number"] for edge, request in applied(operation("GET")) if edge.name == "number"]
    assert {0, -1, 1, 50, 51, 2**63} <= set(numbers)


@pytest.mark.parametrize("media_type", ["application/json", "application/x-www-form-urlencoded", "multipart/form-data"])
@pytest.mark.parametrize("method", ["GET", "PUT"])
def test_every_edge_case_can_be_sent_and_leaves_credentials_alone(method, media_type):
    cases = applied(operation(method, media_type=media_type))
    assert len({edge.label for edge, _ in cases}) == len(cases)
    for edge, request in cases:
        sent = encode(request, {})
        assert re.fullmatch(r"/shops/[^/?]+/orders/[^/?]+(\?[!-~]*)?", sent.target), edge.label
        assert "".join(sent.headers.values()).isascii()
        assert not {"X-Key", "Authorization"} & set(sent.headers)


def test_a_server_reads_back_what_was_encoded():
    odd = "a b&c=/\0\U0001f600"
    query = {"q": odd, "on": True, "n": [1, "${reply:1:/id}"]}
    request = Request("x", "POST", "/a/{b}", {"b": "c/d"}, query, {"Content-Type": "application/json"}, "json", [odd])
    replies = {1: ApiReply(200, json={"id": 7})}
    assert encode(request, replies).target.startswith("/a/c%2Fd?")
    assert received(request, replies).args.to_dict(flat=False) == {"q": [odd], "on": ["true"], "n": ["1", "7"]}
    assert received(request, replies).json == [odd]
    with pytest.raises(Unfilled):
        encode(request, {})


def test_a_server_reads_forms_and_uploads():
    schema = thing(["note"], note=TEXT, upload={**TEXT, "format": "binary"})
    form = valid(operation(schema=schema, media_type="application/x-www-form-urlencoded"), optional=["tags"])
    assert received(form).form.to_dict() == form.body
    assert received(form).args["tags"].count("|") == 1
    upload = valid(operation(schema=schema, media_type="multipart/form-data"))
    with received(upload) as seen:
        assert seen.form["note"] == upload.body["note"]
        assert seen.files["upload"].read().decode() == upload.body["upload"][FILE]
        assert TOKEN in seen.files["upload"].filename


@pytest.mark.parametrize("value", ["", ".", "..", None, "${reply:1:/id}"])
def test_a_path_value_cannot_reach_another_path(value):
    with pytest.raises(ValueError, match="path"):
        encode(Request("x", "DELETE", "/a/{b}", {"b": value}), {1: ApiReply(200, json={"id": ""})})


def test_a_header_cannot_hold_another():
    with pytest.raises(ValueError, match="control character"):
        encode(Request("x", "GET", "/", headers={"A": "b\r\nC: d"}), {})


def test_a_name_is_never_too_long_for_the_url_that_deletes_its_object():
    bodies = [
        request.body for edge, request in applied(operation(schema=thing(["name", "note"], name=TEXT, note=TEXT)))
    ]
    texts = [(key, text) for body in bodies if isinstance(body, dict) for key, text in body.items()]
    lengths = [(key, len(text)) for key, text in texts if isinstance(text, str)]
    assert max(length for key, length in lengths if key == "name") == 4000
    assert ("note", 70_000) in lengths
