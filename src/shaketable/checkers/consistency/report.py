"""Describes the results of the consistency checks, for the terminal and the HTML report."""

from collections import Counter
from collections.abc import Sequence

from markupsafe import Markup
from msgspec.structs import replace

from shaketable.checkers.consistency.summary import ConsistencySummary
from shaketable.core.printable import one_line
from shaketable.reporting.text import table

_MOST_PICTURES = 24


def _place(summary: ConsistencySummary, summaries: Sequence[ConsistencySummary]) -> str:
    """The scenario and the cycle, as far as they tell this summary from the others."""
    parts = []
    if any(each.scenario != summary.scenario for each in summaries):
        parts.append(f"{summary.scenario}")
    if any((each.cycle or 1) > 1 for each in summaries):
        parts.append(f"cycle {summary.cycle}")
    return f" ({', '.join(parts)})" if parts else ""


def _result(summary: ConsistencySummary) -> str:
    if summary.verdict == "fail":
        return ", ".join(f"{count:,} {kind}" for kind, count in summary.counts.items())
    return "held" if summary.verdict == "pass" else "not settled"


def _rows(summaries: Sequence[ConsistencySummary]) -> list[tuple[str, ...]]:
    return [
        (
            one_line(each.model + _place(each, summaries)),
            each.claim,
            *(f"{count:,}" for count in each.outcomes.values()),
            _result(each),
        )
        for each in summaries
    ]


def consistency_lines(summaries: Sequence[ConsistencySummary]) -> list[str]:
    """One row for each model, over all the cycles."""
    models = dict.fromkeys(each.model for each in summaries)
    totals = [_total([each for each in summaries if each.model == model]) for model in models]
    return ["", *table([("model", "claim", "ok", "failed", "unknown", "result"), *_rows(totals)])]


def _total(summaries: Sequence[ConsistencySummary]) -> ConsistencySummary:
    outcomes: Counter[str] = Counter()
    counts: Counter[str] = Counter()
    for each in summaries:
        outcomes.update(each.outcomes)
        counts.update(each.counts)
    return replace(
        summaries[0],
        scenario=None,
        cycle=None,
        outcomes=outcomes,
        counts=counts,
        anomalies=[anomaly for each in summaries for anomaly in each.anomalies],
        doubts=[doubt for each in summaries for doubt in each.doubts],
    )


def consistency_html(summaries: Sequence[ConsistencySummary]) -> Markup:
    """The table of results, and each example of an anomaly with its picture."""
    from shaketable.checkers.consistency.judging import origin_of
    from shaketable.checkers.consistency.pictures import anomaly_picture
    from shaketable.reporting.html import render_page

    groups = [
        (
            kind + _place(summary, summaries),
            origin_of(summary, kind).evidence,
            [each for each in summary.anomalies if each.kind == kind],
        )
        for summary in summaries
        for kind in summary.times
    ]
    page = render_page(
        "checkers/consistency/templates/consistency.html",
        rows=list(zip(summaries, _rows(summaries), strict=True)),
        groups=groups[:_MOST_PICTURES],
        left_out=[anchor for _, anchor, _ in groups[_MOST_PICTURES:]],
        picture=lambda example: anomaly_picture(example.anomaly()),
    )
    return Markup(page)
