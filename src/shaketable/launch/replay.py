"""Repeats the findings of a run, by asking the method that found them."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol, TypeVar

from msgspec import structs

from shaketable.config.sources import target_of
from shaketable.core.description.system import System
from shaketable.core.errors import input_error
from shaketable.core.history.events import Source
from shaketable.core.history.folder import History, run_folder
from shaketable.core.units import plural
from shaketable.launch.execution import Task, summary_of
from shaketable.launch.method import ReplayingMethod, replaying_methods
from shaketable.launch.options import Described, PathLike, count, source_of
from shaketable.launch.reports import method_of
from shaketable.maths.chance import tries_for

_USUAL_TIMES = 3
_MOST_TIMES = 10_000
# Each step is (operation, arguments), or (operation, arguments, the outcome that it had).
_Steps = Sequence[tuple[str, Mapping[str, Any]] | tuple[str, Mapping[str, Any], str]]


class _Reproducible(Protocol):
    """A finding that was tried several times when it was found."""

    @property
    def attempts(self) -> int: ...

    @property
    def reproduced(self) -> int: ...


_F = TypeVar("_F", bound=_Reproducible)


@dataclass(frozen=True)
class ReplayRequest:
    """What the user asked `replay` to repeat. None means that an option was not given."""

    run: Path
    history: History
    finding: int | None
    times: int | None
    file: Described | None
    settings: Mapping[str, Any]
    # The options that say how to reach the service of a spec.
    spec_options: Mapping[str, Any]

    def choose(self, findings: Sequence[_F]) -> list[tuple[int, _F, int]]:
        """The requested findings, each with its number before it and how often to repeat it after it."""
        cause = f"It has {plural(len(findings), 'finding')} to repeat."
        if not findings:
            raise input_error(cause, f"Run it again with --seed {self.history.header().seed}.", file=self.run)
        if self.finding is not None and not 1 <= self.finding <= len(findings):
            raise input_error(cause, f"Choose from 1 to {len(findings)}.", file=self.run)
        return [
            (number, each, self.times or max(_USUAL_TIMES, tries_for(each.reproduced, each.attempts, 0.01)))
            for number, each in enumerate(findings, start=1)
            if self.finding in (None, number)
        ]

    def current_source(self, recorded: Source) -> tuple[Source, System | None]:
        """Where to read the system from: the recorded source, with the user's --file and --set."""
        source = structs.replace(recorded, settings={**recorded.settings, **self.settings})
        if self.file is not None:
            other, system = source_of(self.file, None)
            return structs.replace(source, files=other.files), system
        remedy = "Say where it is with --file."
        if not source.files:
            raise input_error("Its System came from no file.", remedy, file=self.run)
        if not (Path(source.files[0]).exists() or target_of(source) or "://" in source.files[0]):
            raise input_error(f"The system's file {source.files[0]} is gone.", remedy, file=self.run)
        return source, None


def replay(
    source: Described,
    steps: _Steps | None = None,
    *,
    finding: int | None = None,
    times: int | None = None,
    file: Described | None = None,
    timeout: str | None = None,
    scenario: str | None = None,
    bind: PathLike | None = None,
    out: PathLike | None = None,
    settings: Mapping[str, Any] | None = None,
    url: str | None = None,
    headers: Mapping[str, str] | None = None,
    second_headers: Mapping[str, str] | None = None,
    log: PathLike | None = None,
) -> dict[str, Any]:
    """Repeat the findings of the run folder `source`, or all the steps of a walk that has none.

    With `steps`, take those on the system `source` instead. The last four options are for a run from an OpenAPI spec.
    """
    spec_options = {"url": url, "headers": headers, "second_headers": second_headers, "log": log}
    if steps is None:
        if not isinstance(source, str | os.PathLike):
            raise input_error("replay() was given no steps.", "Give it a run folder, or a system and steps.")
        return summary_of(replay_task(Path(source), finding, times, file, settings, spec_options), None, out)
    refuse_spec_options(spec_options)
    if not steps or not all(
        isinstance(each, Sequence) and len(each) in (2, 3) and isinstance(each[1], Mapping) for each in steps
    ):
        raise input_error("The steps have the wrong shape.", 'Give a list such as [("mount", {"slot": 1})].')
    (method,) = (method for method in replaying_methods() if method.takes_steps)
    times = count("times", times, _MOST_TIMES) or 1
    return summary_of(method.steps_task(*source_of(source, settings, scenario, bind, timeout), steps, times), None, out)


def refuse_spec_options(options: Mapping[str, Any]) -> None:
    for name, value in options.items():
        if value:
            flag = name.removesuffix("s").replace("_", "-")
            raise input_error(f"--{flag} goes only with a run from a spec.", "Leave it out.")


def replay_task(
    run: Path,
    finding: int | None,
    times: int | None,
    file: Described | None,
    settings: Mapping[str, Any] | None,
    spec_options: Mapping[str, Any] | None = None,
) -> Task:
    history, times = History(run_folder(run)), count("times", times, _MOST_TIMES)
    method = method_of(history)
    if not isinstance(method, ReplayingMethod):
        remedy = f"Run it again with --seed {history.header().seed}."
        raise input_error(f"The findings of `{method.name}` have no steps to replay.", remedy, file=run)
    return method.replay_task(ReplayRequest(run, history, finding, times, file, settings or {}, spec_options or {}))
