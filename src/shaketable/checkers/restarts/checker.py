"""The restart checker, as the registry knows it."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

from shaketable.checkers.base import BuiltInChecker, Mark

if TYPE_CHECKING:
    from markupsafe import Markup

    from shaketable.checkers.analysis import Analysis


class RestartChecker(BuiltInChecker):
    """Counts what happened to each container and pod. It has no key, and does not change the verdict."""

    def event_types(self) -> Any:
        from shaketable.engine.replicas.events import ReplicaChanged

        return ReplicaChanged

    def judge(self, analysis: Analysis) -> Mapping[str, Any]:
        from shaketable.checkers.restarts.report import summarise_replicas

        return {"replicas": summarise_replicas(analysis)}

    def marks(self, analysis: Analysis, scenario: str) -> Iterable[Mark]:
        from shaketable.checkers.restarts.report import replica_marks

        return replica_marks(analysis, scenario)

    def text_lines(self, analysis: Analysis) -> list[str]:
        from shaketable.checkers.restarts.report import replica_lines

        return replica_lines(analysis)

    def html(self, analysis: Analysis) -> Markup | None:
        from shaketable.checkers.restarts.report import replica_section

        return replica_section(analysis)
