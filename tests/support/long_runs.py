"""Writes made-up run folders with many operations and injections, for the tests of the timeline."""

import msgspec

from shaketable.core.description.campaign import Requirement
from shaketable.core.history import events
from shaketable.core.history.folder import History
from shaketable.methods.campaign.report import report


def scenario_events(name, operations, faults, duration_s, every_s, start=0.0):
    """Faults are (name, start, length, operations that it takes down). Each error has an id of its own."""
    found = [events.CycleStarted(start, name, 1)]
    for number, (fault, at, length_s, _) in enumerate(faults, int(start)):
        found.append(events.FaultStarted(start + at, number, fault, start + at, length_s))
        found.append(events.FaultHeld(start + at, number, True))
        found.append(events.FaultEnded(start + at + length_s, number, "shaketable"))
    for operation in operations:
        spans = [(at, at + length_s, fault) for fault, at, length_s, down in faults if operation in down]
        for number in range(round(duration_s / every_s)):
            due = number * every_s
            fault = next((fault for first, last, fault in spans if first <= due < last), None)
            detail = fault and f"HTTP 503: {fault} stopped request {1000 + number}"
            ended = start + due + 0.01
            found.append(
                events.Call(ended, operation, number, start + due, "failed" if fault else "ok", 0, detail=detail)
            )
    return found


def write_report(folder, scenarios, operations=("write",), duration_s=30, every_s=0.1, more=()):
    """`scenarios` has the faults of each. `more` are further events. Returns the path of the page."""
    loads = {name: events.PlannedLoad("", "", 1, Requirement()) for name in operations}
    plans = [
        events.PlannedScenario(name, 1, duration_s, loads, [each[0] for each in faults])
        for name, faults in scenarios.items()
    ]
    history = list(more)
    for number, (name, faults) in enumerate(scenarios.items()):
        start = number * (duration_s + 10.0)
        history += scenario_events(name, operations, faults, duration_s, every_s, start)
        history.append(events.CycleEnded(start + duration_s + 1, start + duration_s, True))
    history.sort(key=lambda event: event.t)
    header = events.RunStarted(0, 1, "run", "made up", 0, "tag", "", "", plans)
    lines = msgspec.json.Encoder().encode_lines([header, *history, events.RunEnded(history[-1].t)])
    (folder / "history.jsonl").write_bytes(lines)
    (folder / "report.html").write_text(report(History(folder)).files["report.html"](), encoding="utf-8")
    return folder / "report.html"
