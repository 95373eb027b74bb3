"""Keeps secrets that the user wrote out in environment variables, for as long as their run lasts."""

import os

from shaketable.core.errors import input_error
from shaketable.core.history.secrets import remember_variables

# For each variable that was set here, the value that it had before.
_replaced: dict[str, str | None] = {}


def export_secret(variable: str, secret: str) -> str:
    """Put a secret in a variable, and return the placeholder that stands for it. Raises InputError."""
    _replaced.setdefault(variable, os.environ.get(variable))
    try:
        os.environ[variable] = secret
    except ValueError:
        cause = f"The secret for {variable} has a character that an environment variable cannot hold in this locale."
        raise input_error(cause, "Remove it, or use a UTF-8 locale.") from None
    remember_variables([variable])
    return f"{{{{env.{variable}}}}}"


def forget_exported() -> None:
    """Take the variables back, so that a later run in this process cannot send them to another service."""
    while _replaced:
        variable, before = _replaced.popitem()
        if before is None:
            os.environ.pop(variable, None)
        else:
            os.environ[variable] = before
