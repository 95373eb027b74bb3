"""A small system for walks. The setting `bug` plants one: locked-opens, or jams (after its second locking)."""

from dataclasses import dataclass

import shaketable as st


@dataclass
class Door:
    position: str = "closed"


@dataclass
class RealDoor(Door):
    bug: str = ""
    lockings: int = 0


system = st.System("door", state=Door)


@system.session
def real(env):
    return RealDoor(bug=env.settings.get("bug", ""))


def add(name, before, after):
    @system.operation(name=name)
    def call(door):
        if door.position != before and (name, door.position, door.bug) != ("open", "locked", "locked-opens"):
            raise st.Refused(f"it is {door.position}")
        door.lockings += name == "lock"
        if not (door.bug == "jams" and door.lockings == 2):
            door.position = after

    @call.model
    def _(state):
        st.require(state.position == before)
        state.position = after


add("open", "closed", "open")
add("close", "open", "closed")
add("lock", "closed", "locked")
add("unlock", "locked", "closed")


@system.check
def agrees(door, state):
    assert door.position == state.position, f"it is {door.position}"


def is_locked(state):
    return state.position == "locked"
