"""The code for transaction.json: a function for each edge and vertex, of the same name."""

import socket
from types import SimpleNamespace

import shaketable as st

system = st.System("redis")


class Client:
    def __init__(self, connection):
        self._file = connection.makefile("rwb")

    def __call__(self, command):
        self._file.write(f"{command}\r\n".encode())
        self._file.flush()
        return self._reply()

    def _reply(self):
        line = self._file.readline().decode().strip()
        if line in ("$-1", "*-1"):
            return None
        if line[0] == "*":
            return [self._reply() for _ in range(int(line[1:]))]
        assert line[0] != "-", line
        return self._file.readline().decode().strip() if line[0] == "$" else line[1:]


@system.session
def clients(env):
    address = ("127.0.0.1", int(env.settings["port"]))
    with socket.create_connection(address) as first, socket.create_connection(address) as second:
        redis = SimpleNamespace(ours=Client(first), other=Client(second))
        redis.other("SET counter 0")
        yield redis


def e_Watch(redis):
    redis.ours("WATCH counter")


def e_Multi(redis):
    redis.ours("MULTI")


def e_Queue(redis):
    assert redis.ours("INCR counter") == "QUEUED"


def e_OtherClientWrites(redis):
    redis.other("INCR counter")


def e_Exec(redis):
    assert redis.ours("EXEC") is not None


def e_ExecAborts(redis):
    assert redis.ours("EXEC") is None


def e_Discard(redis):
    redis.ours("DISCARD")


def v_Idle(redis, data):
    assert int(redis.other("GET counter")) == data["stored"]


v_InTransaction = v_Idle  # Others see nothing of what is queued.
