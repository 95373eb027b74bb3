"""Writes the reports of robustness tests.

The two tables follow Tables 2 and 3 of "State-Based Robustness Testing of IaaS Cloud Platforms".
"""

from collections import defaultdict
from collections.abc import Iterator

from markupsafe import Markup

from shaketable.core.history.folder import History
from shaketable.core.printable import one_line, printable
from shaketable.core.units import plural
from shaketable.methods.robustness.analysis import Counts, RobustnessFinding, RobustnessSummary, analyse_robustness
from shaketable.methods.robustness.events import NO_ORDER
from shaketable.methods.robustness.options import MODES
from shaketable.methods.robustness.race_counts import race_sentences
from shaketable.reporting import words
from shaketable.reporting.findings import in_ranked_order
from shaketable.reporting.findings_text import detailed_finding_lines
from shaketable.reporting.html import render_page
from shaketable.reporting.junit import JunitCase, render_junit
from shaketable.reporting.lanes import Bar, lanes_svg
from shaketable.reporting.report import REPORT, Report
from shaketable.reporting.text import table, verdict_lines

_CLASSES = {"input": "input", "concurrency": "concurrency", "state": "state alone"}
_LONGEST_CURL = 1000
_MOST_UNREACHED = 10


def report(history: History) -> Report:
    analysis = analyse_robustness(history)
    summary = analysis.summary
    files = {
        "junit.xml": lambda: render_junit(summary, _cases(summary)),
        REPORT: lambda: _html(summary, _meters(history) if analysis.has_readings else None),
    }
    return Report(summary, lambda: _text(summary), files, lambda: _headline(summary))


def _meters(history: History) -> Markup:
    # Late: they load NumPy, and few runs hold anything.
    from shaketable.checkers.readings import Readings
    from shaketable.control.chart import render_meters

    return Markup(render_meters(Readings(history)))


def _findings(summary: RobustnessSummary) -> list[RobustnessFinding]:
    return list(in_ranked_order(summary, RobustnessFinding))


def _headline(summary: RobustnessSummary) -> str:
    if summary.method == "replay":
        return words.headline(summary, "The cases no longer fail.")
    passed, races = f"No finding in {plural(summary.cases, 'case')}", summary.races
    if races.beyond_model:
        unjudged = plural(races.beyond_model, "race") if races.by_model else "any race"
        passed += f", but the model could not judge {unjudged}"
    return words.headline(summary, f"{passed}.")


def _about(finding: RobustnessFinding) -> str:
    others = "".join(
        f" The values of {name} that cause it: {', '.join(labels)}."
        for name, labels in finding.values.items()
        if len(labels) > 1
    )
    again = f"Reproduced {finding.reproduced} of {plural(finding.attempts, 'time')}"
    if not finding.reproduced:
        again = again if finding.attempts else "It could not be tried again"
        again += ", so it may not need all of these factors"
    explains = plural(finding.cases, "failure")
    return f"It depends on {_CLASSES[finding.depends_on]}, and explains {explains}.{others} {again}."


def _story(summary: RobustnessSummary) -> Iterator[str]:
    """Yield the sentences that say what the run did and what it left out."""
    yield from map(words.repeated, summary.replays)
    total = summary.total
    if summary.method == "replay" or not total.frames:
        return
    infeasible = f" {plural(total.infeasible, 'frame')} could not be run." if total.infeasible else ""
    yield (
        f"{plural(summary.cases, 'case')} in {summary.mode} mode, and {plural(summary.controls, 'control run')}. "
        f"The test space has {plural(total.space, 'combination')} of states and classes of value.{infeasible}"
    )
    yield from (f"To fit the budget, it left out {what}." for what in summary.gave_up)
    for title, counts in (("Cases with a fault", summary.faults), ("Cases under stress", summary.stress)):
        if counts:
            yield f"{title}: {'; '.join(f'{name}, {count:,}' for name, count in counts.items())}."
    yield from _unreached(summary)
    levels = [
        f"{each['level']}: {plural(each['sessions'], 'session')}, {each['in_flight']:.1f} calls at once, "
        f"median {words.duration(each['median_s'])}"
        for each in summary.calibration
    ]
    if levels:
        yield f"Calibration. {'; '.join(levels).capitalize()}."
    if summary.overlap.cases:
        concurrent = plural(summary.overlap.cases, "concurrent case")
        yield f"Other calls overlapped the call in {summary.overlap.overlapped:,} of {concurrent}."
    yield from race_sentences(summary.races)


def _unreached(summary: RobustnessSummary) -> Iterator[str]:
    by_reason: defaultdict[tuple[str | None, str], list[str]] = defaultdict(list)
    for each in summary.unreached:
        by_reason[each.operation, each.why].append(each.what)
    for (operation, why), targets in list(by_reason.items())[:_MOST_UNREACHED]:
        more = f" and {len(targets) - _MOST_UNREACHED:,} more" if len(targets) > _MOST_UNREACHED else ""
        subject = f"'{operation}' was not tested" if operation else "Nothing was tested"
        yield f"{subject} with {', '.join(targets[:_MOST_UNREACHED])}{more}: {why}"
    if len(by_reason) > _MOST_UNREACHED:
        yield f"The key `unreached` of summary.json lists all {len(summary.unreached):,} things that were not tested."


def _call(finding: RobustnessFinding) -> str:
    return words.call(finding.factors.operation, finding.arguments)


def _picture(finding: RobustnessFinding) -> Markup:
    """Draw the calls of a race on their sessions' time lines. A label has its reply, so a refusal is drawn as ok."""
    bars = [
        Bar(
            f"session {each.session}",
            each.start_s,
            each.end_s,
            f"{each.call} {each.reply}" if each.outcome in ("ok", "refused") else each.call,
            "ok" if each.outcome == "refused" else each.outcome,
            each.is_proof,
        )
        for each in sorted(finding.raced, key=lambda each: each.session)
    ]
    return lanes_svg(bars)


def _rows(summary: RobustnessSummary) -> list[tuple[str, Counts]]:
    return [*summary.operations.items(), ("Total", summary.total)] if summary.operations else []


def _ratio(counts: Counts, mode: str) -> str:
    ratio = counts.modes[mode]
    return f"{words.share(ratio.ratio)} of {ratio.tests:,}" if ratio and ratio.tests else "-"


def _finding_lines(finding: RobustnessFinding) -> Iterator[str]:
    yield one_line(f"Finding {finding.number}: {finding.message}")
    if finding.arguments and finding.kind != NO_ORDER:
        yield f"  {one_line(_call(finding))}"
    yield f"  {one_line(_about(finding))}"
    yield f"  {one_line(finding.replay)}"
    if finding.curl and len(finding.curl) <= _LONGEST_CURL:
        yield f"  {printable(finding.curl)}"


def _text(summary: RobustnessSummary) -> str:
    lines = detailed_finding_lines(summary, RobustnessFinding, _finding_lines)
    if rows := _rows(summary):
        header = ("operation", *(f"failed, {mode} mode" for mode in MODES), *(f"by {mode}" for mode in MODES))
        cells = [(one_line(n), *(_ratio(c, mode) for mode in MODES), *map(str, c.failures.values())) for n, c in rows]
        lines += ["", *table([header, *cells])]
    return "\n".join([*lines, "", *map(one_line, _story(summary)), *verdict_lines(summary, _headline(summary))])


def _cases(summary: RobustnessSummary) -> Iterator[JunitCase]:
    """Yield a JUnit case for each tested operation, and for any other that failed as traffic or in a replay."""
    findings = _findings(summary)
    for name in dict.fromkeys([*summary.operations, *(each.operation for each in findings)]):
        counts = summary.operations.get(name)
        case = JunitCase("operations", name, output=plural(counts.cases, "case") if counts else None)
        if own := [f"{each.message}\n{_call(each)}" for each in findings if each.operation == name]:
            yield case._replace(trouble="failure", messages=own)
        elif counts and counts.cases:
            yield case
        else:
            yield case._replace(trouble="skipped", messages=["No case of it was judged."])


def _html(summary: RobustnessSummary, meters: Markup | None) -> str:
    return render_page(
        "methods/robustness/report.html",
        summary=summary,
        title="Replay" if summary.method == "replay" else f"Robustness tests, {summary.mode} mode",
        headline=_headline(summary),
        story=list(_story(summary)),
        findings=[(each, _call(each), _about(each), _picture(each)) for each in _findings(summary)],
        rows=_rows(summary),
        modes=MODES,
        meters=meters,
        ratio=_ratio,
        longest_curl=_LONGEST_CURL,
    )
