"""The durability check: each write carries a unique value, and every value must still be there after healing."""

import asyncio
import itertools
import math
import time
from contextlib import suppress
from typing import Literal

from shaketable.checkers.durability import read_back
from shaketable.checkers.durability.events import MOST_VALUES, Loss, ReadBack, WritesLost
from shaketable.checkers.durability.losses import Suspect, find_losses, losses_in_words, lost_spans
from shaketable.checkers.durability.options import DurabilityOptions
from shaketable.checkers.durability.read_back import Contents, Unreadable, ValueReader
from shaketable.core.description.explanations import explanation_of
from shaketable.core.history.events import Call, CycleStarted, Event, FaultEnded, FaultMissed, FaultStarted
from shaketable.core.units import plural
from shaketable.engine.runner import Runner
from shaketable.engine.workload.observers import NotObservable, WorkloadObserver

_MOST_NAMED = 8
_LOOK_AGAIN_S = 0.5


class WriteLog(WorkloadObserver):
    """Follows the writes of a whole run, and compares them with what the system holds."""

    def __init__(self, runner: Runner, options: DurabilityOptions) -> None:
        self._recorder, self._campaign, self._options = runner.recorder, runner.campaign, options
        self._prefix, self._numbers = str(runner.caller.values["tag"]).replace("-", ""), itertools.count(1)
        self._reader = ValueReader(runner, options.read, self._prefix)
        operations = runner.campaign.system.operations
        self._reading_operations = {name for name, each in operations.items() if each.call_spec is options.read}
        self._cycle: CycleStarted | None = None
        self._was_ever_called = False
        self._has_met_a_fault = False
        self._never_began = False

        # What has happened since the last read-back. Each value has the time at which its call was answered.
        self._acknowledged: dict[str, float] = {}
        self._uncertain: dict[str, float] = {}
        self._faults: dict[int, Suspect] = {}
        self._was_called = False
        self._workload_read = False

        # Older values that must still be there. Those that the run did not write have no time.
        self._earlier: dict[str, float | None] = {}
        self._allowed: set[str] = set()  # Values that may be there, whether or not they must be.
        self._consumed: set[str] = set()
        self._reported: dict[str, set[str]] = {"lost": set(), "duplicated": set(), "unexpected": set()}

    def supplies_arguments(self, operation: str) -> bool:
        return operation == self._options.operation

    def unique_arguments(self, operation: str) -> dict[str, str]:
        """A value starts with the run's tag, so that no value of an earlier run can be mistaken for it."""
        return {self._options.parameter: f"{self._prefix}v{next(self._numbers)}"}

    async def before_cycle(self) -> None:
        """Check what earlier cycles left, and add whatever else the system holds to the values that must survive."""
        self._doubt_if_not_read_back()
        try:
            await self._check_between_cycles()
        except Unreadable as problem:
            self._never_began = True
            raise NotObservable(f"The values could not be read: {problem}") from None

    async def after_cycle(self) -> None:
        """Read the values back after the faults are healed, and report what is wrong with them."""
        try:
            contents = await self._read_until_complete(awaits_duplicates=True)
        except Unreadable as problem:
            self._doubt(f"The values could not be read back: {problem}")
        else:
            if self._was_called and not self._acknowledged:
                self._doubt("No write was acknowledged")
            elif self._faults and not (self._acknowledged or self._earlier):
                self._doubt(f"The system held no value during the faults, and '{self._options.operation}' wrote none")
            elif self._faults and not (self._earlier or self._wrote_before_the_last_undo()):
                self._doubt("No write was acknowledged until the last fault was over")
            self._has_met_a_fault |= bool(self._faults)
            if self._acknowledged or self._earlier:
                self._compare(contents, after_cycle=False)
        self._close_period()

    async def after_removal(self) -> None:
        """The user's own clean-up steps have just removed values on purpose. Only what they left must survive."""
        self._doubt_if_not_read_back()
        give_up = time.monotonic() + self._options.within_s
        while self._earlier:  # A removal may take as long to show as a write does.
            contents, is_last_try = Contents(), time.monotonic() >= give_up
            with suppress(Unreadable):  # The steps may have removed the table itself.
                await self._reader.read(contents, patience_s=0)
            self._earlier = {value: at for value, at in self._earlier.items() if value in contents.last_read}
            if is_last_try or not self._reader.has_ours(self._earlier):
                return
            await asyncio.sleep(_LOOK_AGAIN_S)

    def before_restore(self) -> None:
        """The system goes back to a snapshot, so whatever it holds next is the new starting point."""
        self._doubt_if_not_read_back()
        self._earlier = {}

    async def after_restart(self) -> None:
        """The values must also survive the restarts and reboots of a clean-up, even after the last cycle."""
        self._doubt_if_not_read_back()
        try:
            if self._earlier:
                await self._check_between_cycles()
            elif self._consumed:
                message = "The read had emptied the queue before the clean-up, so its restart could lose nothing."
                level: Literal["note", "doubt"] = "note" if self._has_met_a_fault else "doubt"
                self._recorder.add_diagnostic(level, "durability", f"{message} To test a restart, use a `stop` fault.")
        except Unreadable as problem:
            self._doubt(f"The values could not be read back after the clean-up: {problem}")

    def finish(self) -> None:
        """Record a doubt if the check did not run when it should have."""
        self._doubt_if_not_read_back()
        if not self._was_ever_called and not self._never_began:
            self._doubt(f"`durability` follows the writes of '{self._options.operation}', but no workload called it")

    def on_event(self, event: Event) -> None:
        if isinstance(event, Call):
            self._workload_read |= event.operation in self._reading_operations
            if event.operation == self._options.operation and event.arguments:
                self._take_write(event, event.arguments[self._options.parameter])
        elif isinstance(event, CycleStarted):
            self._close_period()  # The calls that brought a hold to its setpoint are not this cycle's.
            self._cycle = event
        elif isinstance(event, FaultStarted):
            self._faults[event.id] = Suspect(event.name, event.hosts, event.t, type=event.type)
        elif isinstance(event, FaultEnded) and event.id in self._faults:
            self._faults[event.id].end = event.t
        elif isinstance(event, FaultMissed):
            self._faults.pop(event.id, None)

    def _take_write(self, call: Call, value: str) -> None:
        self._was_called = self._was_ever_called = True
        if call.accepted is not None:  # The write was acknowledged, whatever its `until` saw afterwards.
            self._acknowledged[value] = call.accepted
        elif call.outcome == "ok":
            self._acknowledged[value] = call.t
        elif call.outcome in ("refused", "dropped"):
            return
        else:
            self._uncertain[value] = call.t
        self._allowed.add(value)

    def _close_period(self) -> None:
        """Start a new period between read-backs. The acknowledged values become older values that must survive."""
        self._earlier |= self._acknowledged
        self._acknowledged, self._uncertain = {}, {}
        self._was_called = self._workload_read = False

    def _doubt(self, reason: str) -> None:
        self._recorder.add_diagnostic("doubt", "durability", f"{reason}, so a loss would not be seen.")

    def _doubt_if_not_read_back(self) -> None:
        if self._was_called:
            self._doubt(f"The load{self._cycle_in_words('of')} ended without a read-back of its writes")
            self._close_period()

    def _cycle_in_words(self, preposition: str) -> str:
        return f" {preposition} cycle {self._cycle.cycle}" if self._cycle else ""

    def _wrote_before_the_last_undo(self) -> bool:
        last_undo = max(math.inf if fault.end is None else fault.end for fault in self._faults.values())
        return min(self._acknowledged.values()) <= last_undo

    def _missing(self, contents: Contents) -> list[str]:
        counts = contents.counts
        if contents.were_consumed and self._reader.has_ours(counts):
            # A queue of identical jobs looked like a table until now. Our own earlier read took them.
            self._earlier = {value: at for value, at in self._earlier.items() if at is not None}
        return [value for value in itertools.chain(self._acknowledged, self._earlier) if value not in counts]

    async def _read_until_complete(self, *, awaits_duplicates: bool = False) -> Contents:
        """Read until no value is missing, or the time is up.

        A replica may lag, so one read does not show a loss. A queue may also deliver a value again late.
        """
        contents, give_up = Contents(), time.monotonic() + self._options.within_s
        while True:
            is_last_try = time.monotonic() >= give_up
            await self._reader.read(contents, read_back.READ_LIMIT_S)
            if is_last_try or not (self._missing(contents) or (awaits_duplicates and contents.were_consumed)):
                return contents
            await asyncio.sleep(_LOOK_AGAIN_S)

    async def _check_between_cycles(self) -> None:
        contents = await self._read_until_complete()
        self._allowed.update(value for value in contents.counts if not value.startswith(self._prefix))
        self._compare(contents, after_cycle=True)
        for value in contents.last_read:
            if value not in self._reported["lost"] and value not in self._reported["unexpected"]:
                self._earlier.setdefault(value, None)
        self._close_period()

    def _compare(self, contents: Contents, *, after_cycle: bool) -> None:
        """Report the values that are newly lost, duplicated or unexpected, and update those that must survive."""
        counts, missing = contents.counts, self._missing(contents)
        ours = (value for value in counts if value.startswith(self._prefix) and value in self._allowed)
        if missing and self._doubt_if_taken_unseen(contents, len(missing)):
            missing = []
        found = {
            "lost": missing,
            "duplicated": [value for value in ours if counts[value] > 1 or value in self._consumed],
            "unexpected": [value for value in counts if value not in self._allowed],
        }
        for kind, reported in self._reported.items():
            found[kind] = [value for value in found[kind] if value not in reported]
            reported.update(found[kind])
        if found["lost"]:
            spans = lost_spans(set(found["lost"]), self._acknowledged)
            earlier = len(found["lost"]) - sum(count for _, _, count in spans)
            self._recorder.record(WritesLost(self._recorder.now(), self._options.operation, spans, earlier))
        if not after_cycle or any(found.values()):
            self._report(found, len(self._uncertain.keys() & counts.keys()), after_cycle=after_cycle)

        # What is still there must survive from here on, even if its write had no clear answer.
        written = {**self._earlier, **self._uncertain, **self._acknowledged}
        self._earlier = {value: at for value, at in written.items() if value in contents.last_read}
        self._acknowledged, self._faults = {}, {}
        if contents.were_consumed:
            self._consumed.update(counts.keys() - contents.last_read.keys())

    def _doubt_if_taken_unseen(self, contents: Contents, missing: int) -> bool:
        """Whether a read whose reply we did not see may have consumed the missing values."""
        if contents.had_timeout and not self._reader.is_repeatable:
            reader = "A read that timed out"
        elif self._workload_read and (contents.were_consumed or self._consumed):
            reader = "The workload calls the operation that reads, and"
        else:
            return False
        self._doubt(f"{reader} may have consumed {plural(missing, 'missing value')}")
        return True

    def _losses(self, lost: list[str], *, after_cycle: bool) -> list[Loss]:
        cycle_start = self._cycle.t if self._cycle else 0.0
        losses = find_losses(set(lost), self._acknowledged, self._earlier, list(self._faults.values()), cycle_start)
        for loss in losses:
            loss.after_cycle = after_cycle
        return losses

    def _report(self, found: dict[str, list[str]], uncertain_kept: int, *, after_cycle: bool) -> None:
        recorder, cycle_start = self._recorder, self._cycle.t if self._cycle else 0.0
        faults, losses = list(self._faults.values()), self._losses(found["lost"], after_cycle=after_cycle)
        event = ReadBack(
            t=recorder.now(),
            acknowledged=len(self._acknowledged),
            uncertain=len(self._uncertain),
            uncertain_kept=uncertain_kept,
            totals={kind: len(values) for kind, values in found.items()},
            values={kind: list(map(recorder.clipped, values[:MOST_VALUES])) for kind, values in found.items()},
            earlier=len(self._earlier),
            losses=losses,
        )
        recorder.record(event)
        when = self._cycle_in_words("after" if after_cycle else "in")
        written = [cycle_start + loss.first_s for loss in losses if loss.first_s is not None]
        age_s = faults[0].start - min(written) if faults and written else 0.0
        for kind, count in event.totals.items():
            if count:
                more = f" and {count - _MOST_NAMED:,} more" if count > _MOST_NAMED else ""
                values = f"{', '.join(event.values[kind][:_MOST_NAMED])}{more}"
                types = {each.type for each in faults}
                why = explanation_of(self._campaign.explanations, kind, "durability", types, age_s)
                message = f"{_finding_in_words(kind, event, when)}: {values}.{why}"
                recorder.add_diagnostic("finding", kind, message, cause=f"durability{why}", extent=count)


def _finding_in_words(kind: str, event: ReadBack, when: str) -> str:
    if kind != "lost":
        what = "more than once" if kind == "duplicated" else "that it refused, or that no one wrote"
        return f"The system held {plural(event.totals[kind], 'value')}{when} {what}"
    own = sum(loss.count for loss in event.losses if loss.written == "in-cycle")
    shares = [f"{own:,} of {plural(event.acknowledged, 'acknowledged write')}"] if own else []
    older = event.totals["lost"] - own
    if older:
        shares.append(f"{older:,} of {plural(event.earlier, 'value')} that it already held")
    return f"The system lost {' and '.join(shares)}{when}. {losses_in_words(event.losses)} Missing"
