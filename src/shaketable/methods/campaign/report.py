"""Makes the summary, the text, the HTML page, the JUnit file and the metrics of a fault campaign."""

from collections.abc import Callable, Iterator, Sequence

import msgspec
from markupsafe import Markup

from shaketable.checkers.analysis import Analysis, analyse_campaign
from shaketable.checkers.durability.report import durability_in_words
from shaketable.checkers.outages import report as outages
from shaketable.checkers.outages import requirements
from shaketable.checkers.outages.summary import OperationSummary, ScenarioSummary
from shaketable.checkers.regression.baseline import BASELINE, render_baseline
from shaketable.core.history.folder import History
from shaketable.core.printable import one_line, without_page
from shaketable.core.units import plural
from shaketable.methods.campaign import by_fault_table, dependencies, level_report
from shaketable.methods.campaign.by_fault import results_by_fault
from shaketable.methods.campaign.comparison import downtime_charts
from shaketable.methods.campaign.metrics import METRICS, render_metrics
from shaketable.methods.campaign.summary import CampaignSummary
from shaketable.methods.campaign.timelines import lay_out_timelines
from shaketable.reporting import words
from shaketable.reporting.html import render_page
from shaketable.reporting.junit import JunitCase, render_junit
from shaketable.reporting.report import REPORT, Report
from shaketable.reporting.summary import Diagnostic
from shaketable.reporting.text import table, verdict_lines

_COLUMNS = ("operation", "calls", "availability", "by request", "total downtime", "recovery", "p50", "p99")
_MOST_NOTES = 3


def report(history: History) -> Report:
    checked, analysis = analyse_campaign(history)
    summary = CampaignSummary(**msgspec.structs.asdict(checked), **analysis.summary_keys)
    summary.by_fault, summary.unexplained = results_by_fault(analysis)
    summary.dependencies = dependencies.find_dependencies(analysis.header.scenarios, summary.scenarios)
    meters = _meters(analysis, summary) if analysis.index.has_readings else lambda: None
    cases = [case for scenario in summary.scenarios for case in _cases(scenario, len(summary.scenarios) > 1)]
    files = {
        "junit.xml": lambda: render_junit(summary, cases),
        REPORT: lambda: _html(summary, analysis, meters()),
        METRICS: lambda: render_metrics(summary),
        BASELINE: lambda: render_baseline(summary),
    }
    return Report(
        summary, lambda: _text(summary, analysis), files, lambda: _headline(summary), lambda: _markdown(summary)
    )


def _meters(analysis: Analysis, summary: CampaignSummary) -> Callable[[], Markup | None]:
    """Add the holds to the summary, and return a function that draws their chart."""
    # Late: they load NumPy, and few campaigns hold anything.
    from shaketable.control.analysis import summarise_holds
    from shaketable.control.chart import render_meters
    from shaketable.methods.campaign.level_analysis import add_levels

    readings = analysis.readings
    summary.holds = summarise_holds(readings)
    add_levels(summary, analysis.header.scenarios, readings)
    return lambda: Markup(render_meters(readings)) if readings.count else None


def _headline(summary: CampaignSummary) -> str:
    reasons = ["No anomaly was found."] if summary.consistency else []
    if any(scenario.operations for scenario in summary.scenarios):
        reasons.append(outages.why_it_passed(summary))
    has_lost = any(trial.lost_writes for result in summary.by_fault for trial in result.trials)
    loss = (
        " Acknowledged writes were lost." if has_lost or any(each.lost_writes for each in summary.unexplained) else ""
    )
    has_both = summary.findings and summary.doubts
    doubts = f" The run also has {plural(len(summary.doubts), 'doubt')}." if has_both else ""
    return words.headline(summary, " ".join(reasons)) + loss + doubts


def _what_happened(scenario: ScenarioSummary, analysis: Analysis) -> list[str]:
    return [sentence for checker in analysis.checkers for sentence in checker.describe(scenario)]


def _text(summary: CampaignSummary, analysis: Analysis) -> str:
    lines = []
    is_only_one = len(summary.scenarios) == 1
    for scenario in summary.scenarios:
        # The table of faults stands for the operations of many scenarios, which would fill screens.
        if scenario.cycles and scenario.operations and (is_only_one or not scenario.faults):
            lines += [""] if is_only_one else ["", one_line(f"Scenario {scenario.name}")]
            lines += table([_COLUMNS, *_rows(scenario)])
            lines += [f"  {sentence}" for sentence in durability_in_words(scenario.durability)]
    if summary.dependencies:
        lines += dependencies.dependency_lines(summary.dependencies)
    if summary.recovery_by_level:
        lines += ["", *table(level_report.rows(summary.recovery_by_level))]
    for checker in analysis.checkers:
        lines += checker.text_lines(analysis)
    lines += by_fault_table.fault_lines(by_fault_table.fault_rows(summary))
    return "\n".join(lines + verdict_lines(_in_brief(summary), _headline(summary)))


def _in_brief(summary: CampaignSummary) -> CampaignSummary:
    """A copy for the terminal, where many doubts and notes would push the table of faults off the screen."""
    notes, rest = summary.notes, summary.notes[_MOST_NOTES:]
    if len(rest) > 1:
        notes = [*notes[:_MOST_NOTES], Diagnostic("more", f"The report has {len(rest):,} more notes.")]
    return msgspec.structs.replace(summary, doubts=words.first_of_each_kind(summary.doubts), notes=notes)


def _markdown(summary: CampaignSummary) -> list[str]:
    sections = dependencies.dependency_markdown(summary.dependencies) if summary.dependencies else []
    return [*by_fault_table.fault_markdown(by_fault_table.fault_rows(summary)), *sections]


def _rows(scenario: ScenarioSummary) -> Iterator[Sequence[str]]:
    for name, found in scenario.operations.items():
        yield (
            one_line(name),
            f"{found.calls:,}",
            words.share(found.availability),
            words.share(found.request_availability),
            outages.downtime(found),
            outages.recovery(found),
            words.duration(found.latency_s.p50),
            words.duration(found.latency_s.p99),
        )


def _cases(scenario: ScenarioSummary, is_one_of_several: bool) -> Iterator[JunitCase]:
    """A case for each operation, and one for whatever else went wrong in the scenario."""
    for name, found in scenario.operations.items():
        yield _case(scenario, name, found)
    if findings := [finding.message for finding in scenario.findings if finding.kind != "requirement"]:
        yield JunitCase(scenario.name, "findings", trouble="failure", messages=findings)
    elif scenario.doubts and is_one_of_several and not scenario.findings:
        messages = [f"Inconclusive: {doubt.message}" for doubt in scenario.doubts]
        yield JunitCase(scenario.name, "doubts", trouble="error", messages=messages)


def _case(scenario: ScenarioSummary, name: str, found: OperationSummary) -> JunitCase:
    """The JUnit case of one operation, which fails if the operation broke a requirement."""
    output = (
        f"availability {words.share(found.availability)}, total downtime {outages.downtime(found)}, "
        f"recovery {outages.recovery(found)}, {found.calls} calls"
    )
    case = JunitCase(scenario.name, name, found.observed_s, output=output)
    broken = [
        f"The {requirements.title(judgement)} was {requirements.shortfall(judgement)}."
        for judgement in found.requirements
        if judgement.met is False
    ]
    if broken:
        return case._replace(trouble="failure", messages=broken)
    if not scenario.cycles:
        return case._replace(trouble="skipped", messages=["The run ended before this scenario. See the verdict."])
    if not found.outcomes["ok"] or any(judgement.met is None for judgement in found.requirements):
        return case._replace(trouble="skipped", messages=["Not enough was measured. See the verdict."])
    return case


def _by_level(summary: CampaignSummary) -> Markup | None:
    """The chart of recovery time against the level of stress, if the campaign has levels."""
    operations = [found for scenario in summary.scenarios for found in scenario.operations.values()]
    limits_s = {each.limit for found in operations for each in found.requirements if each.name == "recovery"}
    limit_s = limits_s.pop() if len(limits_s) == 1 else None
    return Markup(level_report.render_levels(summary.recovery_by_level, limit_s)) if summary.recovery_by_level else None


def _html(summary: CampaignSummary, analysis: Analysis, meters: Markup | None) -> str:
    return render_page(
        "methods/campaign/templates/campaign.html",
        summary=summary,
        title="Fault campaign",
        headline=_headline(summary),
        several=len(summary.scenarios) > 1,
        timelines=lay_out_timelines(analysis),
        comparisons=downtime_charts(summary.scenarios),
        meters=meters,
        by_level=_by_level(summary),
        level_rows=level_report.rows(summary.recovery_by_level),
        operations=list(dict.fromkeys(name for scenario in summary.scenarios for name in scenario.operations)),
        fault_rows=by_fault_table.fault_rows(summary),
        fault_columns=by_fault_table.COLUMNS,
        without_page=without_page,
        requirements=requirements,
        outages=outages,
        dependencies=dependencies,
        stories={scenario.name: _what_happened(scenario, analysis) for scenario in summary.scenarios},
        checker_sections=[checker.html(analysis) for checker in analysis.checkers],
    )
