"""Writes the reports of tests from a spec: the terminal's text, the page, JUnit XML and each finding's script."""

import shlex
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from markupsafe import Markup
from msgspec import structs

from shaketable.core.history.folder import History
from shaketable.core.printable import cut, one_line
from shaketable.core.units import plural
from shaketable.openapi.findings import wording
from shaketable.openapi.findings.analysis import analyse_api
from shaketable.openapi.findings.script import script_of
from shaketable.openapi.findings.summary import ApiFinding, ApiSummary, UntestedOperation
from shaketable.reporting.findings import in_ranked_order
from shaketable.reporting.html import render_page
from shaketable.reporting.junit import JunitCase, render_junit
from shaketable.reporting.lanes import Bar, lanes_svg
from shaketable.reporting.report import REPORT, Report
from shaketable.reporting.summary import Diagnostic
from shaketable.reporting.text import verdict_lines

# The terminal shows this many findings in full, and then this many on one line each.
_IN_FULL, _IN_BRIEF = 5, 7
_MOST_STEPS = 6
_MOST_NAMES = 3
_COLUMNS = 160


def report(history: History) -> Report:
    analysis = analyse_api(history)
    summary = analysis.summary
    files: dict[str, Callable[[], str]] = {
        "junit.xml": lambda: render_junit(summary, _junit_cases(summary)),
        REPORT: lambda: _html(summary),
    }
    for each in _findings(summary):
        if each.script:
            files[each.script] = partial(script_of, analysis.proofs[each.number], analysis.started, each.message)
    return Report(summary, lambda: _text(summary, history.path.parent), files, lambda: wording.headline(summary))


def _findings(summary: ApiSummary) -> list[ApiFinding]:
    return list(in_ranked_order(summary, ApiFinding))


def _by_kind(summary: ApiSummary) -> dict[str, list[ApiFinding]]:
    kinds = defaultdict(list)
    for each in _findings(summary):
        kinds[each.kind].append(each)
    return kinds


def _text(summary: ApiSummary, folder: Path) -> str:
    findings = _findings(summary)
    in_full = [each for each in findings if each.kind != "invalid-accepted"][:_IN_FULL]
    rest = [each for each in findings if each not in in_full]
    lines = [line for each in in_full for line in ("", *_finding_lines(each, folder))]
    if rest:
        lines += ["", *(cut(f"Finding {each.number}: {each.message}", _COLUMNS) for each in rest[:_IN_BRIEF])]
    if len(rest) > _IN_BRIEF:
        lines.append(f"The report has {plural(len(rest) - _IN_BRIEF, 'more finding')}.")
    lines += ["", *map(one_line, wording.story(summary))]
    reasons = _by_reason(summary.never_succeeded)
    for why, names in reasons[:_MOST_NAMES]:
        lines.append(f"  {cut(f'No 2xx for {wording.some_of(names, _MOST_NAMES)}: {why}', _COLUMNS)}")
    if others := sum(len(names) for _, names in reasons[_MOST_NAMES:]):
        lines.append(f"  The report says why {others:,} more got none.")
    kinds = " ".join(f"{wording.kind_title(kind)}: {len(own):,}." for kind, own in _by_kind(summary).items())
    headline = one_line(f"{wording.headline(summary)} {kinds}")
    lines += verdict_lines(structs.replace(summary, notes=_first_notes(summary)), headline)
    return "\n".join(lines)


def _first_notes(summary: ApiSummary) -> list[Diagnostic]:
    """The first few notes of each kind, and one that counts the others."""
    seen: Counter[str] = Counter()
    notes = []
    for note in summary.notes:
        seen[note.kind] += 1
        if seen[note.kind] <= _MOST_NAMES:
            notes.append(note)
    if others := len(summary.notes) - len(notes):
        notes.append(Diagnostic("more", f"The report has {plural(others, 'more note')}."))
    return notes


def _finding_lines(finding: ApiFinding, folder: Path) -> Iterator[str]:
    yield one_line(f"Finding {finding.number}: {finding.message}")
    steps = [cut(f"{place}. {step}", _COLUMNS) for place, step in enumerate(finding.steps, start=1)]
    if len(steps) > _MOST_STEPS:
        steps = ["...", *steps[1 - _MOST_STEPS :]]
    yield from (f"  {step}" for step in steps)
    about = [f"Its site is {finding.site}."] if finding.site else []
    if len(finding.operations) > 1:
        about.append(f"It also shows in {wording.some_of(finding.operations[1:], _MOST_NAMES)}.")
    yield f"  {one_line(' '.join([*about, wording.repeats_sentence(finding)]))}"
    if finding.script:
        yield f"  {one_line(f'python3 {shlex.quote(str(folder / finding.script))}')}"


def _by_reason(operations: list[UntestedOperation]) -> list[tuple[str, list[str]]]:
    """Each reason with the operations that it holds for, the commonest first."""
    names = defaultdict(list)
    for each in operations:
        names[each.why].append(each.operation)
    return sorted(names.items(), key=lambda item: -len(item[1]))


def _junit_cases(summary: ApiSummary) -> Iterator[JunitCase]:
    """Yield a case for each operation under test, and for any other that failed."""
    findings = _findings(summary)
    reasons = {each.operation: each.why for each in summary.never_succeeded}
    for name in dict.fromkeys([*summary.operations, *(name for each in findings for name in each.operations)]):
        counts = summary.operations.get(name)
        case = JunitCase("operations", name, output=plural(counts.requests, "request") if counts else None)
        own = [each for each in findings if name in each.operations]
        if own:
            messages = ["\n".join([f"Finding {each.number}: {each.message}", *each.steps]) for each in own]
            yield case._replace(trouble="failure", messages=messages)
        elif counts and counts.succeeded:
            yield case
        else:
            yield case._replace(trouble="skipped", messages=[reasons.get(name, "It got no 2xx.")])


def _picture(finding: ApiFinding) -> Markup:
    """Draw the requests of a race on their time lines. A label has its status, so any reply is drawn as ok."""
    zero = min((each.start_s for each in finding.raced), default=0.0)
    bars = []
    for place, each in enumerate(finding.raced, start=1):
        label, outcome = (f"{each.operation} {each.status}", "ok") if each.status else (each.operation, "info")
        is_culprit = (each.status or 0) >= 500
        bars.append(Bar(f"client {place}", each.start_s - zero, each.end_s - zero, label, outcome, is_culprit))
    return lanes_svg(bars)


def _html(summary: ApiSummary) -> str:
    titles = {"replay": "Replay", "walk": "Walk"}
    return render_page(
        "openapi/findings/report.html",
        summary=summary,
        title=f"{titles.get(summary.method, 'Robustness tests')} at {summary.url}",
        headline=wording.headline(summary),
        story=list(wording.story(summary)),
        kinds=_by_kind(summary),
        never_succeeded=_by_reason(summary.never_succeeded),
        left_out=_by_reason(summary.left_out),
        picture=_picture,
        wording=wording,
    )
