"""Redis through a kept connection, with a check that a crash loses no acknowledged increment."""

import socket
import uuid
from collections.abc import Iterator

import shaketable as st

system = st.System("counter")
acknowledged: dict[str, int] = {}


class Client:
    def __init__(self, connection: socket.socket) -> None:
        self.stream = connection.makefile("rw", newline="\r\n")
        self.key = uuid.uuid4().hex

    def add(self, key: str, amount: int) -> int:
        print("INCRBY", key, amount, file=self.stream, flush=True)
        reply = self.stream.readline().strip()
        if not reply:
            raise st.Unknown("the connection closed")
        if reply.startswith("-"):
            raise st.Refused(reply)
        return int(reply[1:])


@system.session
def client(env: st.Env) -> Iterator[Client]:
    with socket.create_connection(("127.0.0.1", env.settings["port"])) as connection:
        yield Client(connection)


@system.operation(params={"amount": st.Integer(1, 10)}, timeout="500ms")
def increment(client: Client, amount: int) -> None:
    acknowledged[client.key] = client.add(client.key, amount)


@system.check
def nothing_acknowledged_is_lost(client: Client) -> None:
    lost = [key for key, value in list(acknowledged.items()) if client.add(key, 0) < value]
    assert not lost, f"{len(lost)} counters went backwards"
