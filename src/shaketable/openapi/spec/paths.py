"""Makes a spec's paths fit to be put after a base URL, so that none can lead to another host."""

import re
from collections.abc import Mapping
from typing import Any
from urllib.parse import parse_qsl, quote, unquote, urljoin, urlsplit

from shaketable.openapi.spec.api import ApiParameter
from shaketable.openapi.spec.detection import is_url
from shaketable.openapi.spec.loose import NotUnderstood, listed, mapping, text

_PLACEHOLDER = re.compile(r"\{([^{}]+)\}")
# A host with a scheme, a variable that stands for both, or a host that was written without its scheme.
_HOST = re.compile(
    r"^(?:[^/]*//[^/]*|\{[^/]*\}|localhost|[^/]*:[0-9]+|[0-9.]{7,}|[^/]+\.[A-Za-z0-9]*[A-Za-z][^/]*)(?=/|$)"
)


def server_path(holder: Mapping[str, Any], spec_address: str) -> str | None:
    """The path of the first server of a spec, a path or an operation. It is None if that names no server."""
    servers = listed(holder.get("servers"))
    if servers:
        server = mapping(servers[0])
        url = _with_defaults(text(server.get("url", servers[0])), mapping(server.get("variables")))
    elif "basePath" in holder:
        url = text(holder["basePath"])
    else:
        return None
    url = re.split("[?#]", url.strip())[0]
    path = _HOST.sub("", url)
    if servers and path and path == url:
        path = urljoin(urlsplit(spec_address).path if is_url(spec_address) else "/", _escaped(path, "{}"))
    if "{" in path:
        raise NotUnderstood(f"The server's path {path} has a variable with no default. Give it one in the spec.")
    segments = [each for each in path.split("/") if unquote(each) not in ("", ".", "..")]
    return "".join(f"/{_escaped(each)}" for each in segments)


def _with_defaults(url: str, variables: Mapping[str, Any]) -> str:
    def default(found: re.Match[str]) -> str:
        variable = mapping(variables.get(found[1]))
        values = [*listed(variable.get("default")), *listed(variable.get("enum"))]
        return text(values[0]) if values else found[0]

    return _PLACEHOLDER.sub(default, url)


def _escaped(literal: str, also_safe: str = "") -> str:
    return quote(literal, safe=f"/%:@!$&'()*+,;={also_safe}")


def path_and_parameters(written: str, declared: list[ApiParameter]) -> tuple[str, tuple[ApiParameter, ...]]:
    """A path whose placeholders are exactly its path parameters, and all of the operation's parameters."""
    # Some specs add a fragment or a query to tell two operations on one path apart.
    path, _, query = re.sub(r"\{[?&][^{}]*\}", "", written.strip()).partition("#")[0].partition("?")
    known = {each.name: each for each in declared if each.place == "path"}
    path = re.sub(r"(?<=/):(\w+)", lambda found: f"{{{found[1]}}}" if found[1] in known else found[0], path)
    pieces = _PLACEHOLDER.split("/" + path.lstrip("/"))
    literals = "x".join(pieces[::2])
    if re.search(r"[{}\x00-\x1f]", literals) or {".", ".."} & set(unquote(literals).split("/")):
        raise NotUnderstood("Its path has a stray brace, a control character, or a segment of dots.")
    names = [name if name in known else _bare_name(name) for name in pieces[1::2]]
    pieces[::2] = [_escaped(literal) for literal in pieces[::2]]
    pieces[1::2] = [f"{{{name}}}" for name in names]
    in_path = [known.get(name) or ApiParameter(name, "path", {"type": "string"}, True) for name in dict.fromkeys(names)]
    others = {(each.place, each.name): each for each in declared if each.place != "path"}
    for name, value in parse_qsl(query, keep_blank_values=True):
        if "{" not in value:
            others["query", name] = ApiParameter(name, "query", {"type": "string", "enum": [value]}, True)
        elif ("query", name) not in others:
            others["query", name] = ApiParameter(name, "query", {"type": "string"}, True)
    return "".join(pieces), (*in_path, *others.values())


def _bare_name(placeholder: str) -> str:
    """The name without a router's additions, as in {id:int}, {name=shelves/*} and {+path}."""
    return re.split("[:=]", placeholder)[0].strip("+* ") or placeholder
