"""Reads a spec from a file or a URL."""

import re
from collections.abc import Mapping
from pathlib import Path
from ssl import SSLContext
from typing import Any

from shaketable.core.errors import input_error
from shaketable.core.printable import one_line
from shaketable.openapi.spec.api import ApiSpec, Place
from shaketable.openapi.spec.documents import SpecDocuments
from shaketable.openapi.spec.loose import NotUnderstood, mapping, text
from shaketable.openapi.spec.operations import OperationReader

_KEY_PLACES: dict[str, Place] = {"header": "header", "query": "query", "cookie": "cookie"}


def read_api(
    source: str | Path, *, headers: Mapping[str, str] = {}, also_from: str | None = None, tls: SSLContext | None = None
) -> ApiSpec:
    """Read a Swagger 2.0 or OpenAPI 3 spec. Raises InputError unless at least one operation can be understood.

    `also_from` is the service's base URL. Redirects and references may lead only to its origin and to the spec's own.
    `headers` and `tls` apply only to the origin of `also_from`, or without one to the spec's own.
    """
    documents = SpecDocuments(source, headers, also_from, tls)
    _check_version(documents.root, documents.name)
    reader = OperationReader(documents)
    try:
        reader.read()
    except NotUnderstood as problem:
        raise input_error(f"Its `paths` cannot be read. {problem}", file=documents.name) from None
    if not reader.operations and reader.unreadable:
        name, reason = next(iter(reader.unreadable.items()))
        raise input_error(
            f"None of its operations can be understood. The first is {name}:", reason, file=documents.name
        )
    if not reader.operations:
        raise input_error("It has no operations.", "Give the spec that has the service's `paths`.", file=documents.name)
    return ApiSpec(
        title=one_line(text(mapping(documents.root.get("info")).get("title"))) or Path(documents.name).stem,
        operations=reader.operations,
        base_path=reader.base_path,
        unreadable=reader.unreadable,
        credentials=_credentials(documents),
    )


def _check_version(root: Any, name: str) -> None:
    keys = mapping(root)
    version = text(keys.get("openapi")) or text(keys.get("swagger")) or text(keys.get("swaggerVersion"))
    if root is None:
        raise input_error("It is empty.", "Give a Swagger 2.0 or OpenAPI 3 spec.", file=name)
    if not version:
        cause = "This is not a spec: it has no version under `openapi` or `swagger`."
        raise input_error(cause, "Give the spec's main file, which has a line such as `openapi: 3.0.3`.", file=name)
    if version.startswith("1"):
        raise input_error(
            f"Swagger {one_line(version[:20])} is too old to be read.", "Convert it to OpenAPI 3.", file=name
        )
    if not re.match(r"[23](\.|$)", version):
        raise input_error(f"The version {version[:20]!r} is not known.", "Give Swagger 2.0 or OpenAPI 3.", file=name)


def _credentials(documents: SpecDocuments) -> frozenset[tuple[Place, str]]:
    root = documents.root
    schemes = root.get("securityDefinitions") or mapping(root.get("components")).get("securitySchemes")
    found: set[tuple[Place, str]] = set()
    for written in mapping(schemes).values():
        try:
            scheme = documents.follow(written)
        except NotUnderstood:
            continue
        place, name = text(scheme.get("in")).lower(), text(scheme.get("name")).lower()
        if text(scheme.get("type")).lower() != "apikey":
            found.add(("header", "authorization"))
        elif place in _KEY_PLACES and name:
            found.add((_KEY_PLACES[place], name))
    return frozenset(found)
