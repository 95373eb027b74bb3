"""Writes the reports of a walk or a replay: text, JUnit, HTML and the saved tests."""

import re
from collections.abc import Callable, Iterator
from functools import partial

from markupsafe import Markup

from shaketable.core.history.folder import History
from shaketable.core.printable import one_line
from shaketable.core.units import plural
from shaketable.maths.chance import tries_for
from shaketable.methods.walk import drawing
from shaketable.methods.walk.analysis import OperationCount, WalkAnalysis, WalkFinding, WalkSummary, analyse_walk
from shaketable.methods.walk.events import RecordedStep
from shaketable.methods.walk.saved_test import render_test
from shaketable.reporting import graph, words
from shaketable.reporting.findings import in_ranked_order
from shaketable.reporting.findings_text import detailed_finding_lines
from shaketable.reporting.html import render_page
from shaketable.reporting.junit import JunitCase, render_junit
from shaketable.reporting.report import REPORT, Report
from shaketable.reporting.text import verdict_lines

_MOST_NAMED = 30
_MOST_MISSED = 5
_MOST_DRAWN = 3
_WIDEST_PT = 1300


def report(history: History) -> Report:
    analysis = analyse_walk(history)
    summary, source = analysis.summary, analysis.started.source
    files: dict[str, Callable[[], str]] = {"junit.xml": lambda: render_junit(summary, _cases(summary))}
    for each in _findings(summary):
        times = tries_for(each.reproduced, each.attempts, 0.01)
        files[each.test] = partial(render_test, f"test_finding_{each.number}", each.message, source, each.steps, times)
    return Report(
        summary, lambda: _text(summary), {**files, REPORT: lambda: _html(analysis)}, lambda: _headline(summary)
    )


def _findings(summary: WalkSummary) -> list[WalkFinding]:
    return list(in_ranked_order(summary, WalkFinding))


def _step(step: RecordedStep) -> str:
    text = words.call(step.operation, step.arguments)
    if step.expected == "refused":
        return f"{text}: {step.outcome}, {'as it must be' if step.outcome == 'refused' else 'but must be refused'}"
    return text if step.outcome == "ok" else f"{text}: {step.outcome}"


def _how_found(summary: WalkSummary, finding: WalkFinding) -> str:
    again = f"Reproduced {finding.reproduced} of {plural(finding.attempts, 'time')}." if finding.attempts else ""
    if summary.method == "replay":
        return again
    shrunk = ""
    if len(finding.steps) < finding.original_steps:
        shrunk = f", and shrunk from {finding.original_steps:,} steps in {plural(finding.executions, 'session')}"
    hits = f" The walk hit it {finding.hits:,} times." if finding.hits > 1 else ""
    return f"Found at step {finding.found_at:,}{shrunk}.{hits} {again or 'It was not tried again.'}"


def _story(summary: WalkSummary) -> Iterator[str]:
    """Yield the sentences that say what the run did and covered."""
    yield from map(words.repeated, summary.replays)
    if summary.method == "replay" and not summary.replays:
        yield f"It replayed {plural(summary.steps, 'step')} in {plural(summary.sessions, 'session')}."
    if summary.method == "replay" or not summary.steps:
        return
    ended = f"It ended because {summary.ended_because}." if summary.ended_because else "It was cut short."
    yield f"{plural(summary.steps, 'step')} in {plural(summary.sessions, 'session')}. {ended}"
    if (faults := summary.faults).injected:
        yield f"It injected {plural(faults.injected, 'fault')}. Calls with no clear answer: {faults.unclear:,}."
    if faults.undecided:
        yield f"It abandoned {plural(faults.undecided, 'session')} that the model could not follow after those calls."
    counts = summary.coverage.counts
    parts = [
        f"{each.covered:,} of {each.known:,} {name.replace('_', ' ')}" for name, each in counts.items() if each.known
    ]
    so_far = ""
    if not summary.coverage.exhaustive:
        so_far = " The model is too large to explore fully, so the totals count only what was seen."
    yield f"Covered {', '.join(parts)}.{so_far}"
    never_ran = {each.operation for each in summary.never_ran}
    # Transitions that differ only in where they lead have the same name.
    missed = list(dict.fromkeys(str(each) for each in summary.coverage.missed if each.operation not in never_ran))
    if missed:
        more = " The summary names more in coverage.missed." if len(missed) > _MOST_MISSED else ""
        yield f"Not covered: {'; '.join(missed[:_MOST_MISSED])}.{more}"
    if summary.requirements_missed:
        yield f"Requirements not met: {', '.join(summary.requirements_missed[:_MOST_NAMED])}."


def _headline(summary: WalkSummary) -> str:
    if summary.offline:
        return words.headline(summary, "The model was walked offline. No system was tested.")
    passed = "The steps no longer fail." if summary.replays else f"No finding in {plural(summary.steps, 'step')}."
    return words.headline(summary, passed)


def _finding_lines(summary: WalkSummary, finding: WalkFinding) -> Iterator[str]:
    yield one_line(f"Finding {finding.number}: {finding.message}")
    yield from (f"  {at:>2}. {one_line(_step(step))}" for at, step in enumerate(finding.steps, start=1))
    yield f"  {_how_found(summary, finding)}"
    yield f"  Saved in the run folder as {finding.test}"


def _text(summary: WalkSummary) -> str:
    lines = []
    for number, steps in enumerate(summary.walks or (), start=1):
        lines += [f"Session {number}"]
        for step in steps:
            comment = " (must be refused)" if step["expected"] == "refused" else ""
            lines.append(f"  {one_line(words.call(step['operation'], step['arguments']))}{comment}")
    lines += detailed_finding_lines(summary, WalkFinding, partial(_finding_lines, summary))
    lines += ["", *map(one_line, _story(summary))]
    by_reason: dict[str, list[str]] = {}
    for never in summary.never_ran[:_MOST_NAMED]:
        by_reason.setdefault(never.reason, []).append(never.operation)
    lines += [one_line(f"  never ran: {', '.join(names)}: {reason}") for reason, names in by_reason.items()]
    if len(summary.never_ran) > _MOST_NAMED:
        lines.append(f"  The report names {len(summary.never_ran) - _MOST_NAMED:,} more that never ran.")
    return "\n".join(lines + verdict_lines(summary, _headline(summary)))


def _cases(summary: WalkSummary) -> Iterator[JunitCase]:
    reasons = {each.operation: each.reason for each in summary.never_ran}
    # A vertex may fail after a jump between drawn models, and a jump is not among the operations.
    counts = dict(summary.operations)
    for finding in _findings(summary):
        counts.setdefault(finding.operation, OperationCount(0, 0, 0))
    for name, count in counts.items():
        own = [each for each in _findings(summary) if each.operation == name]
        case = JunitCase(
            "operations", name, output=f"{plural(count.calls, 'call')}, {plural(count.refusals, 'refusal')}"
        )
        if own:
            yield case._replace(
                trouble="failure", messages=[t for each in own for t in (each.message, *map(_step, each.steps))]
            )
        elif name in reasons or summary.offline:
            yield case._replace(
                trouble="skipped", messages=[f"It never ran: {reasons.get(name, 'the walk was offline')}."]
            )
        elif count.calls:
            yield case


def _html(analysis: WalkAnalysis) -> str:
    summary, started = analysis.summary, analysis.started
    svg, marks = "", set()
    if started.states > 1:
        drawn = drawing.draw(
            started.picture, started.states, started.exhaustive, analysis.covered, analysis.found[:_MOST_DRAWN]
        )
        drawn = drawing.thinned(drawn)
        svg, marks = graph.render_svg(drawn), graph.marks_drawn(drawn)
    width = re.search(r'width="(\d+)', svg)
    return render_page(
        "methods/walk/report.html",
        summary=summary,
        title="Replay" if summary.method == "replay" else f"Walk with the {summary.strategy} strategy",
        headline=_headline(summary),
        story=list(_story(summary)),
        findings=[(each, list(map(_step, each.steps)), _how_found(summary, each)) for each in _findings(summary)],
        picture=Markup(svg),
        marks=marks,
        is_wide=width is not None and int(width[1]) > _WIDEST_PT,
        reasons={each.operation: each.reason for each in summary.never_ran},
    )
