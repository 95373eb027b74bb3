"""Made-up histories of one operation, whose timeout is 1 s."""

import json

from shaketable.checkers.analysis import analyse_campaign
from shaketable.core.description.campaign import Requirement
from shaketable.core.history import events


class Made(list):
    def header(self):
        return self[0]


def summarise(calls, faults=(), duration_s=10, fault_requires=None, lasts_s=None, **require):
    """Calls are (due, ended, outcome), and faults (name, start, end). `lasts_s` is their planned length."""
    load = events.PlannedLoad("", "", 1, Requirement(**require))
    plan = events.PlannedScenario("s", 1, duration_s, {"a": load}, [name for name, *_ in faults])
    plan.fault_requirements = {name: Requirement(**limits) for name, limits in (fault_requires or {}).items()}
    middle = [
        events.Call(t, "a", number, due, outcome, 0, detail="why") for number, (due, t, outcome) in enumerate(calls)
    ]
    for number, (name, start, end) in enumerate(faults):
        middle.append(events.FaultStarted(start, number, name, start, lasts_s or end - start))
        middle += [events.FaultHeld(start, number, True), events.FaultEnded(end, number, "shaketable")]
    history = Made(
        [events.RunStarted(0, 1, "run", "made up", 0, "tag", "", "", [plan]), events.CycleStarted(0, "s", 1)]
    )
    history += [
        *sorted(middle, key=lambda event: event.t),
        events.CycleEnded(99, duration_s, True),
        events.RunEnded(99),
    ]
    summary, _ = analyse_campaign(history)
    json.dumps(summary.plain(), allow_nan=False)
    return summary, summary.scenarios[0].operations["a"]


def probe(windows, every_s=0.1, usual_s=0.01, timeout_s=None, duration_s=10):
    """With a timeout the windows are freezes. Without, they are crashes."""
    for index in range(round(duration_s / every_s)):
        due = index * every_s
        end = next((end for start, end in windows if start <= due < end), None)
        if end is None:
            yield due, due + usual_s, "ok"
        elif timeout_s is None:
            yield due, due + 0.001, "failed"
        else:
            yield (due, end + usual_s, "ok") if end + usual_s - due < timeout_s else (due, due + timeout_s, "unknown")
