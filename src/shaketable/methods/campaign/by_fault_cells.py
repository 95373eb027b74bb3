"""Words the cells of the table of faults, in the same way for the page, the terminal and summary.md."""

from collections.abc import Mapping, Sequence
from math import inf
from statistics import median
from typing import Literal, NamedTuple

from shaketable.checkers.outages import requirements
from shaketable.core.units import plural, show_duration
from shaketable.methods.campaign.by_fault import Trial, Unexplained
from shaketable.methods.campaign.by_fault_requirements import FaultRequirement

_MOST_NAMED = 3
_FIGURES = {"downtime": "total downtime", "requests": "good requests"}


class FaultCell(NamedTuple):
    """An answer. Every report shows its `aside`, and those that have room also show its `details`."""

    text: str
    aside: str = ""
    details: Sequence[str] = ()
    tone: Literal["plain", "good", "warning", "bad", "unknown"] = "plain"

    def __str__(self) -> str:
        return f"{self.text} ({self.aside})" if self.aside else self.text


def downtime_cell(trials: Sequence[Trial], shared_with: Sequence[str] = (), missed: int = 0) -> FaultCell:
    """The median downtime of one failure, with its range. A figure that an open outage may raise says "over"."""
    if not trials:
        return FaultCell("never took effect", tone="unknown")
    measured = sorted((each.downtime_s, each.is_lower_bound) for each in trials if each.downtime_s is not None)
    if not measured:
        return FaultCell("not measured", "no call met the fault", tone="unknown")
    count = plural(len(measured), "trial")
    if len(measured) < len(trials):
        count += f", {len(trials) - len(measured):,} more not measured"
    if missed:
        count += f", {missed:,} more never took effect"
    details = []
    failovers_s = [each.failover_s for each in trials if each.failover_s is not None]
    if failovers_s:
        details.append(f"new leader after {_range(failovers_s)}{_in_some(len(failovers_s), len(trials))}")
    still_down = sum(is_open for _, is_open in measured)
    if not measured[-1][0] and not still_down:
        return FaultCell("none", count, details, "good" if len(measured) == len(trials) else "unknown")
    if still_down:
        details.append(f"still failing at the end{_in_some(still_down, len(measured))}")
    middle_s = median(length_s for length_s, _ in measured)
    may_be_longer = median(inf if is_open else length_s for length_s, is_open in measured) > middle_s
    asides = [count]
    if len(measured) > 1:
        asides.insert(0, f"{_at_least(*measured[0])} to {_at_least(measured[-1][0], bool(still_down))}")
    if shared_with:
        asides.append(f"shared with {_some(shared_with)}")
    return FaultCell(_at_least(middle_s, may_be_longer), ", ".join(asides), details, "warning")


def loss_cell(trials: Sequence[Trial], shared_with: Sequence[str] = ()) -> FaultCell:
    """What one failure lost, among those that lost anything. A median would hide a loss that is rare."""
    checked = [each for each in trials if each.lost_writes is not None]
    lossy = [each for each in trials if each.lost_writes]
    if not lossy:
        if shared_with:
            return FaultCell("perhaps", f"counted under {_some(shared_with)}", tone="warning")
        if not checked:
            return FaultCell("not checked", tone="unknown")
        if len(checked) < len(trials):
            return FaultCell("none seen", f"only {len(checked):,} of {len(trials):,} trials checked", tone="unknown")
        return FaultCell("none", tone="good")
    counts = sorted(each.lost_writes or 0 for each in lossy)
    text = plural(counts[-1], "write")
    if counts[0] < counts[-1]:
        text = f"{counts[0]:,} to {text}"
    spans_s = [each.lost_s for each in lossy if each.lost_s is not None]
    asides = [f"{_range(spans_s)} of writes"] if any(spans_s) else []
    if len(trials) > 1:
        which = "trials" if len(checked) == len(trials) else "checked"
        asides.append(f"in {len(lossy):,} of {len(checked):,} {which}")
    if shared_with:
        asides.append(f"cannot be told apart from {_some(shared_with)}")
    return FaultCell(text, ", ".join(asides), tone="bad")


def anomaly_cell(anomalies: Mapping[str, int] | None, shared_with: Sequence[str] = ()) -> FaultCell:
    """The anomalies of all the trials together."""
    if anomalies:
        kinds = [f"{count:,} {kind}" for kind, count in anomalies.items()]
        return FaultCell(_some(kinds), f"shared with {_some(shared_with)}" if shared_with else "", tone="bad")
    if shared_with:
        return FaultCell("perhaps", f"counted under {_some(shared_with)}", tone="warning")
    return FaultCell("not checked", tone="unknown") if anomalies is None else FaultCell("none", tone="good")


def recovery_cell(trials: Sequence[Trial]) -> FaultCell:
    """Whether the system was back before Shaketable undid the fault, in the trials in which it went down."""
    down = [each for each in trials if each.downtime_s or each.is_lower_bound]
    by_itself, with_help = (sum(each.automatic is answer for each in down) for answer in (True, False))
    unseen = len(down) - by_itself - with_help + sum(each.downtime_s is None for each in trials)
    if unseen == len(trials) or (down and not by_itself and not with_help):
        return FaultCell("not seen", tone="unknown")
    aside = f"{unseen:,} not seen" if unseen else ""
    if by_itself == len(down):
        return FaultCell("yes" if down else "stayed up", aside, tone="unknown" if unseen else "good")
    if by_itself:
        return FaultCell(f"yes, in {by_itself:,} of {len(down):,}", aside, tone="warning")
    if any(each.is_lower_bound for each in down):
        return FaultCell("no", aside, ["not even after the fault was undone"], "bad")
    return FaultCell("no", aside, ["not back for good before the fault was undone"], "warning")


def requirement_cell(judged: Sequence[FaultRequirement], *, run_has_any: bool) -> FaultCell:
    """The worst result among the requirements, with the figure and its limit."""
    if not judged:
        return FaultCell("none applies" if run_has_any else "none set", tone="unknown")
    broken = [each for each in judged if each.met is False]
    undecided = [each for each in judged if each.met is None]
    first, *others = broken or undecided or judged
    is_one_of_several = len({each.operation for each in judged}) > 1
    details = [_figure(each, named=is_one_of_several) for each in others[: _MOST_NAMED - 1]]
    if len(others) > len(details):
        details.append(f"and {len(others) - len(details):,} more")
    aside = _figure(first, named=is_one_of_several)
    if broken:
        return FaultCell("not met", aside, details, "bad")
    if undecided:
        return FaultCell("not settled", aside, details, "unknown")
    return FaultCell("met", details=[aside, *details], tone="good")


def unexplained_cells(rest: Unexplained) -> tuple[FaultCell, FaultCell]:
    """The downtime and the loss that no fault explains. There is no one failure, so both are totals."""
    if rest.downtime_s is None:
        downtime = FaultCell("not measured", tone="unknown")
    elif rest.outages:
        downtime = FaultCell(f"{_at_least(rest.downtime_s, rest.is_lower_bound)} in all", tone="warning")
    else:
        downtime = FaultCell("none", tone="good")
    return downtime, loss_cell([Trial(1, 0.0, None, False, rest.lost_writes, rest.lost_s, None)])


def _figure(judged: FaultRequirement, *, named: bool) -> str:
    figure = _FIGURES.get(judged.name, judged.name) + (f" of {judged.operation}" if named else "")
    return f"{figure} {requirements.measured_in_words(judged)}, must be {requirements.limit_in_words(judged)}"


def _at_least(seconds: float, is_lower_bound: bool) -> str:
    return f"{'over ' if is_lower_bound else ''}{show_duration(seconds)}"


def _range(times_s: Sequence[float]) -> str:
    return " to ".join(dict.fromkeys(map(show_duration, (min(times_s), max(times_s)))))


def _in_some(count: int, total: int) -> str:
    return f" in {count:,} of {total:,}" if count < total else ""


def _some(names: Sequence[str]) -> str:
    more = f" and {len(names) - _MOST_NAMED:,} more" if names[_MOST_NAMED:] else ""
    return ", ".join(names[:_MOST_NAMED]) + more
