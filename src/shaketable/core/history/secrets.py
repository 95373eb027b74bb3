"""Decides which values are secret, and masks them in text."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import unquote

from shaketable.core.history.learned_secrets import learned
from shaketable.core.history.secret_forms import Piece, Span, Spelling, pieces, spellings

if TYPE_CHECKING:
    from shaketable.core.description.campaign import Campaign

_LOOKS_SECRET = re.compile(r"PASSW|SECRET|TOKEN|CREDENTIAL|(_|API)KEY$|_PASS$|_PWD?$|AUTH$", re.IGNORECASE)
_ALSO_SECRET = re.compile(r"PASSPHRASE|AUTHORI[SZ]ATION|BEARER|COOKIE|_JWT|_AUTH_|_SIG(NATURE)?$", re.IGNORECASE)
_URL_PASSWORD = re.compile(r"(://[^/\s:@]{0,100}:)([^/\s@]{1,200})@")
_AUTHORIZATION = re.compile(r"(?:Bearer|Basic|Token) (\S+)", re.IGNORECASE)
# An ordinary secret could just as well be a part of our own messages: a few characters, a number, or a word.
_ORDINARY = re.compile(r".{1,5}|[0-9.]{1,11}|[A-Za-z][a-z]{1,11}|[A-Z]{1,12}", re.DOTALL)
_SHORTEST, _SHORTEST_GUESSED, _SHORTEST_INSIDE_WORDS = 4, 6, 8
_SHORT_TEXT = 100
MASK = "***"


def looks_secret(name: str) -> bool:
    """Whether the name of a setting or a parameter, such as `key` or `db-pass`, says that its value is a secret."""
    words = re.sub(r"^|[.-]|(?<=[a-z])(?=[A-Z])", "_", name)
    return _LOOKS_SECRET.search(words) is not None or _ALSO_SECRET.search(words) is not None


def secret_variables(environment: Mapping[str, str], named: Iterable[str]) -> dict[str, str]:
    """The named variables, and any other whose name says that it is a secret."""
    found = {
        name: value
        for name, value in environment.items()
        if _LOOKS_SECRET.search(name) and len(value) >= _SHORTEST_GUESSED
    }
    for name in named:
        value = environment.get(name, "")
        if _LOOKS_SECRET.search(name):
            is_secret = len(value) >= _SHORTEST or (len(value) == _SHORTEST - 1 and not value.isdigit())
        else:  # A folder such as $HOME is a part of the paths that we tell the user to open.
            is_secret = len(value) >= _SHORTEST and not _is_folder(value)
        if is_secret:
            found[name] = value
    return found


def _is_folder(value: str) -> bool:
    try:
        return value.startswith("/") and Path(value).is_dir()
    except OSError:
        return False


def secret_values(environment: Mapping[str, str], named: Iterable[str]) -> list[str]:
    """The values of `secret_variables`."""
    return list(secret_variables(environment, named).values())


def secrets_of(campaign: "Campaign") -> dict[str, str]:
    """The secrets that a campaign may use, by the name of their environment variable.

    A value that is also the name of a part of the campaign is left out, because every report shows those names.
    """
    routes = [machine.route for machine in campaign.hosts.values()]
    passwords = [name for route in routes for name in (route.password, route.sudo_password) if name]
    names = {*campaign.system.operations, *campaign.services, *campaign.hosts}
    for scenario in campaign.scenarios:
        names.update([scenario.name, *(fault.name for fault in scenario.faults)])
    variables = secret_variables(os.environ, [*campaign.secrets, *passwords])

    def is_public(value: str) -> bool:
        is_in_operation = not _ORDINARY.fullmatch(value) and any(value in name for name in campaign.system.operations)
        return is_in_operation or value in names

    return {name: value for name, value in variables.items() if not is_public(value)}


class Redactor:
    """Masks secrets, and the passwords in URLs, in each of the forms in secret_forms.py.

    It also masks the secrets that the process learns, whether before or after it was made.
    """

    def __init__(self, secrets: Iterable[str]) -> None:
        everywhere: list[Spelling | Piece] = []
        in_free_text: list[Spelling | Piece] = []
        for secret in {part for whole in secrets for part in _parts(whole) if part}:
            is_ordinary = _ORDINARY.fullmatch(secret) is not None
            forms = list(spellings(secret, as_word=is_ordinary and len(secret) < _SHORTEST_INSIDE_WORDS))
            in_free_text += forms if is_ordinary else [*forms, *pieces(secret)]
            everywhere += [] if is_ordinary else forms
        self._everywhere, self._in_free_text = everywhere, in_free_text
        anchors = {re.escape(form.anchor) for form in in_free_text}
        self._any_anchor = re.compile("|".join([*anchors, "://"]))

    def __call__(self, text: str) -> str:
        """Mask free text, such as a reply, a log or an error message."""
        if learned.by_key and (found := learned.perhaps_in(text)):
            return _masked(text, [*self._in_free_text, *(form for each in found for form in _of(each)._in_free_text)])
        # Each argument of each call comes here. On a short text, one search is quicker than a test for each form.
        if len(text) < _SHORT_TEXT and not self._any_anchor.search(text):
            return text
        return _masked(text, self._in_free_text)

    def keeping_words(self, text: str) -> str:
        """Mask a name, a key or a whole report. Secrets as ordinary as `true` or `8080` are left, as they match too
        much.
        """
        found = learned.perhaps_in(text) if learned.by_key else []
        return _masked(text, [*self._everywhere, *(form for each in found for form in _of(each)._everywhere)])


@lru_cache(maxsize=256)
def _of(secret: str) -> Redactor:
    return Redactor([secret])


def _parts(secret: str) -> Iterator[str]:
    """The secret, and the parts of it that a program may print alone."""
    yield secret.strip()
    yield from (line.strip() for line in secret.splitlines() if len(line.strip()) >= _SHORTEST_INSIDE_WORDS)
    if (url := _URL_PASSWORD.search(secret)) and len(url[2]) >= _SHORTEST_GUESSED:
        yield unquote(url[2])
    if (header := _AUTHORIZATION.fullmatch(secret)) and len(header[1]) >= _SHORTEST_GUESSED:
        yield header[1]


def _masked(text: str, forms: Sequence[Spelling | Piece]) -> str:
    spans: list[Span] = []
    for form in forms:
        if form.anchor in text:
            spans += form.find(text)
    if spans:
        kept, position = [], 0
        for start, end in sorted(spans):  # Secrets that overlap share one mask.
            if start >= position:
                kept += [text[position:start], MASK]
            position = max(position, end)
        text = "".join(kept) + text[position:]
    return _URL_PASSWORD.sub(rf"\1{MASK}@", text) if "://" in text else text


# The terminal is shared by all that the process does, so it learns of secrets as the files that name them are read.
_known: dict[str, str] | None = None


def remember_secrets(variables: Mapping[str, str]) -> None:
    """Make these the secrets that `known_secrets` returns."""
    global _known
    _known = dict(variables)


def remember_variables(names: Iterable[str]) -> None:
    """Add the variables that a lease names, since `heal` reads no campaign."""
    remember_secrets(known_secrets() | secret_variables(os.environ, names))


def known_secrets() -> dict[str, str]:
    """The secrets of the campaign that was read last. Before that, the variables whose names look secret."""
    return secret_variables(os.environ, ()) if _known is None else _known


def known_redactor() -> Redactor:
    """A Redactor for `known_secrets`."""
    return _redactor(frozenset(known_secrets().values()))


_redactor = lru_cache(maxsize=1)(Redactor)


def with_placeholders(setting: str) -> str:
    """A setting with {{env.NAME}} in place of each secret, so that it can be stored and still be replayed."""
    for name, secret in sorted(known_secrets().items(), key=lambda item: -len(item[1])):
        if setting == secret or not _ORDINARY.fullmatch(secret):
            setting = setting.replace(secret, f"{{{{env.{name}}}}}")
    return setting
