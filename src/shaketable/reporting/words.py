"""Formats values and common phrases in the same way for every report."""

from collections.abc import Iterable, Mapping
from typing import Any

from shaketable.core.units import plural, show_duration, show_share
from shaketable.reporting.summary import Diagnostic, Repeated, Summary

_LONGEST_VALUE = 80


def duration(seconds: float | None) -> str:
    """A duration with its unit, or a dash if it was not measured."""
    return "-" if seconds is None else show_duration(seconds)


def share(fraction: float | None) -> str:
    """A percentage, or a dash if it was not measured."""
    return "-" if fraction is None else show_share(fraction)


def _value(value: Any) -> str:
    """An argument as a history stores it, written as in Python."""
    if isinstance(value, dict):
        return f"<result of step {value['result_of']}>" if "result_of" in value else str(value.get("python"))
    return f"[{', '.join(map(_value, value))}]" if isinstance(value, list) else repr(value)


def call(operation: str, arguments: Mapping[str, Any]) -> str:
    """A call as in `resize(size=2)`, with long values cut short."""
    values = {name: _value(value) for name, value in arguments.items()}
    cut = (
        f"{name}={text if len(text) <= _LONGEST_VALUE else text[:_LONGEST_VALUE] + '...'}"
        for name, text in values.items()
    )
    return f"{operation}({', '.join(cut)})" if arguments else operation


def repeated(each: Repeated) -> str:
    """Say how often a replay reproduced a finding."""
    return f"Finding {each.finding}: reproduced {each.reproduced} of {each.attempts}."


def by_kind(diagnostics: Iterable[Diagnostic]) -> list[list[Diagnostic]]:
    """Group doubts or notes, in the order in which each kind first came."""
    groups: dict[str, list[Diagnostic]] = {}
    for each in diagnostics:
        groups.setdefault(each.kind, []).append(each)
    return list(groups.values())


def first_of_each_kind(doubts: Iterable[Diagnostic]) -> list[Diagnostic]:
    """The doubts for a short report, in which the first stands for any kind that has more than three."""
    kept = []
    for first, *others in by_kind(doubts):
        if others[2:]:
            kept.append(Diagnostic(first.kind, f"{first.message} (The report has {len(others):,} more of this kind.)"))
        else:
            kept += [first, *others]
    return kept


def headline(summary: Summary, passed: str) -> str:
    """The sentence that follows the verdict. `passed` is the one for a pass."""
    if summary.verdict == "fail":
        findings, causes = len(summary.findings), len(summary.causes)
        return plural(findings, "finding") + (f", with {plural(causes, 'cause')}." if causes < findings else ".")
    return "The run does not show enough to pass." if summary.verdict == "inconclusive" else passed
