"""An environment is what a run creates for itself in a cloud and must remove: a project, servers and networks."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from shaketable.core.description.actions import Wait
from shaketable.core.description.explanations import Explanation


@dataclass(frozen=True)
class Capabilities:
    """What a particular cloud turned out to support."""

    # The operations that cannot be called in this cloud, each with the reason.
    left_out: Mapping[str, str] = field(default_factory=dict)
    heartbeats: Mapping[str, Wait] = field(default_factory=dict)


@dataclass(frozen=True)
class Sweep:
    """How to remove an environment, even after its run was killed.

    A lease calls `main()` of `module`, and gives it `order` as JSON. Leases outlive upgrades, so neither may change.
    """

    module: str
    order: Mapping[str, object]
    title: str
    # What to tell the user if the sweep fails.
    by_hand: str


class Environment:
    """The resources that one run owns in a cloud. Each method may block, and raises an exception if it fails."""

    # The rules that explain findings, once `examine` has seen the system's settings.
    explanations: tuple[Explanation, ...] = ()
    # Each program's name and version, for each host on which `examine` could ask for them.
    versions: tuple[tuple[str, str], ...] = ()
    # Whether `reset` removes data. If it does not, what one cycle wrote must survive the later ones.
    removes_on_reset = True
    # Whether the system must first be started again with other settings, so that it cannot be examined yet.
    awaits_restart = False

    def survey(self) -> Capabilities:
        """Ask the cloud what it supports, and change nothing. Raises InputError if the run cannot use it."""
        raise NotImplementedError

    def examine(self, addresses: Mapping[str, str]) -> None:
        """Look at a system on the campaign's hosts, and change nothing. Raises InputError if the run cannot use it."""

    def examine_again(self) -> None:
        """Bring `explanations` up to date after a cycle's faults. It raises nothing."""

    def sweep(self, tag: str) -> Sweep:
        """How to remove everything that carries the run's tag. It is leased before `open` is called."""
        raise NotImplementedError

    def open(self, tag: str) -> None:
        """Create what the run needs, marked with its tag."""
        raise NotImplementedError

    def reset(self) -> None:
        """Go back to the starting state, after a cycle."""
        raise NotImplementedError

    def close(self) -> None:
        """Stop anything more from being created, so that nothing appears after the sweep."""
        raise NotImplementedError


class Provision(Environment):
    """An environment that consists of the servers on which a campaign deploys its system."""

    names: tuple[str, ...] = ()
    # Whether `reset` is called after each cycle.
    restores = False
    # Once it is open, each of these calls must succeed before the run goes on. The key says what the call is.
    first_calls: Mapping[str, Wait] = {}

    def prepare(self, values: Mapping[str, object]) -> None:
        """Take the run's placeholder values, such as its free ports. This comes before `open`."""

    def addresses(self) -> Mapping[str, str]:
        """The address at which each server is reached from outside the cloud."""
        raise NotImplementedError

    def publishes(self, service: str, port: str) -> bool:
        """Whether `port`, as a campaign writes it, leads from 127.0.0.1 to this service on the run's own servers."""
        return False

    def remember(self) -> None:
        """Save the state of the servers once they are deployed. `reset` goes back to it."""
        raise NotImplementedError
