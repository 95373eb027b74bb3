"""Reads the parameters and the request body of an operation."""

import re
from collections.abc import Iterable, Mapping
from typing import Any, cast, get_args

from shaketable.openapi.spec.api import ApiBody, ApiParameter, Place, Schema
from shaketable.openapi.spec.documents import SpecDocuments
from shaketable.openapi.spec.loose import NotUnderstood, is_true, listed, mapping, text
from shaketable.openapi.spec.schemas import SchemaConverter

JSON = "application/json"
FORM = "application/x-www-form-urlencoded"
MULTIPART = "multipart/form-data"

# Best first. A JSON Patch is a list of edits, which is harder to get right than the fields themselves.
_MEDIA_TYPES = (JSON, r"(?!.*json-patch).*[/+]json", r"(\*|application)/\*", r".*\+json", FORM, MULTIPART, "text/.*")
_SEPARATORS = {"csv": ",", "ssv": " ", "tsv": "\t", "pipes": "|", "spacedelimited": " ", "pipedelimited": "|"}
# The client writes these itself.
_RESERVED_HEADERS = ("accept", "content-type", "authorization", "content-length", "host", "transfer-encoding")
_TOKEN = r"[A-Za-z0-9!#$%&'*+.^_`|~-]+"

Declared = Mapping[str, Any]


def best_media_type(names: Iterable[str]) -> str:
    def rank(name: str) -> int:
        bare = name.partition(";")[0].strip().lower()
        return next((index for index, each in enumerate(_MEDIA_TYPES) if re.fullmatch(each, bare)), len(_MEDIA_TYPES))

    return min(names, key=rank, default=JSON)


def _sendable(media_type: str) -> str:
    """The Content-Type for a media type or a range of them."""
    bare = media_type.partition(";")[0].strip().lower()
    if not re.fullmatch(f"{_TOKEN}/{_TOKEN}", bare):
        return JSON
    if "*" not in bare:
        return bare
    if bare.endswith("json") or bare in ("*/*", "application/*"):
        return JSON
    return {"text/*": "text/plain", "multipart/*": MULTIPART}.get(bare, "application/octet-stream")


def _place(declared: Declared) -> str:
    return text(declared.get("in")).lower()


class InputReader:
    """Reads both versions' ways of declaring an input, in a spec of either version, since real specs mix them."""

    def __init__(self, documents: SpecDocuments, schemas: SchemaConverter) -> None:
        self._documents, self._schemas = documents, schemas

    def declared(self, path_item: Declared, operation: Declared) -> list[Declared]:
        """The parameters as the spec has them. The operation's own replace those of its path."""
        found = {}
        for written in (*listed(path_item.get("parameters")), *listed(operation.get("parameters"))):
            if not written:
                continue
            declared = self._documents.follow(written)
            name, place = text(declared.get("name")), _place(declared)
            if place == "body":
                found[place, ""] = declared
            elif not name:
                raise NotUnderstood("A parameter has no name.")
            elif place not in (*get_args(Place), "formdata"):
                raise NotUnderstood(f"The parameter '{name}' does not say where it goes: its `in` is '{place}'.")
            else:
                found[place, name.lower() if place == "header" else name] = declared
        return list(found.values())

    def parameters(self, declared: list[Declared]) -> list[ApiParameter]:
        found = []
        for each in declared:
            name, place = text(each.get("name")), _place(each)
            if place in ("body", "formdata") or (place == "header" and name.lower() in _RESERVED_HEADERS):
                continue
            is_required = place == "path" or is_true(each.get("required"))
            if place in ("header", "cookie") and not re.fullmatch(_TOKEN, name):
                if is_required:
                    raise NotUnderstood(f"HTTP does not allow the {place} name {name!r}.")
                continue
            schema = self._schema(each)
            description = text(each.get("description"))
            separator = _separator(each, schema)
            parameter = ApiParameter(name, cast(Place, place), schema, is_required, description, separator)
            found += _spread(parameter, each)
        return found

    def body(self, operation: Declared, declared: list[Declared]) -> ApiBody | None:
        request = self._documents.follow(operation.get("requestBody"))
        content = mapping(request.get("content"))
        if content:
            media_type = best_media_type(content)
            schema = self._with_examples(mapping(content[media_type]))
            return ApiBody(_sendable(media_type), schema, is_true(request.get("required")))
        consumes = [text(each) for each in listed(operation.get("consumes") or self._documents.root.get("consumes"))]
        for each in declared:
            if _place(each) == "body":
                return ApiBody(_sendable(best_media_type(consumes)), self._schema(each), is_true(each.get("required")))
        fields = [each for each in declared if _place(each) == "formdata"]
        return self._form(fields, consumes) if fields else None

    def _form(self, fields: list[Declared], consumes: list[str]) -> ApiBody:
        properties = {text(each["name"]): self._schema(each) for each in fields}
        schema: dict[str, Any] = {"type": "object", "properties": properties}
        required = [text(each["name"]) for each in fields if is_true(each.get("required"))]
        if required:
            schema["required"] = required
        has_file = any(each.get("items", each).get("format") == "binary" for each in properties.values())
        offered = {_sendable(each) for each in consumes}
        is_multipart = has_file or (MULTIPART in offered and FORM not in offered)
        return ApiBody(MULTIPART if is_multipart else FORM, schema, bool(required))

    def _schema(self, parameter: Declared) -> Schema:
        content = mapping(parameter.get("content"))
        if content:
            return self._with_examples(mapping(content[best_media_type(content)]))
        if "schema" in parameter:
            return self._with_examples(parameter)
        # Swagger 2.0 writes the schema's keywords in the parameter itself.
        schema = self._schemas.convert(parameter)
        if schema.keys() & {"type", "anyOf", "oneOf", "enum"} or _place(parameter) == "body":
            return schema
        return {**schema, "type": "string"}

    def _with_examples(self, holder: Declared) -> Schema:
        """The schema of a parameter or a media type, with the examples that stand beside it."""
        examples = [holder[key] for key in ("example", "x-example") if holder.get(key) is not None]
        for written in mapping(holder.get("examples")).values():
            try:
                example = self._documents.follow(written)
            except NotUnderstood:
                continue  # The operation can be called without it.
            if "value" in example:
                examples.append(example["value"])
        schema = self._schemas.convert(holder.get("schema"))
        if not examples:
            return schema
        return {**schema, "examples": [*examples, *schema.get("examples", [])]}


def _is_exploded(parameter: Declared) -> bool:
    return is_true(parameter.get("explode", parameter.get("style", "form") == "form"))


def _spread(parameter: ApiParameter, declared: Declared) -> list[ApiParameter]:
    """An object in a query is sent as a parameter for each property: `size=1`, or `page[size]=1` for deepObject."""
    is_deep = declared.get("style") == "deepObject"
    properties = parameter.schema.get("properties")
    if parameter.place != "query" or "content" in declared or not properties or not (is_deep or _is_exploded(declared)):
        return [parameter]
    found = []
    for key, schema in properties.items():
        name = f"{parameter.name}[{key}]" if is_deep else key
        is_required = parameter.is_required and key in parameter.schema.get("required", ())
        found.append(ApiParameter(name, "query", schema, is_required, schema.get("description", "")))
    return found


def _separator(parameter: Declared, schema: Schema) -> str | None:
    if not any(each.get("type") == "array" for each in (schema, *schema.get("anyOf", ()), *schema.get("oneOf", ()))):
        return None
    if "type" in parameter or "items" in parameter or "collectionFormat" in parameter:
        return _SEPARATORS.get(text(parameter.get("collectionFormat")).lower() or "csv")
    if _place(parameter) in ("path", "header"):
        return ","
    if _is_exploded(parameter):
        return None
    return _SEPARATORS.get(text(parameter.get("style")).lower(), ",")
