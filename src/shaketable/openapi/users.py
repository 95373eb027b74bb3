"""Reads the credentials of the users of a spec's service: their `headers`, `auth` and `session`."""

import os
import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from shaketable.config.action_source import ActionSource
from shaketable.config.calls import CallReader
from shaketable.config.logins import read_login
from shaketable.config.merging import folded, value_of
from shaketable.config.schema import CampaignSection
from shaketable.config.yaml_document import Where
from shaketable.core.description.captures import SECRET_NAME
from shaketable.core.description.logins import LoginSpec
from shaketable.core.templates import PLACEHOLDER, Template
from shaketable.openapi.credentials import exported, hidden_header, is_plain
from shaketable.openapi.options import KEY, ApiUserOptions
from shaketable.openapi.schema import ApiUserSection, OpenApiSection
from shaketable.openapi.steps import User

_IS_HEADER_NAME = re.compile(r"[!#$%&'*+.^_`|~0-9A-Za-z-]+").fullmatch
_HAS_CONTROL = re.compile(r"[\x00-\x08\x0a-\x1f\x7f]").search


def sample(template: Template) -> str:
    """The text as far as it is known now, with 1 for each value that only the run knows."""
    values = {each.name: "1" for each in template.placeholders}
    values |= {each.name: os.environ[each.name[4:]] for each in template.placeholders if each.source == "env"}
    return template.text(values)


def read_users(
    section: OpenApiSection, top: CampaignSection, calls: CallReader, basic: str | None
) -> dict[User, ApiUserOptions]:
    """`basic` is the Authorization header that the password in the service's URL stands for."""
    first = _user("first", section, top, calls)
    if basic and "Authorization" not in first.headers:
        header = calls.names.template(hidden_header("first", "Authorization", basic), (KEY,))
        first = replace(first, headers={**first.headers, "Authorization": header})
    shared = {name: value for name, value in first.headers.items() if is_plain(name)}
    users: dict[User, ApiUserOptions] = {"first": first}
    if section.second_user:
        second = _user("second", section.second_user, top, calls)
        users["second"] = second = replace(second, headers={**shared, **second.headers})
        if _identity(first) == _identity(second):
            cause = "The second user has the same credentials as the first."
            raise calls.document.error((KEY, "second_user"), cause, "Give those of another user.")
    if shared != first.headers or not first.login.is_empty:
        users["anonymous"] = ApiUserOptions(shared)
    return users


def _identity(user: ApiUserOptions) -> tuple[object, ...]:
    return {name: sample(value) for name, value in user.headers.items()}, user.login


def _user(user: User, section: ApiUserSection, top: CampaignSection, calls: CallReader) -> ApiUserOptions:
    """A first user without a login of their own has the campaign's."""
    where: Where = (KEY,) if user == "first" else (KEY, "second_user")
    is_own = user != "first" or bool(section.auth or section.session)
    login_where = where if is_own else ()
    holder = section if is_own else top
    login = read_login(calls, holder.auth, holder.session, login_where)
    source = ActionSource(calls.document, calls.names, (*where, "headers"), dict.fromkeys(login.names))
    headers = {name.title(): _header(user, name, value, source) for name, value in section.headers.items()}
    return ApiUserOptions(headers, login, _login_keys(login, login_where, calls), is_campaigns=not is_own)


def _header(user: User, name: str, value: str, source: ActionSource) -> Template:
    if not _IS_HEADER_NAME(name):
        raise source.error("A header's name is not valid.", "Use letters, digits and -.", name)
    template = source.template(value, name)
    if _HAS_CONTROL(sample(template)):
        raise source.error(f"The header {name} holds a line break or another control character.", "Remove it.", name)
    if is_plain(name) or any(template.placeholders):
        return template
    # A setting that a credential is made of is a secret too, wherever else it shows.
    for found in PLACEHOLDER.finditer(value):
        if found[2] in source.names.settings:
            source.template(exported(f"setting_{found[2]}", source.template(found[0]).text({})))
    return source.template(hidden_header(user, name, template.text({})), name)


def _login_keys(login: LoginSpec, where: Where, calls: CallReader) -> dict[str, Any]:
    """`auth` and `session` as they were written, for a sweep to log in with. Their secrets become placeholders."""
    section = calls.document.data
    for step in where:
        section = value_of(section, str(step))

    def hidden(node: Any, path: tuple[str, ...]) -> Any:
        if isinstance(node, Mapping):
            return {key: hidden(item, (*path, folded(str(key)))) for key, item in node.items()}
        if isinstance(node, list):
            return [hidden(item, (*path, str(index))) for index, item in enumerate(node)]
        # In a step's JSON, a number must stay one.
        if (isinstance(node, str) or (isinstance(node, int) and "auth" in path)) and _is_secret(path):
            return calls.names.tree(exported("_".join(path), str(node)), where)
        return node

    prefix = ("second",) if "second_user" in where else ()
    keys = {key: value for key in ("auth", "session") if (value := value_of(section, key))}
    if "auth" in keys:
        keys["auth"] = {key: value for key, value in keys["auth"].items() if folded(key) != "origins"}
    return dict(hidden(calls.names.tree(keys, where, ["session", *login.names]), prefix))


def _is_secret(path: tuple[str, ...]) -> bool:
    if "capture" in path or "expect" in path or path[-1] in ("token_url", "credentials_in"):
        return False
    if path[-2:-1] == ("api_key",):
        return path[-1] == "value"
    if path[-2:-1] == ("headers",):
        return not is_plain(path[-1].replace("_", "-"))
    return path[-1] in ("bearer", "body") or SECRET_NAME.search(path[-1]) is not None
