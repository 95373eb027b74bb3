"""Writes the reports of a stress test: for the terminal, as HTML and as JUnit XML."""

from collections.abc import Iterator, Sequence

from markupsafe import Markup

from shaketable.checkers.leaks.verdict import rate_in_words
from shaketable.checkers.readings import Readings
from shaketable.control.chart import ShadedSpan, render_meters
from shaketable.control.summary import HoldSummary
from shaketable.core.history.folder import History
from shaketable.core.printable import one_line
from shaketable.core.quantities import Unit, show_quantity
from shaketable.core.units import plural, show_duration
from shaketable.meters.events import StressStarted
from shaketable.methods.stress.analysis import StressAnalysis, StressSummary, analyse_stress
from shaketable.methods.stress.events import LoadTried, Shocked
from shaketable.reporting import words
from shaketable.reporting.drawing import DOWN, FAULT
from shaketable.reporting.html import render_page
from shaketable.reporting.junit import JunitCase, render_junit
from shaketable.reporting.report import REPORT, Report
from shaketable.reporting.text import table, verdict_lines

_Table = list[Sequence[str]]

_SHAPES = {
    "grows": "leaks",
    "input-falls": "leaks",
    "flat": "is flat",
    "levels-off": "levels off",
    "slows": "grows ever more slowly",
    "sawtooth": "rises, and falls back",
    "steps": "grows in steps, and may step again",
    "swings": "swings widely, and ever higher",
    "unclear": "not known",
}
_BOUNDS = {"range": "That is the top of the range.", "tester": "The tester could send no more.", "requirements": ""}


def report(history: History) -> Report:
    analysis = analyse_stress(history)
    summary = analysis.summary
    files = {"junit.xml": lambda: render_junit(summary, _cases(summary)), REPORT: lambda: _html(analysis)}
    return Report(summary, lambda: _text(analysis), files, lambda: _headline(analysis.summary))


def _headline(summary: StressSummary) -> str:
    passed = [
        "The setpoint was held." if len(summary.holds) == 1 else "",
        "All the setpoints were held." if len(summary.holds) > 1 else "",
        "No leak was seen." if summary.leak is False else "",
        "The inputs were screened." if summary.screening else "",
        "The highest load was found." if summary.highest_load else "",
        "The system recovered each time." if summary.shocks else "",
    ]
    return words.headline(summary, " ".join(filter(None, passed)) or "The system carried the load.")


def _sentences(summary: StressSummary, started: StressStarted) -> Iterator[str]:
    """Yield the results that read better as sentences than as tables."""
    for each in summary.screening:
        found, inputs = ", ".join(each.matter) or "none", plural(len(started.inputs), "input")
        yield f"Of {inputs}, these move '{each.meter}': {found}. It took {plural(each.runs, 'run')}."
    if highest := summary.highest_load:
        load = f"{highest.input}={started.size_in_words(highest.input, highest.load)}"
        held = f"The highest load that met the requirements was {load}, held for {show_duration(highest.held_s)}."
        if highest.high is not None:
            held += f" The limit lies between that and {started.size_in_words(highest.input, highest.high)}."
        yield f"{held} {_BOUNDS[highest.bounded_by]}".strip()
    for shock in summary.shocks:
        if shock.felt and shock.recovery_s is not None:
            yield f"After '{shock.name}' the system recovered in {show_duration(shock.recovery_s)}."
    if summary.tester.cpu is not None:
        cpu, memory = show_quantity(summary.tester.cpu, "cpu"), show_quantity(summary.tester.peak_rss, "bytes")
        yield f"The tester used {cpu} of a core, and at most {memory}."


def _holds(summary: StressSummary, started: StressStarted) -> _Table:
    rows: _Table = [("meter", "setpoint", "last reading", "last input", "settled after", "overshoot", "mean error")]
    for each in summary.holds:
        rows.append(
            (
                each.meter,
                ", ".join(show_quantity(level, each.unit) for level in each.levels),
                show_quantity(each.last.reading if each.last else None, each.unit),
                f"{each.input}={started.size_in_words(each.input, each.last.input)}" if each.last else "-",
                _settled_after(each, started),
                words.share(each.overshoot),
                "-" if each.mean_error is None else f"{each.mean_error:+.1%}",
            )
        )
    return rows


def _settled_after(hold: HoldSummary, started: StressStarted) -> str:
    if hold.settling_s is None:
        return "never"
    after = plural(hold.settling_readings or 0, "case") if started.by_case else words.duration(hold.settling_s)
    return after if hold.settled else f"{after}, then left"


def _signed(value: float, unit: Unit) -> str:
    return f"+{show_quantity(value, unit)}" if value > 0 else show_quantity(value, unit)


def _trends(summary: StressSummary) -> _Table:
    rows: _Table = [("meter", "over time", "growth", "99% interval", "exhausted in")]
    for each in summary.trends:
        rates = [each.rate_per_s, each.rate_low_per_s, each.rate_high_per_s]
        rate, low, high = ("-" if rate is None else rate_in_words(rate, each.unit) for rate in rates)
        rows.append(
            (
                each.meter,
                _SHAPES[each.shape],
                rate,
                "-" if low == "-" else f"{low} to {high}",
                words.duration(each.exhaustion_s),
            )
        )
    return rows


def _tables(summary: StressSummary, started: StressStarted) -> dict[str, _Table]:
    """Return the tables that have any rows, by title. The first row of each is its heading."""
    effects = [
        (each.meter, " with ".join(one.inputs), _signed(one.effect, each.unit))
        for each in summary.screening
        for one in each.effects
    ]
    trials = [
        (
            each["purpose"],
            started.inputs_in_words(each["inputs"]),
            f"{each['ok']:,} of {each['calls']:,}",
            words.duration(each["p99_s"]),
            {True: "met", False: "not met", None: "not sent in time"}[each["met"]],
        )
        for each in summary.trials
    ]
    calls = [
        (
            name,
            f"{found.calls:,}",
            words.share(found.request_availability),
            *map(words.duration, (found.latency_s.p50, found.latency_s.p99)),
        )
        for name, found in summary.operations.items()
    ]
    tables: dict[str, _Table] = {
        "Holds": _holds(summary, started),
        "Leaks": _trends(summary),
        "Inputs that matter": [("meter", "inputs", "effect, from low to high"), *effects],
        "Calls": [("operation", "calls", "ok", "p50", "p99"), *calls],
        "Trials": [("trial", "load", "calls ok", "p99", "requirements"), *trials],
    }
    return {title: rows for title, rows in tables.items() if len(rows) > 1}


def _text(analysis: StressAnalysis) -> str:
    summary, started, lines = analysis.summary, analysis.readings.started, []
    if started:
        for rows in _tables(summary, started).values():
            lines += ["", *table([list(map(one_line, row)) for row in rows])]
        lines += ["", *map(one_line, _sentences(summary, started))]
    return "\n".join([*lines, *verdict_lines(summary, _headline(summary))])


def _cases(summary: StressSummary) -> Iterator[JunitCase]:
    for hold in summary.holds:
        case = JunitCase("holds", hold.meter)
        if not hold.settled:
            case = case._replace(trouble="skipped", messages=["The meter did not settle. See the verdict."])
        yield case
    for trend in summary.trends:
        case = JunitCase("leaks", trend.meter, messages=[f"'{trend.meter}': {_SHAPES[trend.shape]}."])
        if trend.leak:
            case = case._replace(trouble="failure")
        elif trend.leak is None:
            case = case._replace(trouble="skipped")
        yield case


def _shaded_spans(readings: Readings) -> list[ShadedSpan]:
    """Return the overloads and denials, and then the other trials that did not meet the requirements."""
    origin = readings.started.t if readings.started else 0
    shocks = [ShadedSpan(each.start - origin, each.released - origin, FAULT) for each in readings.milestones(Shocked)]
    failed_trials = [
        ShadedSpan(each.start - origin, each.t - origin, DOWN)
        for each in readings.milestones(LoadTried)
        if each.met is False and each.purpose not in ("overload", "deny")
    ]
    return shocks + failed_trials


def _html(analysis: StressAnalysis) -> str:
    summary, readings = analysis.summary, analysis.readings
    return render_page(
        "methods/stress/report.html",
        summary=summary,
        title="Stress test",
        headline=_headline(summary),
        story=list(_sentences(summary, readings.started)) if readings.started else [],
        tables=_tables(summary, readings.started) if readings.started else {},
        meters=readings.started and readings.count and Markup(render_meters(readings, _shaded_spans(readings))),
    )
