"""Schemas of every version come out in one form."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from jsonschema import Draft202012Validator
from support.specs import posting, read, ref, spec

from shaketable.core.errors import InputError
from shaketable.openapi.spec import schemas

TEXT, WHOLE = {"type": "string"}, {"type": "integer"}


def converted(folder, schema, **named):
    return read(folder, spec({"/a": posting(schema)}, components={"schemas": named})).operations["make"].body.schema


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        ({"type": ["string", "null"]}, {**TEXT, "nullable": True}),
        ({"anyOf": [TEXT, {"type": "null"}], "title": "T"}, {**TEXT, "nullable": True, "title": "T"}),
        ({"oneOf": [TEXT, ref("Null")]}, {**TEXT, "nullable": True}),
        ({**TEXT, "x-nullable": True}, {**TEXT, "nullable": True}),
        ({"oneOf": [TEXT, WHOLE, {"type": "null"}]}, {"oneOf": [TEXT, WHOLE], "nullable": True}),
        ({"type": ["string", "integer"]}, {"anyOf": [TEXT, WHOLE]}),
        ({"minimum": 1, "exclusiveMinimum": True}, {"exclusiveMinimum": 1}),
        ({"maximum": 9, "exclusiveMaximum": False}, {"maximum": 9}),
        ({"maximum": 2**63 - 1, "exclusiveMinimum": 0}, {"maximum": 2**63 - 1, "exclusiveMinimum": 0}),
        ({"type": "Int", "minimum": "3", "maxLength": "many"}, {**WHOLE, "minimum": 3}),
        ({"type": None, "const": 0, "readOnly": True}, {"const": 0, "readOnly": True}),
        ({**TEXT, "enum": [1, True, None]}, {**TEXT, "enum": ["1", "true"], "nullable": True}),
        ({"type": "file"}, {**TEXT, "format": "binary"}),
        ({"type": "array"}, {"type": "array", "items": {}}),
        ({"prefixItems": [TEXT], "items": False}, {"type": "array", "prefixItems": [TEXT], "maxItems": 1}),
        ({"example": 1, "examples": [2]}, {"examples": [1, 2]}),
        ({"allOf": [{"type": "number", "multipleOf": 4}, {**WHOLE, "multipleOf": 6}]}, {**WHOLE, "multipleOf": 12}),
        ({**ref("Name"), "description": "outer"}, {**TEXT, "description": "outer"}),
        ({"$ref": "#name"}, {**TEXT, "description": "inner"}),
        (
            {"properties": {"$ref": {**TEXT, "required": True}, "gone": False}},
            {"type": "object", "properties": {"$ref": TEXT}, "required": ["$ref"]},
        ),
    ],
)
def test_a_schema_is_put_into_the_one_form(tmp_path, written, expected):
    name = {**TEXT, "description": "inner", "$anchor": "name"}
    assert converted(tmp_path, written, Name=name, Null={"enum": [None]}) == expected


def test_a_recursive_schema_contains_itself_even_through_all_of(tmp_path):
    base = {"properties": {"next": ref("Base"), "id": WHOLE}, "required": ["id"]}
    node = {"allOf": [ref("Base"), ref("Node"), {"properties": {"next": ref("Node"), "name": TEXT}}]}
    schema = converted(tmp_path, ref("Node"), Base=base, Node=node)
    assert schema["properties"]["next"] is schema
    assert (set(schema["properties"]), schema["required"]) == ({"next", "id", "name"}, ["id"])


def test_each_subtype_gets_the_value_of_the_discriminator_that_selects_it(tmp_path):
    pet = {
        "oneOf": [ref("Cat"), ref("Dog")],
        "properties": {"kind": TEXT},
        "discriminator": {"propertyName": "kind", "mapping": {"cat": ref("Cat")["$ref"]}},
    }
    subtype = {"allOf": [ref("Pet")], "properties": {"friend": ref("Pet")}}
    cat, dog = converted(tmp_path, ref("Pet"), Pet=pet, Cat=subtype, Dog=subtype)["oneOf"]
    assert [each["properties"]["kind"] for each in (cat, dog)] == [{**TEXT, "enum": ["cat"]}, {**TEXT, "enum": ["Dog"]}]
    assert "oneOf" not in cat


def test_a_broken_schema_loses_exactly_the_operations_that_contain_it(tmp_path):
    named = {"A": {"properties": {"b": ref("B"), "c": ref("C"), "x": ref("X")}}, "B": {"items": ref("A")}, "C": TEXT}
    paths = {f"/{name}": posting(ref(name), name) for name in "ABC"}
    api = read(tmp_path, spec(paths, components={"schemas": named}))
    assert api.operations["C"].body.schema == TEXT
    assert set(api.unreadable) == {"A", "B"}
    assert "#/components/schemas/X" in api.unreadable["B"]


def test_a_long_chain_of_properties_needs_no_deep_stack(tmp_path):
    named = {str(index): {"items": ref(index + 1)} for index in range(1500)} | {"1500": TEXT}
    schema = converted(tmp_path, ref(0), **named)
    for _ in range(1500):
        schema = schema["items"]
    assert schema == TEXT


def test_compositions_that_explode_are_refused(tmp_path, monkeypatch):
    with pytest.raises(InputError, match="1,000 alternatives"):
        converted(tmp_path, {"allOf": [{"oneOf": [TEXT, WHOLE]}] * 40})
    with pytest.raises(InputError, match="limit of 200 others"):
        converted(tmp_path, {"allOf": [TEXT] * 201})
    # Merging the properties of these gives a schema for each subset of them.
    named = {str(index): {"properties": {"a": ref(index + 1), "b": ref(index + 1)}} for index in range(1, 40)}
    named |= {"0": {"properties": {"a": {"allOf": [ref(0), ref(1)]}, "b": ref(0)}}, "40": TEXT}
    monkeypatch.setattr(schemas, "MOST_STEPS", 5000)
    with pytest.raises(InputError, match="limit of 5,000 steps"):
        converted(tmp_path, ref(0), **named)


SMALL = st.integers(0, 6)
BOUNDS = st.dictionaries(st.sampled_from(["minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"]), SMALL)
NUMBERS = st.one_of(BOUNDS, st.fixed_dictionaries({"anyOf": st.lists(BOUNDS, min_size=1, max_size=2)}))
OBJECTS = st.fixed_dictionaries(
    {"properties": st.dictionaries(st.sampled_from("ab"), NUMBERS), "required": st.lists(st.sampled_from("ab"))}
)


@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(st.lists(OBJECTS, min_size=1, max_size=3))
def test_a_merged_schema_accepts_what_its_parts_accept_together(tmp_path_factory, parts):
    written = {"allOf": parts}
    before, after = map(Draft202012Validator, (written, converted(tmp_path_factory.mktemp("spec"), written)))
    values = [{}, *(dict.fromkeys(keys, n) for keys in ("a", "b", "ab") for n in range(7))]
    assert list(map(after.is_valid, values)) == list(map(before.is_valid, values))
