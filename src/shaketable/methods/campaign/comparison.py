"""Lays out downtime by operation and scenario as bars, with one chart for each workload that scenarios share."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from os.path import commonprefix
from typing import NamedTuple

from shaketable.checkers.outages.summary import OperationSummary, ScenarioSummary
from shaketable.core.units import show_duration

_MOST_SCENARIOS, _MOST_OPERATIONS = 10, 16


class DowntimeBar(NamedTuple):
    """One operation's mean downtime in a cycle of one scenario. `percent` is its share of the chart's longest bar."""

    scenario: str
    percent: float
    text: str


@dataclass
class DowntimeChart:
    """The bars of each operation that was not always up, and the names of the other operations."""

    title: str
    bars: dict[str, list[DowntimeBar]]
    always_up: list[str]


def downtime_charts(scenarios: Sequence[ScenarioSummary]) -> list[DowntimeChart]:
    """A workload of one operation gets no chart, because the report's first table already compares its downtime."""
    groups: defaultdict[object, list[ScenarioSummary]] = defaultdict(list)
    for each in scenarios:
        if each.cycles:
            groups[tuple((name, found.load) for name, found in each.operations.items())].append(each)
    return [
        _chart(group)
        for group in groups.values()
        if 1 < len(group) <= _MOST_SCENARIOS and 1 < len(group[0].operations) <= _MOST_OPERATIONS and _longest_s(group)
    ]


def _per_cycle_s(scenario: ScenarioSummary, operation: str) -> float:
    """A total would grow with the number of cycles, and be taken for the length of one outage."""
    return (scenario.operations[operation].downtime_s or 0) / scenario.cycles


def _longest_s(group: Sequence[ScenarioSummary]) -> float:
    return max(_per_cycle_s(scenario, name) for scenario in group for name in scenario.operations)


def _chart(group: Sequence[ScenarioSummary]) -> DowntimeChart:
    """Scenarios such as light-db and light-queue give bars called db and queue."""
    shared = commonprefix([each.name[:-1] for each in group])  # noqa: RUF071 - they are not paths
    shared = shared[: max(shared.rfind(mark) for mark in "-_ ") + 1]
    title = f"Scenarios that begin with '{shared}'" if shared else f"Scenarios with the workload of '{group[0].name}'"
    chart, longest_s = DowntimeChart(title, {}, []), _longest_s(group)
    for name in group[0].operations:
        if all(each.operations[name].downtime_s == 0 for each in group):
            chart.always_up.append(name)
            continue
        chart.bars[name] = []
        for each in group:
            downtime_s = _per_cycle_s(each, name)
            percent, text = round(100 * downtime_s / longest_s, 1), _in_words(each.operations[name], downtime_s)
            chart.bars[name].append(DowntimeBar(each.name.removeprefix(shared), percent, text))
    return chart


def _in_words(operation: OperationSummary, downtime_s: float) -> str:
    if operation.downtime_s is None:
        return "unknown"
    at_least = "at least " if any(outage.open for outage in operation.outages) else ""
    return at_least + show_duration(downtime_s) if operation.outages else "none"
