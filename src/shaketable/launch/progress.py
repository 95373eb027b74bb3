"""Shows a run's progress on stderr: a live view in a terminal, and plain lines in a pipe.

Events arrive on the runner's loop, which must never wait for a terminal, so a thread does the writing.
"""

import sys
import threading
import time
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Self

from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from shaketable.checkers.outages.live import LiveHealth
from shaketable.core.history import events
from shaketable.core.printable import one_line
from shaketable.core.units import show_duration
from shaketable.engine.stopping import Signals
from shaketable.launch.execution import ProgressView
from shaketable.launch.terminal import say

_REFRESH_S = 0.2
_PLAIN_EVERY_S = 10.0


@dataclass
class _Counts:
    """The calls of one operation in the current cycle."""

    health: LiveHealth = field(default_factory=LiveHealth)
    good: int = 0
    bad: int = 0
    latency_s: float | None = None


@dataclass
class _CycleProgress:
    """The cycle that is running."""

    title: str
    start: float
    duration_s: float
    operations: dict[str, _Counts]
    began: float = field(default_factory=time.monotonic)

    @property
    def elapsed_s(self) -> float:
        return min(time.monotonic() - self.began, self.duration_s)

    def status(self) -> str:
        counts = "; ".join(f"{name}: {own.good} ok, {own.bad} not" for name, own in self.operations.items())
        return one_line(f"[{self.elapsed_s:.1f} s] {counts}")


class Progress:
    """A listener that shows what every run has: cycles, faults, services and workers. A method's views add the rest."""

    def __init__(self, signals: Signals, views: Sequence[ProgressView] = ()) -> None:
        self._signals, self._views = signals, views
        self._is_terminal = sys.stderr is not None and sys.stderr.isatty()
        self._lines: deque[str] = deque(maxlen=1000)
        self._plans: dict[str, events.PlannedScenario] = {}
        self._cycle: _CycleProgress | None = None
        self._faults: dict[int, str] = {}
        self._done = threading.Event()
        self._thread = threading.Thread(target=self._write, daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._done.set()
        self._thread.join(2)

    def __call__(self, event: events.Event) -> None:
        if type(event) is events.Call:  # First and alone, because there can be thousands in a second.
            if self._cycle and event.outcome != "abandoned" and not event.lost:
                _count(self._cycle.operations[event.operation], event, self._is_terminal)
            return
        for view in self._views:
            self._lines.extend(view.take(event))
        match event:
            case events.RunStarted():
                self._plans = {plan.name: plan for plan in event.scenarios}
                places = f", in {' and '.join(event.platforms)}" if event.platforms else ""
                self._lines.append(f"Running {event.name} with seed {event.seed}{places}")
            case events.CycleStarted():
                plan = self._plans[event.scenario]
                title = f"Scenario {plan.name}, cycle {event.cycle} of {plan.cycles}"
                self._cycle = _CycleProgress(
                    title, event.t, plan.duration_s, {name: _Counts() for name in plan.operations}
                )
                self._lines.append(f"{title}, {show_duration(plan.duration_s)}")
            case events.CycleEnded():
                self._cycle = None
            case events.ServiceReady(fault=None):
                self._lines.append(f"Service {event.service} is up")
            case events.WorkerJoined():
                self._lines.append(f"Worker {event.worker} is at {event.address}")
            case events.WorkerLost():
                self._note(event.t, f"Worker {event.worker} is lost")
            case events.StepTaken():
                self._lines.append(f"Done: {event.name}")
            case events.FaultStarted() | events.FaultHeld() | events.FaultMissed() | events.FaultEnded():
                # A method that shows a status of its own injects too many faults for a line each.
                if not self._status():
                    self._show_fault(event)

    def _status(self) -> str | None:
        for view in self._views:
            if status := view.status():
                return one_line(status)
        return None

    def _show_fault(self, event: events.Event) -> None:
        match event:
            case events.FaultStarted():
                self._faults[event.id] = event.name + (f" ({', '.join(event.hosts)})" if event.hosts else "")
            case events.FaultHeld():
                self._note(event.t, f"{self._faults[event.id]}: in place")
            case events.FaultMissed():
                self._note(event.t, f"{self._faults.pop(event.id)}: did not take effect")
            case events.FaultEnded():
                how = "undone" if event.by == "shaketable" else "ended by the system itself"
                self._note(event.t, f"{self._faults.pop(event.id)}: {how}")

    def _note(self, moment: float, text: str) -> None:
        """Add a line, with its time in the cycle if one is running."""
        self._lines.append(f"[{moment - self._cycle.start:.1f} s] {text}" if self._cycle else text)

    def _write(self) -> None:
        with suppress(OSError, ValueError, SystemExit):  # Rich exits on a broken pipe.
            console = Console(file=sys.stderr, markup=False, highlight=False, emoji=False)
            if self._is_terminal and not console.is_dumb_terminal:
                self._write_live(console)
            else:
                self._write_plain()

    def _batches(self) -> Iterator[list[str]]:
        """The lines that are waiting, a few times a second, until the run is over."""
        told, last = False, False
        while not last:
            last = self._done.wait(_REFRESH_S)
            if self._signals.received and not told:
                told = True
                self._lines.append(f"{self._signals.received.name}: healing, then reporting")
            yield [one_line(self._lines.popleft()) for _ in range(len(self._lines))]

    def _write_plain(self) -> None:
        spoke = time.monotonic()
        for lines in self._batches():
            cycle = self._cycle
            status = cycle.status() if cycle else self._status()
            if status and time.monotonic() - spoke > _PLAIN_EVERY_S:
                spoke = time.monotonic()
                lines.append(status)
            for line in lines:
                say(line)

    def _write_live(self, console: Console) -> None:
        with Live(
            console=console, auto_refresh=False, transient=True, redirect_stdout=False, redirect_stderr=False
        ) as live:
            for lines in self._batches():
                for line in lines:
                    console.print(Text(line))
                live.update(self._view(), refresh=True)

    def _view(self) -> RenderableType:
        cycle = self._cycle
        if cycle is None:
            return Text(self._status() or "working...", style="dim")
        bar = Table.grid(padding=(0, 1))
        bar.add_row(
            ProgressBar(total=cycle.duration_s, completed=cycle.elapsed_s, width=30),
            f"{cycle.elapsed_s:.0f} s of {show_duration(cycle.duration_s)}",
            Text(one_line(", ".join(list(self._faults.values()))), style="bold yellow"),
        )
        table = Table("operation", "state", "ok", "not ok", "latency", box=None, pad_edge=False, header_style="dim")
        for name, counts in cycle.operations.items():
            state = (
                Text("DOWN", style="bold red")
                if counts.health.outage
                else Text("up  " if counts.good else "", style="green")
            )
            latency = "" if counts.latency_s is None else show_duration(counts.latency_s)
            table.add_row(Text(one_line(name)), state, str(counts.good), str(counts.bad), latency)
        return Group(bar, table)


def _count(counts: _Counts, call: events.Call, with_health: bool) -> None:
    good = call.outcome == "ok"
    if good:
        counts.good += 1
    else:
        counts.bad += 1
    if with_health:  # Only the live view shows it, and it costs time for each call.
        counts.health.add(call)
        counts.latency_s = call.t - call.due if good else None
