"""Writes the few sentences that lead a comparison. They claim only what its rows show."""

import statistics
from collections.abc import Iterator, Sequence

from shaketable.core.units import plural, show_duration
from shaketable.maths.small_samples import chance_if_never_seen
from shaketable.methods.campaign.side_by_side.cells import in_a_list, losses_of, subject_of, typical_time
from shaketable.methods.campaign.side_by_side.summary import ComparisonSummary, Figure, Row

_MOST_NAMED = 3
_ENDINGS = {
    "noise": " The difference is within the noise.",
    "too-few": " There were too few trials to tell them apart.",
    "in-doubt": " A result is in doubt, so they are not ranked.",
    "unlike": " The tests differ, so they are not ranked.",
    "unmeasured": "",
}


def story_of(summary: ComparisonSummary) -> list[str]:
    """A paragraph each about the downtime, the lost data, the anomalies and the latency, where there is any news."""
    parts = (_downtime, _losses, _anomalies, _latency)
    return [paragraph for part in parts if (paragraph := " ".join(part(summary)))]


def cautions_of(summary: ComparisonSummary) -> list[str]:
    """What a reader must know before comparing the columns."""
    cautions = [note.message for note in summary.notes]
    doubted = [each.name for each in summary.configurations if each.doubt_kinds or not each.complete]
    if doubted:
        cautions.append(f"The results of {_named(doubted)} are partial or in doubt, and cannot win.")
    if summary.not_run:
        cautions.append(f"{_named(summary.not_run)} did not run.")
    return cautions


def key_of(summary: ComparisonSummary) -> str:
    """How to read the table."""
    key = "A trial is one injection of a fault. Figures are medians, and latency is measured outside faults."
    counts = [
        len(x.values) for row in _rows(summary, "lost_writes") for x in row.measured.values() if not any(x.values)
    ]
    if counts:
        key += (
            f" No loss in {plural(min(counts), 'trial')} does not mean never: it only bounds the chance of a loss at "
            f"{chance_if_never_seen(min(counts), 0.95):.0%} a failure, with 95% confidence."
        )
    return key


def _rows(summary: ComparisonSummary, measure: str) -> list[Row]:
    return [row for row in summary.rows if row.measure == measure and row.measured]


def _named(names: Sequence[str]) -> str:
    return in_a_list(names) if len(names) <= _MOST_NAMED else plural(len(names), "configuration")


def _largest(row: Row) -> float:
    return max(figure.median for figure in row.measured.values())


def _downtime(summary: ComparisonSummary) -> Iterator[str]:
    rows = _rows(summary, "downtime_s")
    if not rows:
        yield "No downtime under a fault was measured."
        return
    if not any(any(figure.values) for row in rows for figure in row.measured.values()):
        yield "No fault caused any downtime that the calls could see."
        return
    row = max(rows, key=lambda row: (row.conclusion == "differs", row.is_failover, _largest(row)))
    figures = list(row.measured.items())
    if len(figures) <= _MOST_NAMED:
        times = in_a_list([f"{typical_time(figure)} with {name}" for name, figure in figures])
    else:
        figures.sort(key=lambda pair: pair[1].median)
        ends = [f"{typical_time(figure)} with {name}" for name, figure in (figures[0], figures[-1])]
        times = f"between {in_a_list(ends)}"
    cause = f"A failover after '{subject_of(row, summary)}'" if row.is_failover else f"'{subject_of(row, summary)}'"
    ending = _ENDINGS.get(row.conclusion)
    if ending is None:
        ending = (
            " The difference is more than noise." if len(figures) == 2 else " Some differences are more than noise."
        )
    yield f"{cause if row.is_failover else f'The fault {cause}'} took the service down for {times}.{ending}"


def _losses(summary: ComparisonSummary) -> Iterator[str]:
    rows = _rows(summary, "lost_writes")
    losers, clean, unchecked = [], {}, []
    for column in summary.configurations:
        own = [(row, row.measured[column.name]) for row in rows if column.name in row.measured]
        if any(any(figure.values) for _, figure in own):
            row, figure = max(own, key=lambda pair: sum(pair[1].values))
            losers.append(f"With {column.name}, '{subject_of(row, summary)}' {_what_was_lost(figure)}.")
        elif column.lost_data:
            losers.append(f"With {column.name}, data was lost, but in no one fault's trials.")
        elif own:
            clean[column.name] = sum(len(figure.values) for _, figure in own)
        else:
            unchecked.append(column.name)
    yield from losers[:_MOST_NAMED]
    if len(losers) > _MOST_NAMED:
        yield f"Data was also lost with {plural(len(losers) - _MOST_NAMED, 'other configuration')}."
    if clean:
        least = "" if len(set(clean.values())) == 1 else "at least "
        trials = least + plural(min(clean.values()), "trial") + (" each" if len(clean) > 1 else "")
        yield f"With {_named(list(clean))}, no write was lost in {trials}."
    if unchecked:
        yield f"Nothing checked for lost writes{f' with {_named(unchecked)}' if losers or clean else ''}."


def _what_was_lost(figure: Figure) -> str:
    losses = losses_of(figure)
    amount = plural(round(statistics.median(losses)), "write")
    if len(losses) > 1:
        amount = f"{'' if losses[0] == losses[-1] else 'typically '}{amount} each time"
    span = f", or {show_duration(figure.lost_s)} of data" if figure.lost_s else ""
    return f"lost acknowledged writes in {len(losses)} of {plural(len(figure.values), 'trial')}: {amount}{span}"


def _anomalies(summary: ComparisonSummary) -> Iterator[str]:
    for column in [each for each in summary.configurations if each.anomalies][:_MOST_NAMED]:
        kinds = in_a_list([f"{kind} ({count:,})" for kind, count in column.anomalies.items()])
        yield f"With {column.name}, the consistency check found {kinds}."


def _latency(summary: ComparisonSummary) -> Iterator[str]:
    rows = [row for row in _rows(summary, "usual_latency_s") if row.conclusion == "differs"]
    if rows:
        row = max(rows, key=_largest)
        name, fast = min(((name, x) for name, x in row.measured.items() if x.better_than), key=lambda x: x[1].median)
        rival = max(fast.better_than, key=lambda rival: row.measured[rival].median)
        yield (
            f"Outside faults, '{subject_of(row, summary)}' usually took {show_duration(fast.median)} with {name} and "
            f"{show_duration(row.measured[rival].median)} with {rival}."
        )
