"""The wider contract of the built-in checkers. It is not public.

Every command that reads a campaign or a history imports each `checker.py`. Those modules therefore import what they
need inside their methods, and so load NumPy or the engine only when they use it.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, ClassVar, Literal, NamedTuple

from shaketable.core.kinds.checker import Checker
from shaketable.core.registry import all_kinds

if TYPE_CHECKING:
    from markupsafe import Markup

    from shaketable.checkers.analysis import Analysis
    from shaketable.checkers.outages.summary import ScenarioSummary
    from shaketable.engine.runner import Runner
    from shaketable.engine.workload.observers import WorkloadObserver

# The methods whose histories a checker judges, unless it is a built-in one that names others.
CHECKED_METHODS = ("run", "stress")


# Each kind has a shape of its own on the timeline.
MarkKind = Literal["loss", "anomaly", "leader", "replica"]


class Mark(NamedTuple):
    """Something that a checker found in a cycle. Marks with one title share a row of the timeline."""

    title: str
    cycle: int
    start_s: float
    end_s: float
    kind: MarkKind = "anomaly"
    operation: str | None = None  # For a loss, the operation whose calls made the writes, if that is known.
    writes: int = 0  # For a loss, how many writes the mark stands for. It is 0 if marks are only a sample.


def leader_mark(host: str, cycle: int, time_s: float) -> Mark:
    """The mark of a change of leader. Each new leader gets a row, so that no two names overlap."""
    return Mark(f"{host} becomes the leader", cycle, time_s, time_s, "leader")


class BuiltInChecker(Checker):
    """A checker that may also act during the run, record its own events, and add to the summary and the reports.

    It implements `judge` in place of `check`.
    """

    options: ClassVar[Any] = None
    methods: ClassVar[tuple[str, ...]] = CHECKED_METHODS

    def start(self, runner: Runner, options: Any) -> WorkloadObserver | None:
        """Begin a run whose campaign has this checker's key.

        Record whatever `judge` will need from the options. Return an observer to take part in the workload.
        """
        return None

    def note_if_left_out(self, method: str) -> str | None:
        """The note for a run whose campaign has this checker's key, but whose method is not one of `methods`."""
        return None

    def judge(self, analysis: Analysis) -> Mapping[str, Any]:
        """Add to `analysis.diagnostics`, and return this checker's top-level keys of the summary.

        It is called for every history of its methods, so it must look in the history for whether it has any work.
        """
        raise NotImplementedError

    def describe(self, scenario: ScenarioSummary) -> Iterable[str]:
        """Its sentences about what happened in one scenario of a campaign."""
        return ()

    def marks(self, analysis: Analysis, scenario: str) -> Iterable[Mark]:
        """Its marks on the timeline of one scenario."""
        return ()

    def text_lines(self, analysis: Analysis) -> list[str]:
        """Its own section of a campaign's text in the terminal."""
        return []

    def html(self, analysis: Analysis) -> Markup | None:
        """Its own section of a campaign's HTML report."""
        return None


def built_in_checkers(method: str) -> list[BuiltInChecker]:
    """The built-in checkers that judge this method, in order. This loads no plug-in."""
    kinds = all_kinds(Checker, with_plugins=False).values()
    return [kind for kind in kinds if isinstance(kind, BuiltInChecker) and method in kind.methods]
