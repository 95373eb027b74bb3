"""How to reach a spec's service, in a form that holds no secret and that a lease or a history can keep."""

import os
import re
from dataclasses import replace
from pathlib import Path
from typing import Any, cast

import msgspec

from shaketable.config.calls import CallReader
from shaketable.config.logins import read_login
from shaketable.config.merging import UnwrittenDocument
from shaketable.config.names import Names
from shaketable.config.validation import validate_as
from shaketable.core.description.auth import Auth
from shaketable.core.errors import InputError
from shaketable.core.history.secrets import with_placeholders
from shaketable.core.templates import Template, Values, fill
from shaketable.openapi.credentials import header_variable
from shaketable.openapi.options import ApiOptions, ApiUserOptions
from shaketable.openapi.schema import ApiUserSection
from shaketable.openapi.steps import User
from shaketable.openapi.sweep import VARIABLE, Access
from shaketable.protocols.http.user import HttpUser


def _kept(values: Values, user: ApiUserOptions) -> dict[str, Any]:
    """The run's values, but with each secret and each capture standing for itself."""
    names = [*(name for name in values if name.startswith("env.")), "session", *user.login.names]
    return {**values, **{name: f"{{{{{name}}}}}" for name in names}}


def access_of(options: ApiOptions, values: Values) -> Access:
    users = {}
    for name, user in options.users.items():
        users[str(name)] = fill({"headers": dict(user.headers), **user.login_keys}, _kept(values, user))
    tls = options.tls
    return Access(
        url=with_placeholders(options.base_url(values)),
        users=users,
        directory=str(options.directory),
        verify=tls.verify if isinstance(tls.verify, bool) else str(tls.verify),
        cert=str(tls.cert) if tls.cert else None,
        key=str(tls.key) if tls.key else None,
    )


def script_headers(name: User, user: ApiUserOptions, values: Values) -> dict[str, str]:
    """The headers for a script, which cannot log in. It takes from a variable each header that a login makes."""
    templates: dict[str, Template | None] = {}
    if user.login.auth:
        templates |= _auth_header(user.login.auth, values)
    templates |= user.headers
    if user.login.steps and not user.login.auth and not any(map(_has_capture, user.headers.values())):
        templates["Cookie"] = None
    headers = {}
    for header, template in templates.items():
        if template is None or _has_capture(template):
            headers[header] = f"{{{{env.{header_variable(name, header)}}}}}"
        else:
            headers[header] = template.text(_kept(values, user))
    return headers


def _has_capture(template: Template) -> bool:
    return any(each.source == "call" for each in template.placeholders)


def _auth_header(auth: Auth, values: Values) -> dict[str, Template | None]:
    secret = auth.secret if any(auth.secret.placeholders) else None
    if auth.scheme in ("none", "query"):
        return {}
    if auth.scheme == "header":
        return {auth.name.text(values).title(): secret}
    if auth.scheme == "bearer" and secret:
        return {"Authorization": Template(("Bearer ", *secret.parts))}
    return {"Cookie" if auth.scheme == "cookie" else "Authorization": None}


def open_users(access: Access) -> dict[User, HttpUser]:
    """The users, outside any run. Raises InputError if a variable is missing."""
    values = {}
    for name in VARIABLE.findall(str(msgspec.to_builtins(access))):
        if name not in os.environ:
            raise InputError(f"{name} is not set. Export it with the value that it had in the run.")
        values[f"env.{name}"] = os.environ[name]
    url = re.sub(VARIABLE, lambda found: os.environ[found[1]], access.url)
    verify = access.verify if isinstance(access.verify, bool) else Path(access.verify)
    cert, key = (Path(each) if each else None for each in (access.cert, access.key))
    users = {}
    for user, keys in access.users.items():
        # The campaign's folder may be gone, and only a login that names a file needs it.
        document = UnwrittenDocument(Path(access.directory if Path(access.directory).is_dir() else "/", "lease"), keys)
        section, names = validate_as(ApiUserSection, document, {}), Names(document, {})
        login = read_login(CallReader(document, names), section.auth, section.session)
        login = replace(login, origins=(Template.literal(url),))
        headers = {name: names.template(value, (), login.names) for name, value in section.headers.items()}
        users[cast("User", user)] = HttpUser(
            url, headers, verify=verify, cert=cert, key=key, login=login, values=values
        )
    return users
