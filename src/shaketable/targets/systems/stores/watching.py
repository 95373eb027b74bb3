"""Follows the writes of each store with a durability check of its own."""

from collections.abc import Sequence
from contextlib import suppress

from shaketable.checkers.durability.options import DurabilityOptions
from shaketable.checkers.durability.write_log import WriteLog
from shaketable.core.description.explanations import Explanation, explanation_of
from shaketable.core.history.events import Event
from shaketable.core.units import plural
from shaketable.engine.environments import call_on_a_thread
from shaketable.engine.errors import RunError
from shaketable.engine.runner import Runner
from shaketable.engine.workload.observers import NotObservable, Observers, WorkloadObserver
from shaketable.targets.systems.promises import BrokenPromise
from shaketable.targets.systems.stores.clients import client_of
from shaketable.targets.systems.stores.events import StoreReadBack
from shaketable.targets.systems.stores.reading import PARAMETER, CheckedStore, ping_of, reading_call

# A store is one server, so an acknowledged write is visible at once.
_VISIBLE_WITHIN_S = 0.5


class StoreLog(WriteLog):
    """The durability check of one store. Its diagnostics name the store, and a loss may be only a note."""

    def __init__(self, runner: Runner, store: CheckedStore) -> None:
        read = reading_call(runner.campaign.system.operations[store.name].call_spec)
        super().__init__(runner, DurabilityOptions(store.name, PARAMETER, read, _VISIBLE_WITHIN_S))
        self._store, self._values = store, runner.caller.values
        self._rules: Sequence[Explanation] = ()

    async def before_cycle(self) -> None:
        try:
            await super().before_cycle()
        except NotObservable as problem:
            raise NotObservable(f"The store '{self._store.name}' cannot be checked. {problem}") from None
        if self._cycle is None:
            with suppress(RunError):  # The account may lack the right, and a loss then stays unexplained.
                await call_on_a_thread(self._ask_for_settings)

    def finish(self) -> None:
        self._doubt_if_not_read_back()
        if self._cycle and not self._was_ever_called:
            self._doubt("No workload called its operation")

    def _ask_for_settings(self) -> None:
        read = self._options.read
        self._rules = client_of(ping_of(read).fill_options(self._values), read.timeout_s).explanations()

    def _doubt(self, reason: str) -> None:
        super()._doubt(f"Store '{self._store.name}': {reason}")

    def _report(self, found: dict[str, list[str]], uncertain_kept: int, *, after_cycle: bool) -> None:
        store, recorder, lost = self._store, self._recorder, found["lost"]
        event = StoreReadBack(recorder.now(), store.name, store.may_lose_writes, len(self._acknowledged), len(lost))
        event.losses = self._losses(lost, after_cycle=after_cycle)
        event.duplicated, event.unexpected = len(found["duplicated"]), len(found["unexpected"])
        recorder.record(event)
        when = self._cycle_in_words("after" if after_cycle else "in")
        if lost:
            message = f"'{store.name}' lost {plural(len(lost), 'acknowledged write')}{when}.{self._why(lost)}"
            if store.may_lose_writes:
                recorder.add_diagnostic("note", "lost", f"{message} The campaign accepts this, with `may_lose_writes`.")
            else:
                remedy = "If the loss is acceptable, as in a cache, give the store `may_lose_writes: true`."
                recorder.add_diagnostic("finding", "lost", f"{message} {remedy}", cause=store.name, extent=len(lost))
        for kind, how in (("duplicated", "more than once"), ("unexpected", "that the run did not write")):
            if found[kind]:
                message = f"'{store.name}' held {plural(len(found[kind]), 'value')} {how}{when}."
                recorder.add_diagnostic("finding", kind, message, cause=store.name, extent=len(found[kind]))

    def _why(self, lost: Sequence[str]) -> str:
        """The ready system's explanation. A fault of another service cannot have restarted the store."""
        service = self._campaign.system.operations[self._store.name].service
        own = {plan.name for each in self._campaign.scenarios for plan in each.faults if plan.service == service}
        faults = [fault for fault in self._faults.values() if fault.name in own]
        times = {**self._earlier, **self._acknowledged}
        written = [time for value in lost if (time := times[value]) is not None]
        if not faults or not written:
            return ""
        age_s = faults[0].start - min(written)
        # With no volume, or an application that empties it, a store loses writes and yet breaks no promise.
        settings = [rule for rule in self._rules if not isinstance(rule, BrokenPromise)]
        return explanation_of(settings, "lost", "durability", {fault.type for fault in faults}, age_s)


class StoresObserver(WorkloadObserver):
    """Passes each hook on to the checks of all the stores."""

    def __init__(self, runner: Runner, stores: Sequence[CheckedStore]) -> None:
        self._logs = {store.name: StoreLog(runner, store) for store in stores if store.has_driver}
        self._all = Observers(list(self._logs.values()))
        for store in stores:
            if not store.has_driver:
                cause = (
                    f"Store '{store.name}': Its driver is missing, so nothing was written, and no loss could be seen."
                )
                remedy = f"Remove it from `stores`, or run in a clone: pip install '.[{store.server.system}]'"
                runner.recorder.add_diagnostic("doubt", "durability", f"{cause} {remedy}")

    def supplies_arguments(self, operation: str) -> bool:
        return operation in self._logs

    def unique_arguments(self, operation: str) -> dict[str, str]:
        return self._logs[operation].unique_arguments(operation)

    def on_event(self, event: Event) -> None:
        for log in self._logs.values():
            log.on_event(event)

    async def before_cycle(self) -> None:
        await self._all.before_cycle()

    async def after_cycle(self) -> None:
        await self._all.after_cycle()

    async def after_removal(self) -> None:
        await self._all.after_removal()

    def before_restore(self) -> None:
        self._all.before_restore()

    async def after_restart(self) -> None:
        await self._all.after_restart()

    def finish(self) -> None:
        self._all.finish()
