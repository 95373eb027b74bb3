"""Writes the few sentences that lead a comparison. They claim only what its rows show."""

import statistics
from collections.abc import Iterator, Sequence

from shaketable.core.units import in_a_list, plural, show_duration
from shaketable.maths.small_samples import chance_if_never_seen
from shaketable.methods.campaign.side_by_side.cells import (
    losses_of,
    subject_of,
    trials_with_losses,
    typical_time,
    winners_that_lost_data,
)
from shaketable.methods.campaign.side_by_side.summary import ComparisonSummary, Figure, Row

_MOST_NAMED = 3
_ENDINGS = {
    "noise": " The difference is within the noise.",
    "too-few": " There were too few trials to tell them apart.",
    "in-doubt": " A result is in doubt, so they are not ranked.",
    "unlike": " The tests differ, so they are not ranked.",
    "unmeasured": "",
}


class Stressed(str):
    """A piece of a sentence that a page shows in bold."""


def story_of(summary: ComparisonSummary) -> list[list[str]]:
    """Paragraphs, in pieces, about the downtime, the lost data, and any anomalies or difference in latency."""
    # A configuration that loses data often recovers sooner, so the loss must be read first.
    is_lossy = any(each.lost_data for each in summary.configurations)
    leading = (_losses, _downtime) if is_lossy else (_downtime, _losses)
    paragraphs = [list(part(summary)) for part in (*leading, _anomalies, _latency)]
    return [paragraph for paragraph in paragraphs if paragraph]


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
    key = "A trial is one injection of a fault. Figures are medians."
    counts = [
        len(x.values) for row in _rows(summary, "lost_writes") for x in row.measured.values() if not any(x.values)
    ]
    if counts:
        key += (
            f" No loss in {plural(min(counts), 'trial')} does not mean never: the chance of one could still be up to "
            f"{chance_if_never_seen(min(counts), 0.95):.0%} (at 95% confidence)."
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
    flattering = [row for row in rows if winners_that_lost_data(row, summary)]
    fair = [row for row in rows if row not in flattering and _largest(row)]
    lead = max(fair or rows, key=lambda row: (row.conclusion == "differs", row.is_failover, _largest(row)))
    yield from _downtime_of(lead, summary)
    if flattering:
        names = _named(winners_that_lost_data(flattering[0], summary))
        yield (
            f" Where {names} lost data (fault: {subject_of(flattering[0], summary)}), its downtime was shorter, "
            "but the writes that it lost count as good calls."
        )


def _downtime_of(row: Row, summary: ComparisonSummary) -> Iterator[str]:
    subject, figures = subject_of(row, summary), list(row.measured.items())
    yield f"{'A failover' if row.is_failover else 'One failure'} took the service down for "
    if len(figures) > _MOST_NAMED:
        yield "between "
        figures.sort(key=lambda pair: pair[1].median)
        del figures[1:-1]
    for place, (name, figure) in enumerate(figures, 1):
        yield Stressed(typical_time(figure))
        yield f" with {name}" + {0: f" (fault: {subject}).", 1: " and "}.get(len(figures) - place, ", ")
    if row.conclusion != "differs":
        yield _ENDINGS[row.conclusion]
    else:
        yield f" {'The difference is' if len(row.measured) == 2 else 'Some differences are'} more than noise."


def _losses(summary: ComparisonSummary) -> Iterator[str]:
    for place, sentence in enumerate(_loss_sentences(summary)):
        yield from (" ", *sentence) if place else sentence


def _loss_sentences(summary: ComparisonSummary) -> Iterator[list[str]]:
    rows = _rows(summary, "lost_writes")
    losers, clean, unchecked = [], {}, []
    for column in summary.configurations:
        own = [(row, row.measured[column.name]) for row in rows if column.name in row.measured]
        if any(any(figure.values) for _, figure in own):
            row, figure = max(own, key=lambda pair: sum(pair[1].values))
            losers.append(_what_was_lost(column.name, subject_of(row, summary), figure))
        elif column.lost_data:
            losers.append([Stressed(f"{column.name} lost data"), ", with no one fault to blame."])
        elif own:
            clean[column.name] = sum(len(figure.values) for _, figure in own)
        else:
            unchecked.append(column.name)
    yield from losers[:_MOST_NAMED]
    if len(losers) > _MOST_NAMED:
        yield [f"Data was also lost with {plural(len(losers) - _MOST_NAMED, 'other configuration')}."]
    if clean:
        least = "" if len(set(clean.values())) == 1 else "at least "
        trials = least + plural(min(clean.values()), "trial") + (" each" if len(clean) > 1 else "")
        yield [Stressed(f"{_named(list(clean))} lost no writes"), f" in {trials}."]
    if unchecked:
        yield [f"Nothing checked for lost writes{f' with {_named(unchecked)}' if losers or clean else ''}."]


def _what_was_lost(name: str, fault: str, figure: Figure) -> list[str]:
    losses = losses_of(figure)
    typically = "" if losses[0] == losses[-1] else "typically "
    return [
        Stressed(f"{name} lost data"),
        f" in {trials_with_losses(figure)}: {typically}",
        Stressed(plural(round(statistics.median(losses)), "acknowledged write")),
        " each time" if len(losses) > 1 else "",
        f", made over {show_duration(figure.lost_s)}" if figure.lost_s else "",
        f" (fault: {fault}).",
    ]


def _anomalies(summary: ComparisonSummary) -> Iterator[str]:
    found = [
        f"{in_a_list([f'{kind} ({count:,})' for kind, count in column.anomalies.items()])} with {column.name}"
        for column in summary.configurations
        if column.anomalies
    ]
    if found:
        more = "; and more with others" if len(found) > _MOST_NAMED else ""
        yield f"The consistency check found {'; '.join(found[:_MOST_NAMED])}{more}."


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
