"""Specs are recognised and read as people save them, and bad files get a clear message."""

import json

import pytest
from support.specs import posting, read, save, spec

from shaketable.core.errors import InputError
from shaketable.openapi.spec import documents
from shaketable.openapi.spec.detection import LARGEST_BYTES, looks_like_spec
from shaketable.openapi.spec.reading import read_api

YAML = """\
swagger: 2.0
info: {title: "Café \\uD83D\\uDE00"}
x-query: &query {in: query, type: string, name: other}
paths:
  /a:
    get:
      parameters:
        - {name: q, <<: *query, enum: [no, 2024-01-02, 12:30], required: yes}
      responses: {200: {}}
  /a:
    put: {}
"""
LAUGHS = "a0: &a0 [1, 1]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(60))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_yaml_keeps_dates_and_keys_as_text(tmp_path, encoding):
    path = tmp_path / "api.yaml"
    path.write_text(YAML, encoding, newline="\r\n")
    api = read_api(path)
    assert looks_like_spec(path)
    assert (api.title, list(api.operations), api.operations["get_a"].statuses) == (
        "Café 😀",
        ["get_a", "put_a"],
        ("200",),
    )
    (query,) = api.operations["get_a"].parameters
    assert (query.name, query.is_required, query.schema["enum"]) == ("q", True, ["no", "2024-01-02", "12:30"])


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ('{"paths":{"/{a":{"x":"\\"}"}},"openapi":"3.1.0"}', True),
        ("# A comment\n---\ninfo: {}\n'openapi': '3.0.3' # here\n", True),
        ('{"swaggerVersion": "1.2", "broken', True),
        ("openapi:\n  spec: api.yaml\n", False),
        ("openapi: 3.0.yaml\n", False),
        ("settings:\n  openapi: 3.0.0\n", False),
        ('{"openapi": {"spec": "a"}, "settings": {"swagger": "2.0"}}', False),
        ('{"name": "about openapi: 3.0 ", "x-openapi": "3.0"}', False),
        ("", False),
    ],
)
def test_a_spec_is_told_from_a_campaign(tmp_path, content, expected):
    assert looks_like_spec(save(tmp_path / "file", content)) is expected


BAD_FILES = {
    "line 3: This is not valid JSON": '{\n"openapi": "3.0.0",\n,}',
    "line 3: .*spaces, not tabs": "openapi: 3.0.0\npaths:\n\t/a: {}\n",
    "line 2: .*Close the bracket": "openapi: 3.0.0\npaths: {a: 1\nb: 2\nc: 3\n",
    "line 1: .*JSON has no comments": "// The spec\n{}",
    "HTML .* Swagger UI": "<!DOCTYPE html><html>",
    "Swagger 1.2 is too old": '{"swaggerVersion": "1.2"}',
    "'4.0.0' is not known": "openapi: 4.0.0",
    "not a spec": "- a",
    "empty": "",
    "no operations": "openapi: 3.1.0",
    "second YAML document": "a: 1\n---\nb: 2",
    "no complete anchor": "a: &a [*a]",
    "limit of 2,000,000 values": LAUGHS,
    "line 1: It is nested deeper than the limit of 100": "a: " + "[" * 100_000,
    "deeper than the limit": "[" * 100_000,
    "nested deeper": "[" * 101 + "]" * 101,
}


@pytest.mark.parametrize("message", BAD_FILES)
def test_a_bad_file_gets_its_name_and_the_cause(tmp_path, message):
    with pytest.raises(InputError, match=f"/api[,:] .*{message}"):
        read_api(save(tmp_path / "api", BAD_FILES[message]))


def test_a_file_that_is_missing_or_too_large_is_refused(tmp_path):
    path = tmp_path / "api.json"
    assert not looks_like_spec(path)
    with pytest.raises(InputError, match="No such file"):
        read_api(path)
    with path.open("wb") as file:
        file.truncate(LARGEST_BYTES + 1)
    with pytest.raises(InputError, match="limit of 32 MiB"):
        read_api(path)


def test_a_reference_is_relative_to_the_file_that_holds_it(tmp_path):
    save(tmp_path / "v1/paths/a.yaml", json.dumps(posting({"$ref": "../../shared types/all.yaml#/List"})))
    save(tmp_path / "shared types/all.yaml", "List: {items: {$ref: '#/Name'}}\nName: {$ref: '../v1/api.json#/Name'}")
    api = read(tmp_path / "v1", spec({"/a": {"$ref": "paths/a.yaml"}}, Name={"type": "string"}))
    assert api.operations["make"].body.schema == {"type": "array", "items": {"type": "string"}}


@pytest.mark.parametrize("reference", ["../../far.json", "link.json", "../.hidden/a.json", "a.txt"])
def test_a_reference_cannot_reach_the_users_other_files(tmp_path, reference):
    folder = tmp_path / "project/spec"
    for path in (tmp_path / "far.json", folder / "../.hidden/a.json", folder / "a.txt", folder / "near.json"):
        save(path.resolve(), {"type": "string"})
    (folder / "link.json").symlink_to(tmp_path / "far.json")
    api = read(folder, spec({"/a": posting({"$ref": reference}), "/b": posting({"$ref": "near.json"}, "near")}))
    assert list(api.operations) == ["near"]
    assert reference in api.unreadable["make"]


def test_the_number_of_documents_is_limited(tmp_path, monkeypatch):
    monkeypatch.setattr(documents, "MOST_DOCUMENTS", 3)
    for index in range(3):
        save(tmp_path / f"{index}.json", {"type": "string"})
    api = read(tmp_path, spec({f"/{n}": posting({"$ref": f"{n}.json"}, f"make{n}") for n in range(3)}))
    assert list(api.operations) == ["make0", "make1"]
    assert "limit of 3 documents" in api.unreadable["make2"]
