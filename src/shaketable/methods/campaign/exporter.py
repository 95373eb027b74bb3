"""Keeps a series' trend and its Prometheus metrics up to date, as files and on a port."""

from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Self

from shaketable.core.errors import InputError
from shaketable.core.history.folder import History, write_whole
from shaketable.launch import exit_status
from shaketable.launch.reports import build_report
from shaketable.launch.terminal import say
from shaketable.methods.campaign.metrics import METRICS, render_metrics
from shaketable.methods.campaign.metrics_server import serving_metrics
from shaketable.methods.campaign.series import Series
from shaketable.methods.campaign.summary import CampaignSummary
from shaketable.methods.campaign.trend import TREND, TrendReport
from shaketable.reporting.files import write_reports
from shaketable.reporting.report import REPORT
from shaketable.reporting.summary import Summary

_MOST_KEPT = 200


class Exporter:
    """Keeps the summaries of the latest rounds, and publishes the trend and the metrics that follow from them."""

    def __init__(self, series: Series, listen: str | None) -> None:
        self._series, self._metrics = series, ""
        self._summaries: dict[Path, Summary] = {}
        self._serving = ExitStack()
        if listen:
            self._serving.enter_context(serving_metrics(listen, lambda: self._metrics))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._serving.close()

    @property
    def was_not_cleaned(self) -> bool:
        """Whether the clean-up failed in the latest round."""
        return any(doubt.kind == "not-cleaned" for each in list(self._summaries.values())[-1:] for doubt in each.doubts)

    @property
    def status(self) -> int:
        """The exit status of the whole series. An interruption is no reason for doubt, since the round is resumed."""
        runs = list(self._summaries.values())
        doubts = {doubt.kind for each in runs for doubt in each.doubts} - {"interrupted", "torn-history"}
        if any(each.findings for each in runs):
            return exit_status.FINDINGS
        return exit_status.INCONCLUSIVE if doubts else exit_status.PASS

    def update(self) -> None:
        """Read any new rounds, and write the trend and the metrics again."""
        summaries = {
            folder: self._summaries.get(folder) or _summary(folder) for folder in self._series.folders[-_MOST_KEPT:]
        }
        self._summaries = {folder: each for folder, each in summaries.items() if each}
        runs = list(self._summaries.values())
        if not runs:
            return
        self._metrics = render_metrics(runs[-1]) if isinstance(runs[-1], CampaignSummary) else ""
        try:
            write_whole(self._series.folder / METRICS, self._metrics)
            write_whole(self._series.folder / TREND, TrendReport(runs).html())
        except OSError as error:
            say(f"warning: The trend could not be written: {error.strerror}.")


def _summary(folder: Path) -> Summary | None:
    """A round's summary, or None if its history is unusable. This also writes any report that is missing."""
    with suppress(InputError):
        report = build_report(History(folder))
        with suppress(OSError):
            if not (folder / REPORT).exists():  # It was killed.
                write_reports(report, folder)
        return report.summary
    return None
