"""Runs a campaign once for each combination of its matrix, and compares the runs in one report."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

from shaketable.config.combinations import configure_servers, naming_errors
from shaketable.config.matrix import Combination
from shaketable.config.setting_uses import services_started_with
from shaketable.config.yaml_document import Document
from shaketable.core.errors import HealError, InputError, input_error
from shaketable.core.history.exported_secrets import forget_exported
from shaketable.core.history.folder import HISTORY, new_folder
from shaketable.core.history.secrets import known_redactor
from shaketable.engine.runner import Runner
from shaketable.engine.stopping import Signals
from shaketable.launch.execution import Result, Task, choose_seed, raise_for_trouble, run_and_report
from shaketable.launch.options import PathLike
from shaketable.methods.campaign.summary import CampaignSummary

if TYPE_CHECKING:
    from shaketable.methods.campaign.side_by_side import Comparison

_LONGEST_FOLDER_NAME = 100
# Takes a task and the name of its combination, and returns the task to run. Live metrics attach themselves in this way.
Follow = Callable[[Task, str], Task]


class TaskMaker(Protocol):
    """Makes the task of one combination. With `is_preview`, the servers need not have its settings yet."""

    def __call__(
        self, settings: Mapping[str, Any], *, baseline: Sequence[Path], is_preview: bool, is_followed: bool
    ) -> Task: ...


@dataclass
class MatrixResult:
    """What came of a matrix. `comparison` is None if `--set` had narrowed it to one run, or if no run began."""

    folder: Path
    runs: list[Result] = field(default_factory=list)
    comparison: Comparison | None = None

    def summary(self) -> dict[str, Any] | None:
        """What the folder's summary.json holds."""
        if self.comparison:
            return self.comparison.plain()
        return self.runs[0].report.summary.plain() if self.runs else None


class MatrixRun:
    """The runs of a matrix. Creating it checks every combination, and touches nothing."""

    def __init__(
        self, document: Document, combinations: Sequence[Combination], make: TaskMaker, baseline: Sequence[Path]
    ) -> None:
        self._document, self.combinations, self._make = document, combinations, make
        self._baselines = [[_baseline_for(each, run) for run in baseline] for each in combinations]
        for combination, own_baseline in zip(combinations, self._baselines, strict=True):
            with naming_errors(combination):
                self._campaign = make(
                    combination.settings, baseline=own_baseline, is_preview=True, is_followed=False
                ).campaign

    def run(
        self,
        perform: Callable[[Task, int, Path, Combination], Result],
        signals: Signals,
        *,
        seed: int | None,
        out: Path | None,
        tell: Callable[[str], None],
    ) -> MatrixResult:
        """Run the combinations with one seed, until one leaves the system in doubt. Then write the comparison."""
        seed = choose_seed(self._campaign, seed)
        result = MatrixResult(new_folder(out, known_redactor().keeping_words(self._campaign.name)))
        is_single = len(self.combinations) == 1
        folders = [result.folder if is_single else result.folder / folder_name(each) for each in self.combinations]
        for folder in folders:
            new_folder(folder, "")
        try:
            for index, combination in enumerate(self.combinations):
                tell(f"\n== {combination} ({index + 1} of {len(folders)}) ==")
                configure_servers(self._document, combination, tell)
                if signals.received:
                    break
                is_followed = index + 1 < len(folders)
                task = self._task(index, is_followed=is_followed)
                result.runs.append(perform(task, seed, folders[index], combination))
                if signals.received:
                    break
                if is_followed and _ends_the_series(result.runs[-1]):
                    tell("The system is not in the state that the next combination needs, so no more are run.")
                    break
        except InputError as error:
            if not result.runs and not signals.received:
                raise
            tell(f"error: {error}")
        finally:
            if result.runs and not is_single:
                result.comparison = self._compare(result)
        return result

    def summary(self, seed: int | None, out: PathLike | None, follow: Follow) -> dict[str, Any]:
        """Run for a caller in Python, and return the summary. A signal is raised again after healing and reporting."""
        with Signals() as signals:
            try:
                result = self.run(
                    lambda task, seed, out, each: run_and_report(follow(task, str(each)), signals, seed=seed, out=out),
                    signals,
                    seed=seed,
                    out=None if out is None else Path(out),
                    tell=lambda _: None,
                )
            finally:
                forget_exported()
        raise_for_trouble(result.runs[-1] if result.runs else None, signals)
        return result.summary() or {}

    def _task(self, index: int, *, is_followed: bool) -> Task:
        """The campaign is read again just before its run, because reading exports secrets and finds containers."""
        values, settings = self.combinations[index].values, self.combinations[index].settings
        task = self._make(settings, baseline=self._baselines[index], is_preview=False, is_followed=is_followed)
        varied = [name for name in values if len({each.values[name] for each in self.combinations}) > 1]
        services = {service: name for name in varied for service in services_started_with(name, self._document)}

        async def work(runner: Runner) -> None:
            await task.work(runner)
            _doubt_attached_services(runner, services)

        return replace(task, work=work)

    def _compare(self, result: MatrixResult) -> Comparison:
        runs = []
        for run in result.runs:
            assert isinstance(run.report.summary, CampaignSummary)
            runs.append((run.report.summary, run.folder))
        from shaketable.methods.campaign.side_by_side import write_comparison  # Late: a plain run has no use for it.

        names = [known_redactor()(str(each)) for each in self.combinations]
        try:
            return write_comparison(runs, result.folder, names=names[: len(runs)], not_run=names[len(runs) :])
        except Exception as error:
            if result.runs[-1].not_healed:  # That matters more than any report.
                raise HealError("\n".join(result.runs[-1].not_healed)) from error
            raise


def _doubt_attached_services(runner: Runner, services: Mapping[str, str]) -> None:
    """A service that was running already has not got the setting that its `start` would have given it."""
    for name, setting in services.items():
        service = runner.campaign.services[name]
        if service.control.is_discoverable and not all(runner.services.owns(name, x) for x in service.hosts or [None]):
            runner.recorder.add_diagnostic(
                "doubt",
                "setting-not-applied",
                f"The run did not start the service '{name}', so it may not have had this value of '{setting}'. "
                "Stop the service first, so that each combination starts its own.",
            )


def _ends_the_series(run: Result) -> bool:
    """Whether the run left the system in a state in which another run would be unsafe, or would mean nothing."""
    summary = run.report.summary
    kinds = {each.kind for each in (*summary.findings, *summary.doubts)}
    return bool(run.not_healed or run.defect or kinds & {"aborted", "not-cleaned", "setting-not-applied"})


def folder_name(combination: Combination) -> str:
    """A name such as synchronous-on. If characters are lost on the way, a digest keeps it unique."""
    text = "_".join(f"{name}-{value}" for name, value in combination.values.items())
    name = re.sub(r"[^A-Za-z0-9_.-]+", "-", known_redactor()(text))[:_LONGEST_FOLDER_NAME]
    if name == text and not any("_" in value for value in combination.values.values()):
        return name
    return f"{name}-{hashlib.sha256(repr(dict(combination.values)).encode()).hexdigest()[:8]}"


def _baseline_for(combination: Combination, baseline: Path) -> Path:
    """The folder of a matrix stands for its run of the same combination. Any other baseline applies to them all."""
    is_of_a_matrix = (baseline / "summary.json").is_file() and not (baseline / HISTORY).exists()
    own = baseline / folder_name(combination)
    if not is_of_a_matrix and not own.is_dir():  # A committed baseline has the folders without the summary.
        return baseline
    if not own.is_dir():
        raise input_error(f"It has no run of {combination}.", "Give a run of the same matrix.", file=baseline)
    return own
