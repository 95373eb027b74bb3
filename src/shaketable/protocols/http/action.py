"""An HTTP request as a campaign describes it, with its placeholders still open."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any
from urllib.parse import parse_qsl

from shaketable.core.description.actions import Action, Outcome
from shaketable.core.description.auth import Auth, RequestAddress, RequestCredentials, TokenEndpoint
from shaketable.core.description.client_programs import endpoint_of_url
from shaketable.core.description.parameters import ABSENT, EdgeCase
from shaketable.core.history.learned_secrets import learn_secret_fields
from shaketable.core.templates import MissingValue, Placeholder, Template, Values
from shaketable.protocols.addresses import is_loopback
from shaketable.protocols.http.requests import RequestSpec, curl_line, url_text

_SAFE_METHODS = ("GET", "HEAD", "OPTIONS")
FORM = "application/x-www-form-urlencoded"
_PAST_THE_HOST = re.compile(r"//[^/?#]*[/?#]").search
_SHORTEST_PASSWORD = 4


@dataclass(frozen=True)
class Http(RequestSpec, Action):
    """The action of sending one HTTP request."""

    protocol = "http"
    has_status = True
    has_headers = True
    supports_host = True
    takes_logged_requests = True
    needs_allow_invalid = False

    @property
    def is_safe_to_repeat(self) -> bool:
        return self.method in _SAFE_METHODS

    @property
    def is_read(self) -> bool:
        return self.method == "GET"

    @property
    def is_host_bound(self) -> bool:
        return is_loopback(self.url) or self.unix_socket is not None

    @property
    def uses_loopback(self) -> bool:
        return self.is_host_bound

    def can_refuse(self, outcomes: Mapping[int, Outcome]) -> bool:
        return True

    def usable_edge_cases(self, parameter: str, candidates: list[EdgeCase], *, allow_invalid: bool) -> list[EdgeCase]:
        places = set(self._places_of(parameter))
        if not places or not candidates:
            return []
        if places != {"json"}:
            candidates = [each for each in candidates if not each.typed]
        if "path" in places:  # With one of these values, the request would be for another resource.
            candidates = [each for each in candidates if each.value not in ("", ".", "..")]
        if places <= {"json", "query", "header"}:
            return [*candidates, EdgeCase("absent", ABSENT)]
        return candidates

    def endpoint(self, values: Values) -> tuple[str, int] | None:
        return None if self.unix_socket else endpoint_of_url(self.url.text(values))

    def remote_program(self) -> str:
        return "curl"

    def curl_line(self, values: Values) -> str | None:
        try:
            return curl_line(self, values)
        except (MissingValue, ValueError):  # It uses a capture that only the answer knows, or it cannot be sent.
            return None

    @property
    def url_template(self) -> Template:
        return self.url

    @property
    def auth(self) -> Auth | None:
        return self.own_auth

    @property
    def deletes(self) -> bool:
        return self.method == "DELETE"

    def request_address(self, values: Values, path: str = "") -> RequestAddress:
        parts = self.url.parts
        unknown = (at for at, part in enumerate(parts) if isinstance(part, Placeholder) and part.name not in values)
        known = next(unknown, len(parts))
        url = Template(parts[:known]).text(values, url_text)
        if known < len(parts) and not _PAST_THE_HOST(url):
            url = ""
        elif path:
            url = url.rstrip("/") + path
        return RequestAddress(url, _text(self.unix_socket, values) or "", _text(self.server_name, values))

    def with_credentials(self, credentials: RequestCredentials) -> "Http":
        if re.match(r"[^/]*//[^/?#]*@", str(self.url)):  # The URL's own user wins, as a header of its own does.
            headers = {name: value for name, value in credentials.headers.items() if name != "Authorization"}
            credentials = replace(credentials, headers=headers)
        return replace(self, credentials=credentials)

    def token_request(self, endpoint: TokenEndpoint, form: str) -> "Http":
        headers = {"Content-Type": Template.literal(FORM)}
        return Http(endpoint.url, "POST", headers, Template.literal(form), verify=endpoint.verify)

    def learn_secrets(self) -> None:
        fields = dict(parse_qsl(f"{str(self.url).partition('?')[2]}&{self.body or ''}"))
        written = {name: str(value) for name, value in self.headers.items()} | fields
        literal = {name: value for name, value in written.items() if "{{" not in value}
        learn_secret_fields([self.json, literal], _SHORTEST_PASSWORD)

    def __str__(self) -> str:
        return f"{self.method} {self.url}"

    def _places_of(self, parameter: str) -> Iterator[str]:
        """Where the request uses a parameter: in its "path", "query" or a "header", as a "json" value, or in "text"."""
        in_query = False
        for part in self.url.parts:
            if isinstance(part, str):
                in_query |= "?" in part
            elif part.name == parameter:
                yield "query" if in_query else "path"
        yield from ("header" for template in self.headers.values() if _holds(template, parameter))
        if self.body and _holds(self.body, parameter):
            yield "text"
        yield from _places_in_json(self.json, parameter)


def _text(template: Template | None, values: Values) -> str | None:
    """The template's text, or the template as it was written if a value is not known yet."""
    try:
        return template.text(values) if template else None
    except MissingValue:
        return str(template)


def _holds(template: Template, name: str) -> bool:
    return any(each.name == name for each in template.placeholders)


def _places_in_json(tree: Any, name: str) -> Iterator[str]:
    if isinstance(tree, Template) and _holds(tree, name):
        yield "json" if len(tree.parts) == 1 else "text"
    elif isinstance(tree, dict):
        yield from ("text" for key in tree if isinstance(key, Template) and _holds(key, name))
        yield from _places_in_json(list(tree.values()), name)
    elif isinstance(tree, list):
        for item in tree:
            yield from _places_in_json(item, name)
