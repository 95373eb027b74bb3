"""Works out which service takes which down, from faults and operations that each name their service."""

from collections.abc import Sequence
from typing import Literal

import msgspec

from shaketable.checkers.outages.summary import Impact, Injection, OperationSummary, Outage, ScenarioSummary
from shaketable.core.history.events import PlannedScenario
from shaketable.core.printable import cut, one_line
from shaketable.core.units import plural, show_duration
from shaketable.reporting import markdown
from shaketable.reporting.text import table

TITLE = "Which service takes which down"
_MOST_ROWS = 40
# A few slow calls are usual on a busy machine, so they must fill this share of a fault's time.
_SLOW_SHARE = 0.5
# A delay of this share of a call's timeout suggests that the machine was short of CPU.
_STARVED_SHARE = 0.25
# An operation that is always slow says nothing about the machine, so it must be this many times slower than usual.
_STARVED_SLOWDOWN = 4


class ServiceImpact(msgspec.Struct):
    """What a fault did to a probed service, which is the worst that it did to any operation of that service.

    The state is `unclear` if the service was down, but the cause may be another fault, its own unreliability, or a
    lack of CPU on the machine.
    """

    state: Literal["down", "unclear", "slow", "up", "unknown"]
    downtime_s: float | None  # For one injection, on average.
    open: bool = False  # It was still down at the end, so the downtime is a lower bound.

    def __str__(self) -> str:
        if not self.downtime_s:
            return self.state
        length = f"{'over ' if self.open else ''}{show_duration(self.downtime_s)}"
        return f"DOWN {length}" if self.state == "down" else f"unclear, {length}"


class DependencyRow(msgspec.Struct):
    """One fault of a service, and its impact on each probed service."""

    service: str
    fault: str
    scenario: str
    probed: dict[str, ServiceImpact]
    starved: bool = False  # The scenario shows signs of a machine that was short of CPU.


def find_dependencies(plans: Sequence[PlannedScenario], scenarios: Sequence[ScenarioSummary]) -> list[DependencyRow]:
    """A row for each fault of a service. There is none unless faults and operations name several services in all."""
    probed = dict.fromkeys(load.service for plan in plans for load in plan.operations.values() if load.service)
    faulted = {service for plan in plans for service in plan.fault_services.values()}
    if not probed or len({*probed, *faulted}) < 2 or not any(scenario.cycles for scenario in scenarios):
        return []
    rows = []
    for plan, scenario in zip(plans, scenarios, strict=True):
        is_starved = _was_starved(scenario, scenarios)
        for fault, service in plan.fault_services.items():
            impacts = {name: _impact_on(name, fault, plan, scenario) for name in probed}
            injections = _injections_of(fault, scenario)
            for name, impact in impacts.items():
                operations, is_blamed = _operations_of(name, plan, scenario), name != service and impact.state == "down"
                if is_blamed and _may_have_starved(operations, injections, is_starved=is_starved):
                    impact.state = "unclear"
            rows.append(DependencyRow(service, fault, plan.name, impacts, is_starved))
    return rows


def _was_starved(scenario: ScenarioSummary, scenarios: Sequence[ScenarioSummary]) -> bool:
    """Whether the tester sent calls late, or an operation was far slower than usual, mostly or with no fault."""
    if any(doubt.kind == "saturated" for doubt in scenario.doubts):
        return True
    for name, found in scenario.operations.items():
        limit_s = _STARVED_SHARE * found.timeout_s
        usual_s = [each.operations[name].usual_latency_s for each in scenarios if name in each.operations]
        slow_s = max(limit_s, _STARVED_SLOWDOWN * min(filter(None, usual_s), default=0.0))
        latency_s = max(found.latency_s.p50 or 0.0, found.quiet_latency_s.get("p75", 0.0))
        if (found.lag_s.max or 0.0) > limit_s or latency_s > slow_s:
            return True
    return False


def _may_have_starved(
    operations: Sequence[OperationSummary], injections: Sequence[Injection], *, is_starved: bool
) -> bool:
    """Whether a lack of CPU may explain a service's outage, rather than the fault of another service.

    Timeouts are one sign. An outage that began only with the victim's restart is the other. A scenario that is known to
    have been starved needs only one of them.
    """
    outages = [outage for found in operations for outage in found.outages]
    has_timeouts = any(found.timed_out for found in operations)
    began_later = not any(_began_during(outage, each) for outage in outages for each in injections)
    return (has_timeouts or began_later) if is_starved else (has_timeouts and began_later)


def _began_during(outage: Outage, injection: Injection) -> bool:
    if (outage.fault, outage.cycle) != (injection.name, injection.cycle):
        return False
    # A supervisor may end a crash before any call has met it.
    return injection.end_s is None or injection.ended_by == "supervisor" or outage.start_s < injection.end_s


def _injections_of(fault: str, scenario: ScenarioSummary) -> list[Injection]:
    return [each for each in scenario.faults if each.name == fault and each.took_hold]


def _operations_of(service: str, plan: PlannedScenario, scenario: ScenarioSummary) -> list[OperationSummary]:
    return [scenario.operations[name] for name, load in plan.operations.items() if load.service == service]


def _impact_on(service: str, fault: str, plan: PlannedScenario, scenario: ScenarioSummary) -> ServiceImpact:
    injections = _injections_of(fault, scenario)
    operations = _operations_of(service, plan, scenario)
    impacts = [found.faults[fault] for found in operations if fault in found.faults]
    met = [impact for impact in impacts if impact.recovery_s is not None]
    if not injections or not met:
        return ServiceImpact("unknown", None)
    down = [impact for impact in met if impact.outages or impact.relapses]
    if not down:
        lasted_s = sum((each.end_s or scenario.duration_s) - each.start_s for each in injections)
        is_slow = any(impact.degraded_s > _SLOW_SHARE * lasted_s for impact in met)
        return ServiceImpact("slow" if is_slow else "up", 0.0)
    certain = [impact for impact in down if not impact.shared_with and not impact.down_already]
    if any(map(_is_unreliable, operations)):
        certain = []
    worst = max(certain or down, key=_downtime_s)
    return ServiceImpact("down" if certain else "unclear", round(_downtime_s(worst) / len(injections), 6), worst.open)


def _is_unreliable(found: OperationSummary) -> bool:
    """Whether it fails or nearly times out even with no fault, so that an outage during one may be chance."""
    if any(not (outage.fault or outage.relapse_of) for outage in found.outages):
        return True
    return found.quiet_latency_s.get("p75", 0.0) > found.timeout_s / 2


def _downtime_s(impact: Impact) -> float:
    return impact.downtime_s + impact.relapse_s


def fault_titles(rows: Sequence[DependencyRow]) -> list[str]:
    """Each row's fault, without the name of its service, and with its scenario if that tells two rows apart."""
    names = [row.fault for row in rows]
    titles = []
    for row in rows:
        title = " ".join(word for word in row.fault.split(" ") if word != row.service) or row.fault
        titles.append(f"{title} ({row.scenario})" if names.count(row.fault) > 1 else title)
    return titles


def conclusions(rows: Sequence[DependencyRow]) -> list[str]:
    """A sentence for each faulted service, which names the other services that went down with it."""
    sentences = []
    for service in dict.fromkeys(row.service for row in rows):
        others = [each for row in rows if row.service == service for each in row.probed.items() if each[0] != service]
        down = dict.fromkeys(name for name, impact in others if impact.state == "down")
        if down:
            sentences.append(f"{service} takes down {', '.join(down)}.")
        elif others and all(impact.state in ("up", "slow") for _, impact in others):
            sentences.append(f"{service} took no other probed service down.")
        else:
            sentences.append(f"The run does not show whether {service} takes another service down.")
    if any(row.starved and impact.state == "unclear" for row in rows for impact in row.probed.values()):
        sentences.append("Calls were late or unusually slow, so a busy machine may explain what is unclear.")
    return sentences


def _cells(rows: Sequence[DependencyRow]) -> list[list[str]]:
    cells = [["faulted", "fault", *rows[0].probed]]
    for row, title in zip(rows, fault_titles(rows), strict=True):
        cells.append([row.service, title, *map(str, row.probed.values())])
    return cells


def dependency_markdown(rows: Sequence[DependencyRow]) -> list[str]:
    """The conclusions and the start of the table, as blocks of summary.md."""
    rest = f"The report has {plural(len(rows) - _MOST_ROWS, 'more row')}." if rows[_MOST_ROWS:] else ""
    items = "\n".join(f"- {markdown.escape(cut(sentence, 300))}" for sentence in conclusions(rows)[:_MOST_ROWS])
    return [f"### {TITLE}", items, markdown.table(_cells(rows)[: _MOST_ROWS + 1]), rest]


def dependency_lines(rows: Sequence[DependencyRow]) -> list[str]:
    """The table and its conclusions, for the terminal."""
    lines = table([list(map(one_line, each)) for each in _cells(rows)])
    return ["", TITLE, *lines, *(f"  {one_line(sentence)}" for sentence in conclusions(rows))]
