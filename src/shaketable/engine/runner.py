"""The runner gives a testing method the engine's parts to work with, and cleans up after it."""

import asyncio
import math
from collections.abc import Awaitable, Callable, Coroutine, Iterable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from random import Random
from typing import Any, Self

from shaketable.core.description.actions import Wait
from shaketable.core.description.campaign import Campaign, FaultPlan
from shaketable.core.description.deployment import DeploymentStep
from shaketable.core.description.env import Env, Settings
from shaketable.core.description.environments import Environment
from shaketable.core.history.events import FaultStuck, PlannedScenario
from shaketable.core.history.folder import HistoryWriter
from shaketable.core.history.masking import mask_learned_secrets
from shaketable.core.history.secrets import Redactor, secrets_of
from shaketable.core.templates import Values, fill
from shaketable.engine.calls.caller import Caller
from shaketable.engine.calls.invoker import Invoker
from shaketable.engine.calls.pool import SessionPool
from shaketable.engine.calls.sessions import Session, new_user
from shaketable.engine.disks.disks import folder_of_sessions
from shaketable.engine.environments import Environments, call_on_a_thread
from shaketable.engine.errors import RunError
from shaketable.engine.hosts.fleet import Fleet
from shaketable.engine.hosts.readiness import lacks
from shaketable.engine.injector import FaultInjector, Meanwhile
from shaketable.engine.leases.healing import Healed, end_processes, end_strays, leave_hosts, undo_all
from shaketable.engine.leases.ledger import Entry
from shaketable.engine.recorder import Listener, Recorder
from shaketable.engine.services import Services
from shaketable.engine.steps import take_steps
from shaketable.engine.stopping import StopRequest
from shaketable.engine.versions import record_versions

_HURRIED_CLEAN_UP_S = 10.0
_LOGGED_IN_AGAIN = (
    "The system stopped accepting a login before its known expiry. Shaketable logged in again, and repeated the calls "
    "that got HTTP 401. Their latency includes that."
)


@dataclass(frozen=True)
class Job:
    """Everything that the engine needs to carry out one run. `work` is the testing method."""

    method: str
    campaign: Campaign
    seed: int
    plan: list[PlannedScenario]
    work: Callable[["Runner"], Awaitable[None]]
    listeners: Sequence[Listener] = ()
    # The process exists for this run alone, so whatever the user's Python starts belongs to the run.
    owns_process: bool = False
    label: str | None = None
    # On a worker, these are the placeholder values of the coordinator's run. That run keeps the history.
    part_of: Mapping[str, Values] | None = None


class Runner:
    """The parts of one run: its recorder, hosts, services and fault injector, and the means to make calls.

    It is used in a `with` block, at whose end the `subscriptions` that last for the whole run end too.
    """

    def __init__(self, job: Job, entry: Entry, fleet: Fleet, writer: HistoryWriter, folder: Path) -> None:
        campaign = self.campaign = job.campaign
        self.seed, self.fleet, self._entry, self._writer = job.seed, fleet, entry, writer
        self.folder = folder
        self._injections: set[asyncio.Task[bool]] = set()
        secrets = list(secrets_of(campaign).values())
        settings = Settings(fill(dict(campaign.settings), fleet.common))
        workdir = folder_of_sessions(campaign, entry)
        self.env = Env(settings=settings, workdir=workdir, tag=fleet.common["tag"], hosts=fleet.handles)
        self.stop, self._environments = StopRequest(), Environments(entry)
        self.recorder = Recorder(writer, Redactor(secrets))
        self.subscriptions = ExitStack()
        self.listen_until_the_end(*job.listeners, self._stop_if_history_is_lost)
        self.caller = Caller(fleet, campaign, partial(self.recorder.note_once, "logged-in-again", _LOGGED_IN_AGAIN))
        self.invoker = Invoker(self.caller, self.recorder, campaign.system.operations)
        self.services = Services(
            campaign,
            entry=entry,
            fleet=fleet,
            caller=self.caller,
            recorder=self.recorder,
            secrets=secrets,
            logs=folder / "services",
        )
        self.listen_until_the_end(self.services.replicas.faults.on_event)
        self.faults = FaultInjector(entry, fleet, self.services, self.caller, self.recorder, self.stop)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.subscriptions.close()

    def listen_until_the_end(self, *listeners: Listener) -> None:
        """Give these listeners every further event of the run."""
        self.subscriptions.enter_context(self.recorder.listeners.subscribed(*listeners))

    async def start(self) -> None:
        """Deploy the system, start its services, and log in. Raises RunError."""
        provision, environment = self.campaign.provision, self.campaign.system.environment
        if provision:
            provision.prepare(self.fleet.common)
            await self._environments.open(provision)
            await self.fleet.adopt(provision.addresses(), self._entry.folder / "known_hosts")
        await self.move_in()
        try:
            await self.take_steps(self.campaign.deployment)
        except RunError as error:
            raise RunError(f"The deployment failed: {error}") from None
        if self.campaign.is_set_up_by_the_run:
            lacking = await lacks(self.campaign, self.fleet, self.folder)
            if lacking:
                raise RunError(" ".join(lacking))
        if provision:
            try:
                await call_on_a_thread(provision.remember)
            except RunError as error:
                raise RunError(f"The servers could not be snapshotted: {error}") from None
        for note in self.campaign.notes:
            self.recorder.add_diagnostic("note", "left-out", note)
        if provision:
            await self._wait_for(provision.first_calls)
        await self.services.start_all()
        if environment:
            await self._environments.open(environment)
        await self.caller.logins.log_in()
        await record_versions(self.campaign, self.fleet, self.caller, self.recorder)

    async def _wait_for(self, calls: Mapping[str, Wait]) -> None:
        for what, wait in calls.items():
            answer = await self.caller.wait(wait, hopeless=lambda: self.stop.requested)
            if not answer.ok:
                raise RunError(f"{what} never succeeded: {answer.detail}")

    @property
    def ledger_folder(self) -> Path:
        """A folder that lasts for as long as any lease of the run is open."""
        return self._entry.folder

    async def open_environment(self, environment: Environment) -> None:
        """Set up a further environment, under a lease that removes it when the run ends. Raises RunError."""
        await self._environments.open(environment)

    async def move_in(self) -> None:
        """Make the run's work folder on each host, under a lease. `start` begins with this. Raises RunError."""
        await self.fleet.move_in(self._entry)

    def bare_session(self) -> Session:
        """Make an unopened session, whose thread can run a function that takes no session."""
        return Session(self.env)

    async def take_steps(self, steps: Sequence[DeploymentStep]) -> None:
        """Take the steps of a deployment or a clean-up. Raises RunError."""
        await take_steps(steps, self.fleet, self.recorder, self.folder / "services" / "steps.log")

    async def end_strays(self) -> None:
        """End what operations and checks have left running, on every host."""
        await asyncio.gather(asyncio.to_thread(end_strays, self._entry), self.fleet.end_strays())

    def pool(
        self,
        phases: Sequence[str],
        size: int,
        *,
        as_one_user: bool = False,
        place: Mapping[str, Any] | None = None,
        logs_in: bool = True,
    ) -> SessionPool:
        """Without `logs_in`, the sessions do not take the campaign's `session` steps, and share the run's login.

        Each session connects to the `address` that `place` has when the session opens.
        """
        log_in = self.caller.logins.opener(as_one_user=as_one_user) if logs_in else None
        env = replace(self.env, user=new_user(self.env.tag)) if as_one_user else self.env

        def present_env() -> Env:
            return replace(env, address=place["address"]) if place else env

        return SessionPool(self.campaign.system, present_env, phases, size, log_in)

    async def close_pool(self, pool: SessionPool) -> str | None:
        """Close the sessions, with less patience if the run is stopping. Returns the pool's `clean_up_error`."""
        await (pool.close(_HURRIED_CLEAN_UP_S) if self.stop.requested else pool.close())
        return pool.clean_up_error

    async def close_pools(self, pools: Iterable[SessionPool]) -> None:
        """Close the pools together, and record a note for each clean-up that failed."""
        for problem in await asyncio.gather(*map(self.close_pool, pools)):
            if problem:
                self.recorder.add_diagnostic("note", "clean-up", f"A session's clean-up failed: {problem}")

    async def inject_and_undo(
        self, plan: FaultPlan, *, due: float, latest: float, random: Random, meanwhile: Meanwhile | None = None
    ) -> bool:
        """Inject a fault, and return once it has been undone. Returns False if its turn never came.

        Cancelling the caller does not cut off the undo.
        """
        injection = self.faults.inject_and_undo(plan, due=due, latest=latest, random=random, meanwhile=meanwhile)
        return await asyncio.shield(self._track(injection))

    async def inject_in_background(self, plan: FaultPlan, random: Random) -> None:
        """Inject a fault, and return as soon as it has taken effect. Raises RunError if it does not.

        The fault is undone when its time is up, and `healed` waits for that.
        """
        took_effect = asyncio.Event()
        injection = self._track(
            self.faults.inject_and_undo(
                plan, due=self.recorder.now(), latest=math.inf, random=random, meanwhile=None, on_effect=took_effect.set
            )
        )
        waiting = asyncio.create_task(took_effect.wait())
        try:
            await asyncio.wait([injection, waiting], return_when=asyncio.FIRST_COMPLETED)
        finally:
            waiting.cancel()
        if not took_effect.is_set():
            injection.result()  # If a defect ended it, this raises the defect.
            raise RunError(f"'{plan.name}' never took effect: {self.faults.last_miss}")

    async def healed(self) -> None:
        """Wait until every fault is undone, and its service is back."""
        await asyncio.shield(asyncio.gather(*self._injections))

    def _track(self, injection: Coroutine[Any, Any, bool]) -> asyncio.Task[bool]:
        """Run an injection as a task that `healed` and `clear_up` wait for."""
        task = asyncio.create_task(injection)
        self._injections.add(task)
        task.add_done_callback(self._injections.discard)
        return task

    async def clear_up(self) -> None:
        """Undo every fault, remove what the run made, and end its processes. What is stuck stays in the ledger."""
        self.stop.request()
        await asyncio.gather(*self._injections, return_exceptions=True)
        self.faults.effects.doubt_those_without_traffic()
        await self.services.replicas.finish()
        healed = Healed()
        for lease in self._entry.open_leases():
            if not lease.is_presence and lease.folder.name not in self.faults.stuck:
                await undo_all([lease], healed, late=False)
        tried = await self._environments.leave(healed)
        await self.services.end_all()
        await asyncio.to_thread(mask_learned_secrets, self.folder / "services")
        self.fleet.leave()
        await leave_hosts(self._entry, healed, tried)
        await self.caller.close()
        end_processes(self._entry, healed)
        for message in healed.stuck:
            self.recorder.record(FaultStuck(self.recorder.now(), 0, self.recorder.message(message)))
        if not healed.stuck and not self._entry.open_leases():
            self._entry.remove()
        else:
            self._entry.keep()

    def _stop_if_history_is_lost(self, _event: object) -> None:
        if self._writer.error and not self.stop.requested:
            self.stop.request()
            message = f"The history could not be written ({self._writer.error.strerror}), so the run was stopped."
            self.recorder.add_diagnostic("doubt", "history-lost", message)
