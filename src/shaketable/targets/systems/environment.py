"""What one run does to a ready system's cluster besides its load: the survey, and the objects that carry its tag."""

import os
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

from shaketable.config.lab import VARIABLE
from shaketable.core.description.environments import Capabilities, Environment, Sweep
from shaketable.core.description.explanations import Explanation
from shaketable.core.errors import InputError, input_error
from shaketable.core.failures import Failed
from shaketable.core.units import show_duration
from shaketable.targets.systems.base import Cluster, ClusterUnhealthy, ReadySystem
from shaketable.targets.systems.lab_state import LabState
from shaketable.targets.systems.promises import BrokenPromise
from shaketable.targets.systems.settings import cluster_at
from shaketable.targets.systems.sweep import in_words, order_for

_LOOK_AGAIN_S = 0.5


class ClusterEnvironment(Environment):
    """The tables, keys or queues that a run keeps in a cluster."""

    removes_on_reset = False

    def __init__(self, system: ReadySystem[Any], settings: Any, lab: LabState | None) -> None:
        self._system, self._settings, self._lab = system, settings, lab
        self._addresses: Mapping[str, str] = {}
        self._live: Mapping[str, Any] | None = None
        self._tag: str | None = None
        self._resets_seen = 0
        self._closed = threading.Event()
        self._creating = threading.Lock()

    def survey(self) -> Capabilities:
        """The cluster's addresses are not known yet, so `examine` does the work."""
        return Capabilities()

    def examine(self, addresses: Mapping[str, str]) -> None:
        self._addresses, system = addresses, self._system
        try:
            live = system.survey(self._cluster())
        except InputError:
            raise
        except Exception as error:
            cause = f"{system.title} could not be examined at {', '.join(addresses.values())}: {in_words(error)}."
            raise input_error(cause, "Start it, and check the hosts' addresses and the settings.") from None
        self._live, self.explanations = live, tuple(system.explanations(self._settings, live))
        self.versions = ()
        for host in addresses:
            with suppress(Exception):  # The account may lack the right to ask, which must not prevent the run.
                self.versions += tuple(system.versions(self._cluster(), host).items())

    def sweep(self, tag: str) -> Sweep:
        lab, is_disposable = os.environ.get(VARIABLE), self._lab is not None
        return order_for(self._system, dict(self._settings), self._addresses, tag, lab=lab, is_disposable=is_disposable)

    def open(self, tag: str) -> None:
        self._tag = tag
        self._create()

    def reset(self) -> None:
        """Nothing is removed between cycles, so that later faults can also lose what earlier cycles wrote."""

    def close(self) -> None:
        self._closed.set()
        with self._creating:
            self._tag = None

    def confirm_health(self) -> None:
        """Wait until the cluster is healthy, and create again what a reset of the lab has wiped. Raises Failed."""
        try:
            await_health(self._system, self._cluster(), is_hopeless=self._closed.is_set)
        except ClusterUnhealthy as problem:
            raise Failed(str(problem), "unhealthy") from None
        if self._lab and self._lab.resets() != self._resets_seen:
            self._create()

    def examine_again(self) -> None:
        """A restart undoes a setting that was never saved. A promise that rested on it no longer holds."""
        if self._live is None:
            return
        try:
            live = self._system.survey(self._cluster())
        except Exception:
            return  # The cluster may still be recovering, which is for the check `healthy` to judge.
        rules = self._system.explanations(self._settings, live)
        names = ", ".join(name for name, value in live.items() if value not in (None, self._live.get(name)))
        if names and tuple(rules) != self.explanations:
            text = f"The servers' settings ({names}) changed during the run, as unsaved ones do in a restart."
            kept = [rule for rule in self.explanations if rule in rules or not isinstance(rule, BrokenPromise)]
            self.explanations = (*kept, Explanation(text))
            self._live = None

    def _create(self) -> None:
        with self._creating:
            if self._tag:
                self._system.create(self._cluster(), self._tag)
            self._resets_seen = self._lab.resets() if self._lab else 0

    def _cluster(self) -> Cluster[Any]:
        return cluster_at(self._system, dict(self._settings), self._addresses)


def await_health(system: ReadySystem[Any], cluster: Cluster[Any], *, is_hopeless: Callable[[], bool]) -> None:
    """Return once the cluster is healthy. Raises ClusterUnhealthy when its time is up, or when it `is_hopeless`."""
    started = time.monotonic()
    while True:
        try:
            system.check_health(cluster)
        except Exception as error:
            waited_s = time.monotonic() - started
            if waited_s > system.healthy_within_s or is_hopeless():
                message = f"{system.title} was not healthy after {show_duration(waited_s)}: {in_words(error)}"
                raise ClusterUnhealthy(message) from None
            time.sleep(_LOOK_AGAIN_S)
        else:
            return
