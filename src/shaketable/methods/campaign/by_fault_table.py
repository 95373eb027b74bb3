"""Lays out the table that opens every report of a campaign, with a row for each fault."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from shaketable.core.printable import cut
from shaketable.core.units import plural
from shaketable.methods.campaign import by_fault_cells as cells
from shaketable.methods.campaign.by_fault_cells import FaultCell
from shaketable.methods.campaign.summary import CampaignSummary
from shaketable.reporting import markdown, text

COLUMNS = ("Downtime of one failure", "Data lost", "Other anomalies", "Recovered by itself", "Requirement")
_MOST_ROWS = 40
_LONGEST_CELL = 120
_SHORT_ASIDE = 14


class FaultRow(NamedTuple):
    """One fault in one scenario, or what no fault explains. `place` names the scenario if the title is not enough."""

    scenario: str
    fault: str | None
    title: str
    place: str
    cells: Sequence[FaultCell]

    @property
    def name(self) -> str:
        return f"{self.title} ({self.place})" if self.place else self.title


def fault_rows(summary: CampaignSummary) -> list[FaultRow]:
    """The rows in the order of the scenarios."""
    order = {scenario.name: position for position, scenario in enumerate(summary.scenarios)}
    has_any = any(found.requirements for scenario in summary.scenarios for found in scenario.operations.values())
    rows = [*_rows_of_faults(summary, has_any), *_rows_of_the_rest(summary, has_any)]
    return sorted(rows, key=lambda row: order[row.scenario])


def _rows_of_faults(summary: CampaignSummary, has_requirements: bool) -> Iterator[FaultRow]:
    uses = Counter(result.fault for result in summary.by_fault)
    for result in summary.by_fault:
        answers = (
            cells.downtime_cell(result.trials, result.downtime_shared_with, result.missed),
            cells.loss_cell(result.trials, result.losses_shared_with),
            cells.anomaly_cell(result.anomalies, result.anomalies_shared_with),
            cells.recovery_cell(result.trials),
            cells.requirement_cell(result.requirements, run_has_any=has_requirements),
        )
        # Findings name the scenario, so a row does too, unless the fault's name has all the same words.
        is_obvious = len(summary.scenarios) == 1 or _words(result.scenario) <= _words(result.fault)
        place = "" if is_obvious and uses[result.fault] == 1 else result.scenario
        yield FaultRow(result.scenario, result.fault, result.fault, place, answers)


def _words(name: str) -> set[str]:
    return set(re.findall(r"\w+", name))


def _rows_of_the_rest(summary: CampaignSummary, has_requirements: bool) -> Iterator[FaultRow]:
    with_faults = {result.scenario for result in summary.by_fault}
    for rest in summary.unexplained:
        answers = (
            *cells.unexplained_cells(rest),
            cells.anomaly_cell(rest.anomalies),
            FaultCell("-", tone="unknown"),
            cells.requirement_cell(rest.requirements, run_has_any=has_requirements),
        )
        title = "no fault to blame" if rest.scenario in with_faults else "no fault"
        yield FaultRow(rest.scenario, None, title, rest.scenario if len(summary.scenarios) > 1 else "", answers)


def fault_lines(rows: Sequence[FaultRow]) -> list[str]:
    """The table for the terminal. Long asides go on a second line, which keeps it narrow."""
    shown, rest = _worst(rows)
    lines = [["fault", *(title.lower() for title in COLUMNS)]]
    for row in shown:
        if all(len(cell.aside) <= _SHORT_ASIDE for cell in row.cells):
            lines.append([row.name, *map(str, row.cells)])
        else:
            lines += [[row.name, *(cell.text for cell in row.cells)], ["", *(cell.aside for cell in row.cells)]]
    table = text.table([[cut(cell, _LONGEST_CELL) for cell in line] for line in lines])
    return ["", *table, *([f"  {rest}"] if rest else [])] if rows else []


def fault_markdown(rows: Sequence[FaultRow]) -> list[str]:
    """The table as blocks of summary.md."""
    shown, rest = _worst(rows)
    lines = [[row.name, *map(_with_details, row.cells)] for row in shown]
    table = markdown.table([["Fault", *COLUMNS], *([cut(cell, 2 * _LONGEST_CELL) for cell in line] for line in lines)])
    return [table, rest] if rows else []


def _with_details(cell: FaultCell) -> str:
    return str(cell._replace(aside="; ".join(filter(None, [cell.aside, *cell.details]))))


def _worst(rows: Sequence[FaultRow]) -> tuple[list[FaultRow], str]:
    """As many rows as there is room for, in their order, and a sentence about the others."""

    def gravity(position: int) -> list[int]:
        tones = [cell.tone for cell in rows[position].cells]
        return [tones.count("bad"), tones.count("warning")]

    kept = sorted(sorted(range(len(rows)), key=gravity, reverse=True)[:_MOST_ROWS])
    left_out = len(rows) - len(kept)
    rest = f"These are the worst. The report has {plural(left_out, 'more row')}." if left_out else ""
    return [rows[position] for position in kept], rest
