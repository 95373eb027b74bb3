"""Reads an `auth:` section."""

import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from shaketable.config.action_source import ActionSource, sample_text
from shaketable.config.schema_auth import ApiKeySection, AuthSection, OAuth2Section
from shaketable.core.description.auth import Auth, AuthScheme, RequestAddress, TokenEndpoint
from shaketable.core.errors import input_error
from shaketable.core.templates import Template

_IS_TOKEN = re.compile(r"[!#$%&'*+.^_`|~0-9A-Za-z-]+").fullmatch
# Makes the template of a text, given the keys that lead to it.
_Parse = Callable[..., Template]


def read_auth(section: AuthSection, source: ActionSource) -> Auth:
    """Credentials may use the session's captures, but no parameter. Raises InputError."""

    def parse(text: str, *keys: str) -> Template:
        if keys[0] == "oauth2":
            return source.run_template(text, *keys)
        return source.names.template(text, (*source.where, *keys), source.session_names)

    key = section.api_key
    if key and key.query is None and not _IS_TOKEN(_place_of(key)[1]):
        raise source.error(f"'{_place_of(key)[1]}' is not a valid name.", "Use letters, digits and -.", "api_key")
    auth = _auth(section, parse, lambda text: source.path(text, "oauth2", "verify").absolute())
    if endpoint := auth.token_endpoint:
        require_http_address(endpoint.url, source, "oauth2", "token_url")
        if isinstance(endpoint.verify, Path) and not endpoint.verify.is_file():
            raise source.error(f"There is no file {endpoint.verify}.", "Give a PEM file, or false.", "oauth2", "verify")
    return auth


def literal_auth(keys: Mapping[str, Any]) -> Auth:
    """Read the keys of `auth:` from Python, where no text has placeholders. Raises InputError."""
    try:
        section = AuthSection.model_validate(dict(keys))
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, ("auth", *first["loc"])))
        raise input_error(f"{place} is not valid: {first['msg'].removeprefix('Value error, ')}") from None
    return _auth(section, lambda text, *_: Template.literal(text), Path)


def require_http_address(url: Template, source: ActionSource, *keys: str | int) -> None:
    starts_with_variable = str(url).startswith("{{env.")
    if not starts_with_variable and RequestAddress(sample_text(url)).origin is None:
        raise source.error(f"'{url}' is not an HTTP address.", "Write one such as https://shop.example.", *keys)


def _auth(section: AuthSection, parse: _Parse, path_of: Callable[[str], Path]) -> Auth:
    if basic := section.basic:
        return Auth.basic(parse(basic.user, "basic", "user"), parse(basic.password, "basic", "password"))
    if section.api_key:
        scheme, name = _place_of(section.api_key)
        return Auth(scheme, Template.literal(name), parse(section.api_key.value, "api_key", "value"))
    if section.oauth2:
        return _oauth2(section.oauth2, parse, path_of)
    return Auth.bearer(parse(section.bearer, "bearer"))


def _place_of(key: ApiKeySection) -> tuple[AuthScheme, str]:
    if key.header is not None:
        return "header", key.header
    if key.query is not None:
        return "query", key.query
    return "cookie", key.cookie or ""


def _oauth2(section: OAuth2Section, parse: _Parse, path_of: Callable[[str], Path]) -> Auth:
    def template(key: str) -> Template:
        return parse(getattr(section, key), "oauth2", key)

    verify = {"true": True, "false": False}.get(section.verify.lower())
    endpoint = TokenEndpoint(
        template("token_url"),
        template("scope") if section.scope else None,
        template("audience") if section.audience else None,
        section.credentials_in,
        path_of(section.verify) if verify is None else verify,
        section.renew_every,
    )
    return Auth("oauth2", template("client_id"), template("client_secret"), endpoint)
