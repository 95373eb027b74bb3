"""The keys of `session:` and `capture:`."""

from typing import Annotated, Any

from pydantic import BeforeValidator

from shaketable.config.fields import Duration, Section, Text, listed, written
from shaketable.config.schema_calls import CallSection


class MatchSection(Section):
    """A capture from a reply that is not JSON."""

    matches: Text
    """A regular expression. The value is its first group, or the whole match if it has no group."""


def _place_or_match(value: Any) -> Any:
    return MatchSection.model_validate(value) if isinstance(value, dict) else written(value)


Captures = dict[str, Annotated[MatchSection | str, BeforeValidator(_place_or_match)]]


class SessionStepSection(CallSection):
    """A call that opens a session."""

    capture: Captures = {}
    """Values that later calls use as {{NAME}}: reply, reply.FIELD, header.NAME, cookie.NAME or location.id."""
    renew_every: Duration | None = None
    """How often to take the session's steps again, if no reply says when the login expires."""


SessionSteps = Annotated[
    list[SessionStepSection],
    BeforeValidator(listed, json_schema_input_type=SessionStepSection | list[SessionStepSection]),
]
