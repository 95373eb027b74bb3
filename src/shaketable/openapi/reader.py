"""Reads a campaign's `openapi:` section, and the spec that it names. Only the spec's own fetch is sent."""

import base64
import os
import re
from pathlib import Path
from urllib.parse import unquote, urlsplit

from shaketable.config.action_source import ActionSource
from shaketable.config.calls import CallReader
from shaketable.config.schema import CampaignSection
from shaketable.core.description.auth import RequestAddress, RequestCredentials
from shaketable.core.errors import InputError
from shaketable.core.templates import MissingValue, Template, fill
from shaketable.engine.calls.credentials import credentials_of
from shaketable.openapi.credentials import hidden_url
from shaketable.openapi.options import KEY, ApiOptions, ApiUserOptions
from shaketable.openapi.resources.graph import ResourceGraph
from shaketable.openapi.resources.inference import infer_resources
from shaketable.openapi.resources.overrides import OverrideError
from shaketable.openapi.resources.scope import matching
from shaketable.openapi.schema import OpenApiSection
from shaketable.openapi.spec.api import ApiSpec
from shaketable.openapi.spec.detection import is_url
from shaketable.openapi.spec.reading import read_api
from shaketable.openapi.users import read_users, sample
from shaketable.protocols.http.client import tls_context
from shaketable.protocols.http.options import HttpSection, read_http
from shaketable.protocols.http.urls import encode_environment
from shaketable.protocols.http.wire import Tls

_ORIGIN = re.compile(r"\w+://[^/?#]*")


def read_openapi(section: OpenApiSection, top: CampaignSection, calls: CallReader) -> ApiOptions:
    source = ActionSource(calls.document, calls.names, (KEY,))
    spec = _location(section.spec, "spec", source)
    url = _service_url(section, spec, source)
    users = read_users(section, top, calls, _basic_header(sample(url)) if url else None)
    tls, log = _tls(section, url, source), _log(section, source)
    api = _api(spec, url, _spec_headers(users["first"], url, top), tls, source)
    graph = _graph(api, section, source)
    return ApiOptions(api, graph, url, users, tls, log, section.timeout, source.directory)


def _is_known_now(template: Template) -> bool:
    return all(each.source == "env" for each in template.placeholders)


def _location(text: str, key: str, source: ActionSource) -> Template:
    template = source.run_template(text.strip(), key)
    if not is_url(sample(template)):
        return template
    return encode_environment(source.run_template(hidden_url(key, str(template)), key))


def _service_url(section: OpenApiSection, spec: Template, source: ActionSource) -> Template | None:
    if section.url is None:
        if not is_url(sample(spec)):
            return None
        # The origin keeps its placeholders, unless a variable holds the whole URL.
        origin = _ORIGIN.match(str(spec)) or _ORIGIN.match(sample(spec))
        assert origin
        return _checked(_location(origin[0], "spec", source), "spec", source)
    return _checked(_location(section.url, "url", source), "url", source)


def _checked(url: Template, key: str, source: ActionSource) -> Template:
    text = sample(url)
    try:
        parts = urlsplit(text)
        is_valid = is_url(text) and bool(parts.hostname) and parts.port != 0
    except ValueError:
        is_valid = False
    if not is_valid or re.search(r"[\x00-\x20\x7f]", text):
        raise source.error(f"'{url}' is not an HTTP address.", "Write one such as http://127.0.0.1:8080.", key)
    if "?" in text or "#" in text:
        raise source.error("The service's address cannot have a query or a fragment.", "Remove it.", key)
    return url


def _basic_header(url: str) -> str | None:
    """The Authorization header that the name and password in a URL stand for, if it has any."""
    parts = urlsplit(url)
    if parts.username is None:
        return None
    pair = f"{unquote(parts.username)}:{unquote(parts.password or '')}"
    return f"Basic {base64.b64encode(pair.encode(errors='surrogateescape')).decode()}"


def _spec_headers(user: ApiUserOptions, url: Template | None, top: CampaignSection) -> dict[str, str]:
    """The user's headers for the service's origin, as far as they need neither a login nor a value of the run."""
    headers = {name: sample(value) for name, value in user.headers.items() if _is_known_now(value)}
    auth, origins = user.login.auth, user.login.origins
    if url is None or auth is None or auth.token_endpoint or not all(map(_is_known_now, (auth.name, auth.secret))):
        return headers
    if origins:
        allowed = [RequestAddress(sample(each)).origin for each in origins if _is_known_now(each)]
        is_meant = RequestAddress(sample(url)).origin in allowed
    else:
        is_meant = not (user.is_campaigns and top.operations)  # It may be for where those operations go.
    if not is_meant:
        return headers
    variables = {f"env.{variable}": text for variable, text in os.environ.items()}
    return RequestCredentials(credentials_of(auth, variables, None)[0]).under(headers)


def _api(spec: Template, url: Template | None, headers: dict[str, str], tls: Tls, source: ActionSource) -> ApiSpec:
    if not _is_known_now(spec):
        cause = "The spec is read before the run starts, so its place cannot depend on the run."
        raise source.error(cause, "Save it to a file, and give that.", "spec")
    location = sample(spec)
    if not is_url(location):
        path = source.document.directory_of((KEY, "spec")) / location
        if not path.is_file():
            raise source.error(f"There is no file {path}.", "Give the path or the URL of a spec.", "spec")
    if url is None or not _is_known_now(url):
        return read_api(location if is_url(location) else path)
    context = None if tls == Tls(verify=True) else tls_context(tls)
    return read_api(location if is_url(location) else path, headers=headers, also_from=sample(url), tls=context)


def _graph(api: ApiSpec, section: OpenApiSection, source: ActionSource) -> ResourceGraph:
    for key, globs in (("include", section.include), ("exclude", section.exclude)):
        try:
            matching(api, globs, key)
        except InputError as error:
            raise source.error(str(error), "", key) from None
    values = {name: _value(name, value, source) for name, value in section.values.items()}
    try:
        return infer_resources(
            api, include=section.include, exclude=section.exclude, overrides=section.resources, values=values
        )
    except OverrideError as error:
        raise source.error(error.cause, error.remedy, "resources", *error.keys) from None


def _value(name: str, value: object, source: ActionSource) -> object:
    variables = {f"env.{variable}": text for variable, text in os.environ.items()}
    try:
        return fill(source.tree(value, "values", name), variables)
    except MissingValue:
        cause = "A value is needed before the run starts, so it cannot depend on the run."
        raise source.error(cause, "Use a setting, a variable or plain text.", "values", name) from None


def _tls(section: OpenApiSection, url: Template | None, source: ActionSource) -> Tls:
    scheme = urlsplit(sample(url)).scheme if url else "https"
    files = {key: getattr(section, key) for key in ("verify", "cert", "key") if key in section.model_fields_set}
    if "key" in files and "cert" not in files:
        raise source.error("'key' goes only with 'cert'.", "Remove it.", "key")
    http = read_http(HttpSection.model_validate({"url": f"{scheme}://localhost", **files}), source)
    return Tls(http.verify, http.cert, http.key)


def _log(section: OpenApiSection, source: ActionSource) -> Template | None:
    if section.log is None:
        return None
    log = source.run_template(section.log, "log")
    first = log.parts[0] if log.parts else ""
    if isinstance(first, str) and not Path(first).is_absolute():
        return Template((f"{source.document.directory_of((KEY, 'log')).absolute()}/", *log.parts))
    return log
