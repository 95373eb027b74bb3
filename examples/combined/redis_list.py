"""A Redis list as a queue. Each call makes its own connection, so a session outlives a crash."""

import socket
from collections.abc import Iterator

import shaketable as st

system = st.System("Redis list", state=list)


class Queue:
    def __init__(self, port: int, key: str) -> None:
        self.port, self.key = port, key

    def ask(self, command: str, *words: object) -> list[str]:
        """The values in the reply."""
        with socket.create_connection(("127.0.0.1", self.port)) as connection, connection.makefile("rw") as stream:
            print(command, self.key, *words, "\r\nQUIT\r", file=stream, flush=True)
            *lines, last = stream.read().splitlines() or [""]
        if last != "+OK":
            raise st.Unknown("the connection closed")
        if lines[0].startswith("-"):
            raise RuntimeError(lines[0])
        return [line for line in lines if line[0] not in "*$:"]


@system.session
def queue(env: st.Env) -> Iterator[Queue]:
    yield (made := Queue(env.settings["port"], env.user))
    made.ask("DEL")


@system.operation(params={"item": st.Choice("a", "b")}, timeout="300ms")
def push(queue: Queue, item: str) -> None:
    queue.ask("RPUSH", item)


@push.model
def _(items: list[str], item: str) -> None:
    items.append(item)


@system.operation(timeout="300ms")
def pop(queue: Queue) -> str:
    if not (found := queue.ask("LPOP")):
        raise st.Refused("it is empty")
    return found[0]


@pop.model
def _(items: list[str]) -> str:
    st.require(items)
    return items.pop(0)


@system.check
def holds_what_was_pushed(queue: Queue, items: list[str]) -> None:
    found = queue.ask("LRANGE", 0, -1)
    assert found == items, f"it holds {found}, and should hold {items}"


@system.abstraction
def length(items: list[str]) -> int:
    return min(len(items), 2)
