"""What sets a system up before a run, and what puts it back between cycles."""

from dataclasses import dataclass

from shaketable.system.actions import Probe


@dataclass(frozen=True)
class Step:
    """It runs on each of its hosts at once, or else on this machine."""

    name: str
    probe: Probe
    hosts: tuple[str, ...] = ()
    needs_inventory: bool = False
