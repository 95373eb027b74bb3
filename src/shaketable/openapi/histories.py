"""Tells the history of tests from a spec from that of any other robustness test or walk."""

from itertools import islice

from shaketable.core.history.folder import History
from shaketable.openapi.events import ApiStarted

_START_WITHIN_EVENTS = 10


def start_of(history: History) -> ApiStarted | None:
    return next((event for event in islice(history, _START_WITHIN_EVENTS) if isinstance(event, ApiStarted)), None)
