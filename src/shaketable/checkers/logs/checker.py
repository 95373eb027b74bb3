"""The log watch, as the registry knows it."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from shaketable.checkers.base import BuiltInChecker

if TYPE_CHECKING:
    from shaketable.checkers.analysis import Analysis


class LogChecker(BuiltInChecker):
    """Brings the events that hold log lines, for the report's close-ups. It has no key, and judges nothing."""

    methods = ("run",)

    def event_types(self) -> Any:
        from shaketable.checkers.logs.events import LogEvent

        return LogEvent

    def judge(self, analysis: Analysis) -> Mapping[str, Any]:
        return {}
