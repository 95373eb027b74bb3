"""The summary.json of a comparison."""

from typing import Literal

import msgspec

from shaketable.reporting.summary import Summary, Verdict

METHOD = "comparison"
Measure = Literal[
    "downtime_s", "lost_writes", "other_downtime_s", "usual_latency_s", "p99_latency_s", "downtime_s_per_year"
]
LATENCIES = ("usual_latency_s", "p99_latency_s")
# "noise" means that the trials show no difference. The words after it say why nothing was tested.
Conclusion = Literal["differs", "noise", "too-few", "in-doubt", "unlike", "unmeasured"]


class ConfigurationSummary(msgspec.Struct):
    """One column: the runs that had the same campaign, label, settings, versions and workload."""

    name: str
    runs: list[str]  # Their folders, relative to that of the comparison.
    verdict: Verdict
    label: str | None
    settings: dict[str, str]
    versions: dict[str, str]
    hosts: list[str]
    complete: bool
    doubt_kinds: list[str]
    lost_data: bool
    anomalies: dict[str, int]


class Figure(msgspec.Struct):
    """One measure of one configuration. It has a value for each trial of a fault, or else for each run."""

    values: list[float]
    median: float
    # The range of the values. For a forecast it is the 95% interval, or None if that has too few samples.
    low: float | None
    high: float | None
    lower_bounds: int = 0  # How many of the values are only lower bounds.
    unmeasured: int = 0  # The trials that gave no value.
    not_automatic: int = 0  # The trials whose outage lasted until Shaketable undid the fault.
    lost_s: float | None = None  # The median span of the lost writes, in the trials that lost any.
    shared_with: list[str] = []  # The other faults that share the blame. A lost write counts for only one of them.
    better_than: list[str] = []


class Row(msgspec.Struct):
    """One measure of a fault, of an operation or of the forecast, in each configuration that has it."""

    measure: Measure
    scenario: str | None
    subject: str
    figures: dict[str, Figure | None]  # None if the configuration had the subject, but did not measure this.
    resolution: float = 0.0
    is_failover: bool = False
    conclusion: Conclusion = "unmeasured"

    @property
    def measured(self) -> dict[str, Figure]:
        return {name: figure for name, figure in self.figures.items() if figure}


class ComparisonSummary(Summary, kw_only=True):
    """Its findings and doubts are those of the runs. Its notes say how the runs differ in more than their settings."""

    configurations: list[ConfigurationSummary]
    rows: list[Row]
    is_matrix: bool
    not_run: list[str]  # The configurations of a matrix that never got their turn.
