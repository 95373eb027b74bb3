"""The event that records what a container runtime did. The rules in core/history/events.py apply to it too."""

from typing import Literal

from shaketable.core.history.events import Event

Change = Literal["exited", "restarted", "replaced", "out-of-memory"]


class ReplicaChanged(Event, tag="replica-changed"):
    """A container or pod exited, was restarted or replaced, or had a process killed for lack of memory.

    `t` is when that happened, which is before the event was recorded.
    """

    service: str
    host: str
    change: Change
    count: int = 1  # Several restarts may pass between two looks.
    exit_code: int | None = None
    # The fault that was on this replica when it ended. If there was none, `fault_elsewhere` may name another's.
    fault: str | None = None
    fault_elsewhere: str | None = None
