"""Operations are read from tidy specs and from sloppy ones."""

import copy

import pytest
from support.specs import posting, read, ref, spec

from shaketable.core.errors import InputError
from shaketable.openapi.spec.api import ApiLink

TEXT = {"type": "string"}
TEXTS = {"type": "array", "items": TEXT}
SHOP = spec(
    {
        "/items": {
            "post": {
                "operationId": "make",
                "tags": ["shop"],
                "requestBody": {"$ref": "#/components/requestBodies/Item"},
                "responses": {"201": {"$ref": "#/components/responses/Made"}, "4xx": {}, "x-note": {}},
            }
        },
        "/items/{id}": {"$ref": "#/components/pathItems/Item"},
    },
    info={"title": "Shop"},
    servers=[{"url": "https://{host}/api/{v}/", "variables": {"v": {"default": "v2"}}}],
    components={
        "schemas": {"Item": {"properties": {"name": {"oneOf": [TEXT, TEXTS], "enum": ["a"], "minLength": 1}}}},
        "requestBodies": {
            "Item": {
                "required": True,
                "content": {"text/plain": {}, "application/json": {"schema": ref("Item"), "example": {"name": "a"}}},
            }
        },
        "responses": {
            "Made": {
                "content": {"application/json": {"schema": ref("Item")}},
                "links": {
                    "one": {"operationId": "items/get", "parameters": {"path.id": "$response.body#/id"}},
                    "two": {"operationRef": "#/paths/~1items~1%7Bid%7D/delete"},
                    "three": {"operationId": "absent"},
                },
            }
        },
        "parameters": {
            "Id": {"name": "id", "in": "path", "schema": {"type": "integer"}, "examples": {"a": {"value": 7}}}
        },
        "pathItems": {
            "Item": {
                "parameters": [{"$ref": "#/components/parameters/Id"}],
                "get": {"operationId": "items/get"},
                "delete": {"parameters": [{"name": "id", "in": "path", "schema": TEXT}]},
            }
        },
        "securitySchemes": {"key": {"type": "apiKey", "in": "query", "name": "Key"}, "jwt": {"type": "http"}},
    },
)


def only(folder, operation, path="/a", version="3.1.0", **keys):
    (found,) = read(folder, spec({path: {"post": operation}}, version, **keys)).operations.values()
    return found


def test_references_to_every_kind_of_part_are_followed(tmp_path):
    api = read(tmp_path, SHOP)
    assert (api.title, api.base_path, api.unreadable) == ("Shop", "/api/v2", {})
    assert api.credentials == {("query", "key"), ("header", "authorization")}
    make, get, delete = api.operations.values()
    assert (make.method, make.statuses, make.tags) == ("POST", ("201", "4XX"), ("shop",))
    assert (make.body.media_type, make.body.is_required) == ("application/json", True)
    assert make.body.schema == {**make.reply, "examples": [{"name": "a"}]}
    assert "examples" not in make.reply
    assert make.links == (ApiLink("items_get", {"id": "$response.body#/id"}), ApiLink("delete_items_by_id", {}))
    assert [(each.schema, each.is_required) for each in get.parameters] == [
        ({"type": "integer", "examples": [7]}, True)
    ]
    assert [each.schema for each in delete.parameters] == [TEXT]


def places(node, where=()):
    keys = node if isinstance(node, dict) else range(len(node) if isinstance(node, list) else 0)
    for key in keys:
        yield (*where, key)
        yield from places(node[key], (*where, key))


@pytest.mark.parametrize("wrong", [None, 7, "{", [[{}]], {"$ref": "#"}, {"$ref": None}], ids=repr)
def test_a_wrong_value_anywhere_gives_operations_or_a_message(tmp_path, wrong):
    for *parents, last in places(SHOP):
        node = broken = copy.deepcopy(SHOP)
        for key in parents:
            node = node[key]
        node[last] = wrong
        try:
            assert read(tmp_path, broken).operations
        except InputError:
            assert [*parents, last][0] in ("openapi", "paths", "servers", "components")
            assert len(parents) < 1 or parents[0] == "servers"


def test_an_operation_that_cannot_be_understood_is_named_and_the_rest_are_read(tmp_path):
    reply = {"200": {"content": {"application/json": {"schema": ref("Absent")}}}}
    paths = {
        "/reply": {"get": {"responses": reply}},
        "/body": posting(ref("Absent")),
        "/place": {"get": {"parameters": [{"name": "q"}]}},
        "/loop": {"$ref": "#/paths/~1loop"},
        "/a/%2e%2e/b": {"get": {}},
        "/text": {"get": "later"},
    }
    api = read(tmp_path, spec(paths))
    assert [(each.id, each.reply) for each in api.operations.values()] == [("get_reply", None)]
    assert set(api.unreadable) == {"make", "get_place", "/loop", "get_a_2e_2e_b", "get_text"}
    assert "'q' does not say where it goes" in api.unreadable["get_place"]


def test_names_are_unique_and_do_not_depend_on_the_order(tmp_path):
    ids = {"/a-b": "same", "/a_b": "same", "/c": "get_d", "/d": None, "/e": "List [all]: *", "/f": 404, "/": None}
    paths = [(path, {"get": {"operationId": name}}) for path, name in ids.items()]
    expected = ["get_a_b", "get_a_b_2", "get_d", "get_d_2", "List_all", "operation_404", "get_root"]
    assert list(read(tmp_path, spec(dict(paths))).operations) == expected
    assert list(read(tmp_path, spec(dict(paths[::-1]))).operations) == expected[::-1]


@pytest.mark.parametrize(
    ("written", "path", "names"),
    [
        ("/a/{id}/{undeclared}.json", "/a/{id}/{undeclared}.json", ["id", "undeclared"]),
        ("a b/:id", "/a%20b/{id}", ["id"]),
        ("/a/{id:int}{?page}", "/a/{id}", ["id"]),
        ("//a?action=stop#two", "/a", ["action"]),
    ],
)
def test_the_placeholders_of_a_path_are_exactly_its_path_parameters(tmp_path, written, path, names):
    declared = [{"name": "id", "in": "path"}, {"name": "Authorization", "in": "header"}]
    operation = only(tmp_path, {"parameters": declared}, written)
    assert (operation.path, [each.name for each in operation.parameters if each.is_required]) == (path, names)
    assert len(operation.parameters) == len(names)


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        *[(each, "/v1") for each in ("http://a.test:1/v1/", "//a.test/v1", "a.test/v1", "{root}/v1", "v1", "/../v1")],
        *[(each, "") for each in ("", "/", "http://a.test", "localhost:80")],
    ],
)
def test_only_the_path_of_a_server_is_used(tmp_path, url, expected):
    assert read(tmp_path, spec({"/a": {"get": {}}}, servers=[{"url": url}])).base_path == expected


def test_an_operation_with_its_own_server_has_the_difference_in_its_path(tmp_path):
    paths = {"/a": {"get": {}, "put": {"servers": [{"url": "http://b.test/api/v10"}]}}}
    api = read(tmp_path, spec(paths, servers=[{"url": "/api/v1"}]))
    assert [api.base_path, *(each.path for each in api.operations.values())] == ["/api", "/v1/a", "/v10/a"]


@pytest.mark.parametrize(
    ("keys", "separator"),
    [
        (TEXTS, ","),
        ({**TEXTS, "collectionFormat": "multi"}, None),
        ({**TEXTS, "collectionFormat": "pipes"}, "|"),
        ({"schema": TEXTS}, None),
        ({"schema": TEXTS, "explode": False}, ","),
        ({"schema": TEXTS, "style": "spaceDelimited"}, " "),
        ({"schema": TEXTS, "in": "header"}, ","),
        ({"schema": TEXT, "explode": False}, None),
    ],
)
def test_a_list_is_joined_as_the_spec_says(tmp_path, keys, separator):
    (parameter,) = only(tmp_path, {"parameters": [{"name": "q", "in": "query", **keys}]}).parameters
    assert parameter.separator == separator


@pytest.mark.parametrize(("style", "name"), [("form", "size"), ("deepObject", "page[size]")])
def test_an_object_in_the_query_becomes_a_parameter_for_each_property(tmp_path, style, name):
    page = {"name": "page", "in": "query", "style": style, "schema": {"properties": {"size": TEXT}}}
    assert [(each.name, each.schema) for each in only(tmp_path, {"parameters": [page]}).parameters] == [(name, TEXT)]


def test_the_best_media_type_is_chosen(tmp_path):
    best_first = ["application/merge-patch+json", "application/json-patch+json", "application/x-www-form-urlencoded"]
    best_first += ["multipart/form-data", "text/plain", "image/png"]
    for index, expected in enumerate(best_first):
        content = {name: {} for name in reversed(best_first[index:])}
        assert only(tmp_path, {"requestBody": {"content": content}}).body.media_type == expected
    assert only(tmp_path, {"requestBody": {"content": {"*/*": {}}}}).body.media_type == "application/json"


def test_swagger_bodies_and_forms(tmp_path):
    name = {"name": "name", "in": "formData", "required": True, **TEXT}
    form = only(tmp_path, {"parameters": [name]}, version="2.0").body
    assert (form.media_type, form.schema["required"]) == ("application/x-www-form-urlencoded", ["name"])
    upload = only(tmp_path, {"parameters": [name, {"name": "f", "in": "formData", "type": "file"}]}, version="2.0")
    assert (upload.body.media_type, upload.parameters) == ("multipart/form-data", ())
    assert upload.body.schema["properties"] == {"name": TEXT, "f": {**TEXT, "format": "binary"}}
    written = {"parameters": [{"in": "body", "schema": TEXT}], "responses": {"200": {"schema": TEXTS}}}
    plain = only(tmp_path, written, version="2.0", consumes=["text/plain"])
    assert (plain.body.media_type, plain.body.schema, plain.reply) == ("text/plain", TEXT, TEXTS)
