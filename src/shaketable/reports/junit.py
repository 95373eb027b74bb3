"""JUnit XML: a case for the verdict, and one for each operation of each scenario."""

from xml.etree.ElementTree import Element, SubElement, indent, tostring

from shaketable.analysis import requirements
from shaketable.analysis.summary import OperationSummary, Summary
from shaketable.reports import words
from shaketable.system.printable import one_line, printable


def render_junit(summary: Summary) -> str:
    root = Element("testsuites", name=printable(summary.name), time=f"{summary.elapsed_s:.3f}")
    _verdict(_suite(root, summary.name, summary), summary)
    for scenario in summary.scenarios:
        suite = _suite(root, f"{summary.name}.{scenario.name}", summary)
        for name, found in scenario.operations.items():
            _operation(_case(suite, name, found.observed_s), found)
    for element in (root, *root):
        for attribute, tag in (
            ("tests", "testcase"),
            ("failures", "failure"),
            ("errors", "error"),
            ("skipped", "skipped"),
        ):
            element.set(attribute, str(len(element.findall(f".//{tag}"))))
    indent(root)
    return f'<?xml version="1.0" encoding="utf-8"?>\n{tostring(root, encoding="unicode")}\n'


def _suite(root: Element, name: str, summary: Summary) -> Element:
    return SubElement(root, "testsuite", name=printable(name), timestamp=printable(summary.started_at))


def _case(suite: Element, name: str, time_s: float) -> Element:
    return SubElement(suite, "testcase", classname=suite.attrib["name"], name=printable(name), time=f"{time_s:.3f}")


def _add(case: Element, tag: str, messages: list[str]) -> None:
    SubElement(case, tag, message=one_line(messages[0])).text = printable("\n".join(messages))


def _verdict(suite: Element, summary: Summary) -> None:
    case = _case(suite, "verdict", summary.elapsed_s)
    if summary.findings:
        _add(case, "failure", [statement.message for statement in (*summary.findings, *summary.doubts)])
    elif summary.doubts:  # An error, not a skip: CI must not show an inconclusive run as green.
        _add(case, "error", [f"Inconclusive: {doubt.message}" for doubt in summary.doubts])


def _operation(case: Element, found: OperationSummary) -> None:
    broken = [
        f"The {requirements.title(judgement)} was {requirements.shortfall(judgement)}."
        for judgement in found.requirements
        if judgement.met is False
    ]
    if broken:
        _add(case, "failure", broken)
    elif not found.outcomes["ok"] or any(judgement.met is None for judgement in found.requirements):
        _add(case, "skipped", ["Not enough was measured. See the verdict."])
    SubElement(case, "system-out").text = (
        f"availability {words.share(found.availability)}, downtime {words.downtime(found)}, "
        f"recovery {words.recovery(found)}, {found.calls} calls"
    )
