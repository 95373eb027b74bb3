"""Moves credentials that the user wrote out into environment variables, which is where a run expects its secrets.

From there they are masked like any other secret, and the watchdog inherits them. What is stored has `{{env.NAME}}`.
"""

import re
from urllib.parse import unquote

from shaketable.core.history.exported_secrets import export_secret
from shaketable.openapi.steps import User

# Any other header may hold a credential, whatever it is called.
_PLAIN_HEADER = re.compile(
    r"accept(-.+)?|content-.+|user-agent|host|origin|referer|cache-control|pragma|prefer|x-requested-with"
    r"|x-forwarded-.+|(.+-)?version",
    re.IGNORECASE,
)
_PASSWORD = re.compile(r"(?P<before>^\w+://[^/?#:]*:)(?P<secret>[^/?#]+)(?=@)")
_SECRET_FIELD = re.compile(
    r"(?P<before>[?&](?P<name>[\w-]*(?:token|key|secret|password|sig)[\w-]*)=)(?P<secret>[^&#]+)", re.IGNORECASE
)


def is_plain(header: str) -> bool:
    return _PLAIN_HEADER.fullmatch(header) is not None


def _variable(name: str) -> str:
    return "SHAKETABLE_" + re.sub(r"[^A-Z0-9]", "_", name.upper())


def header_variable(user: User, header: str) -> str:
    return _variable(f"second_header_{header}" if user == "second" else f"header_{header}")


def exported(name: str, secret: str) -> str:
    """Put a secret in a variable with this name after SHAKETABLE_, and return the placeholder that stands for it."""
    return export_secret(_variable(name), secret)


def hidden_header(user: User, name: str, value: str) -> str:
    """A header's value, or a placeholder if it is a secret that is written out."""
    if is_plain(name) or "{{" in value:
        return value
    return export_secret(header_variable(user, name), value)


def hidden_url(key: str, url: str) -> str:
    """A URL with placeholders for its password, and for the fields of its query that are named like secrets."""

    def hide(found: re.Match[str]) -> str:
        if "{{" in found["secret"]:
            return found[0]
        return found["before"] + exported(
            f"{key}_{found.groupdict().get('name', 'password')}", unquote(found["secret"])
        )

    return _SECRET_FIELD.sub(hide, _PASSWORD.sub(hide, url))
