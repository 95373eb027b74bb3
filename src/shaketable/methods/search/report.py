"""Makes the summary, the text, the HTML page and the JUnit file of a search, and the campaign of each finding."""

from collections.abc import Callable, Iterator
from functools import partial

from shaketable.core.history.folder import History
from shaketable.core.printable import one_line
from shaketable.core.units import plural, show_duration
from shaketable.methods.search import words as search_words
from shaketable.methods.search.events import TrackedFinding
from shaketable.methods.search.files import finding_file, finding_text
from shaketable.methods.search.picture import picture_of
from shaketable.methods.search.record import SearchRecord
from shaketable.methods.search.summary import SearchFinding, SearchSummary, summarise
from shaketable.methods.search.words import outcome_in_words, schedule_in_words
from shaketable.reporting import words
from shaketable.reporting.findings import in_ranked_order
from shaketable.reporting.findings_text import detailed_finding_lines
from shaketable.reporting.html import render_page
from shaketable.reporting.junit import JunitCase, render_junit
from shaketable.reporting.report import REPORT, Report
from shaketable.reporting.text import table, verdict_lines

_MOST_TRIALS_SHOWN = 2000


def report(history: History) -> Report:
    record = SearchRecord.of(history, with_features=False)
    summary = summarise(history.header(), record)
    files: dict[str, Callable[[], str]] = {
        "junit.xml": lambda: render_junit(summary, _cases(summary, record)),
        REPORT: lambda: _html(summary, record),
    }
    if record.plan:
        for finding in record.findings.values():
            files[finding_file(finding)] = partial(finding_text, record.plan.template, finding)
    return Report(summary, lambda: _text(summary, record, history), files, lambda: _headline(summary))


def _findings(summary: SearchSummary) -> list[SearchFinding]:
    return list(in_ranked_order(summary, SearchFinding))


def _headline(summary: SearchSummary) -> str:
    return words.headline(summary, f"The system withstood {plural(summary.passed_trials, 'schedule')} of faults.")


def _how_it_was_found(finding: TrackedFinding, also_in: list[int]) -> str:
    count = len(finding.schedule)
    if not count:
        found = f"It needs no fault, and first showed in trial {finding.trial}"
    elif count < finding.original_faults:
        found = f"It was found in trial {finding.trial}, and shrunk from {finding.original_faults} faults to {count}"
    else:
        found = f"It was found in trial {finding.trial}"
    sentences = [f"Reproduced {finding.reproduced} of {plural(finding.attempts, 'time')}.", f"{found}."]
    if count and finding.reproduced == 1 < finding.attempts:
        sentences.append("This schedule failed only once, so the failure is rare or has another cause.")
    elif finding.reproduced < finding.attempts:
        sentences.append("The failure comes and goes, so a repeat may pass.")
    if count and finding.shrinking != "done":
        sentences.append("The shrinking was cut short, so a simpler schedule may do.")
    if also_in:
        sentences.append(f"It also showed in {plural(len(also_in), 'other trial')}.")
    return " ".join(sentences)


def _story(summary: SearchSummary, record: SearchRecord) -> list[str]:
    counts = (
        f"{summary.passed_trials} passed, {summary.failed_trials} failed, {summary.inconclusive_trials} inconclusive"
    )
    story = [f"The search ran {plural(summary.trials, 'trial')} with faults: {counts}."]
    if summary.shrinking_trials:
        story.append(f"It ran {summary.shrinking_trials:,} more to shrink and repeat the failures.")
    if record.plan and record.plan.earlier_s:
        story.append(f"The search was resumed after {show_duration(record.plan.earlier_s)}.")
    if pairs := summary.coverage.pairs:
        tried = sum(any(pair.trials.values()) for pair in pairs)
        story.append(f"It tried {tried} of {plural(len(pairs), 'ordered pair')} of faults.")
    if outage := summary.longest_outage:
        schedule = next(trial.schedule for trial in record.trials if trial.folder == outage.evidence)
        length = ("at least " if outage.open else "") + show_duration(outage.downtime_s)
        story.append(f"The longest outage was {length}, of '{outage.operation}', under: {schedule_in_words(schedule)}.")
    elif summary.trials:
        story.append("No trial had an outage.")
    return story


def _finding_lines(record: SearchRecord, history: History, saved: SearchFinding) -> Iterator[str]:
    finding = record.findings[saved.number]
    yield one_line(f"Finding {saved.number}: {schedule_in_words(finding.schedule)}")
    yield from (f"  {one_line(symptom.message)}" for symptom in finding.symptoms)
    yield f"  {_how_it_was_found(finding, saved.also_in)}"
    yield f"  To repeat it: shaketable run {one_line(str(history.path.parent / saved.campaign))}"


def _text(summary: SearchSummary, record: SearchRecord, history: History) -> str:
    rows: list[tuple[str, ...]] = [("fault", "trials", "roles not tried")]
    for name, count in summary.coverage.faults.items():
        untried = [role for role, trials in summary.coverage.roles[name].items() if not trials]
        rows.append((one_line(name), f"{count:,}", ", ".join(untried) or "-"))
    if not any(summary.coverage.roles.values()):
        rows = [row[:2] for row in rows]
    lines = ["", *table(rows), "", *(f"  {one_line(sentence)}" for sentence in _story(summary, record))]
    lines += detailed_finding_lines(summary, SearchFinding, partial(_finding_lines, record, history))
    return "\n".join(lines + verdict_lines(summary, _headline(summary)))


def _cases(summary: SearchSummary, record: SearchRecord) -> Iterator[JunitCase]:
    """A case for each finding and for each trial. A trial that failed is skipped, since its finding has the failure."""
    for each in _findings(summary):
        finding = record.findings[each.number]
        messages = [each.message, schedule_in_words(finding.schedule), _how_it_was_found(finding, each.also_in)]
        yield JunitCase("findings", f"finding {each.number}: {each.kind}", trouble="failure", messages=messages)
    for trial in record.explored:
        case = JunitCase("trials", f"trial {trial.number}", trial.took_s, output=schedule_in_words(trial.schedule))
        is_good = trial.result.outcome == "pass"
        yield case if is_good else case._replace(trouble="skipped", messages=[outcome_in_words(trial)])


def _html(summary: SearchSummary, record: SearchRecord) -> str:
    by_folder = {trial.folder: trial for trial in record.trials}
    findings = []
    for each in _findings(summary):
        finding, trial = record.findings[each.number], by_folder.get(each.evidence)
        findings.append((finding, each, _how_it_was_found(finding, each.also_in), trial and picture_of(trial)))
    return render_page(
        "methods/search/report.html",
        summary=summary,
        title="Search of fault schedules",
        headline=_headline(summary),
        story=_story(summary, record),
        findings=findings,
        roles=[role for role in search_words.ROLES if any(role in own for own in summary.coverage.roles.values())],
        pairs={(pair.first, pair.second): pair.trials for pair in summary.coverage.pairs},
        trials=record.trials[:_MOST_TRIALS_SHOWN],
        trials_left_out=max(0, len(record.trials) - _MOST_TRIALS_SHOWN),
        say=search_words,
    )
