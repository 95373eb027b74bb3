"""What a model function uses to state its preconditions and to keep ids."""

from typing import Any


class MustRefuse(Exception):
    """The model says that the system must refuse this call."""


class DoNotTry(Exception):
    """The model says that this call is not to be made."""


def require(condition: object) -> None:
    """In a model: unless the condition holds, the system must refuse the call."""
    if not condition:
        raise MustRefuse


def assume(condition: object) -> None:
    """In a model: unless the condition holds, do not make the call."""
    if not condition:
        raise DoNotTry


class Ref:
    """A hashable stand-in for an operation's reply, for a model to keep in its state."""

    __slots__ = ("value",)
    value: Any
