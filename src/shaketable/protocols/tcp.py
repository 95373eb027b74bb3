"""The protocol `tcp`, which opens a connection and closes it at once, to show that a port accepts connections."""

import asyncio
import os
import re
from dataclasses import dataclass

from shaketable.config.action_source import ActionSource, ReadsAction, sample_text
from shaketable.config.fields import Text
from shaketable.core.description.actions import Action
from shaketable.core.description.parameters import EdgeCase
from shaketable.core.templates import Template, Values
from shaketable.engine.calls.answers import Answer, could_not_start, no_answer
from shaketable.engine.calls.clients import BuiltInProtocol, LoopClient, PreparedCall
from shaketable.engine.hosts.deadline import deadline
from shaketable.engine.hosts.remote import RemoteHost
from shaketable.engine.hosts.replicas import ReplicaHost
from shaketable.protocols.addresses import is_loopback
from shaketable.protocols.curl import CURL, curl_config
from shaketable.protocols.programs import answer_or_start_failure, unfinished

_NO_SUCH_PROGRAM = 127


@dataclass(frozen=True)
class Tcp(Action):
    """A connection to `address`, which is a port on 127.0.0.1, or host:port."""

    address: Template

    protocol = "tcp"
    has_reply = False
    supports_host = True
    needs_allow_invalid = False

    @property
    def is_host_bound(self) -> bool:
        return is_loopback(self.address)

    @property
    def uses_loopback(self) -> bool:
        return self.is_host_bound

    def usable_edge_cases(self, parameter: str, candidates: list[EdgeCase], *, allow_invalid: bool) -> list[EdgeCase]:
        return []

    def endpoint(self, values: Values) -> tuple[str, int]:
        host, _, port = self.address.text(values).rpartition(":")
        return host.strip("[]") or "127.0.0.1", int(port)

    def remote_program(self) -> str:
        return "curl"

    def __str__(self) -> str:
        return f"connect to {self.address}"


class TcpProtocol(BuiltInProtocol, ReadsAction):
    """A port on 127.0.0.1, or host:port, that must accept a connection."""

    options = Text

    def read(self, options: str, source: ActionSource) -> Tcp:
        address = source.template(options)
        port = sample_text(address).rpartition(":")[2]
        if not re.fullmatch(r"[0-9]{1,5}", port) or int(port) > 65535:
            raise source.error(f"'{address}' has no port.", "Write 6379 or 127.0.0.1:6379.")
        return Tcp(address)

    def open(self) -> LoopClient:
        return _TcpClient()


class _TcpClient(LoopClient):
    """Connects from this machine, or has another host connect with curl."""

    async def call(self, call: PreparedCall, /) -> Answer:
        tcp, timeout_s = call.call_spec.action, call.call_spec.timeout_s
        assert isinstance(tcp, Tcp)
        if call.remote:
            address = tcp.address.text(call.values)
            return await answer_or_start_failure(_connect_from(call.remote, address, timeout_s), "curl")
        return await _connect(tcp, call.values, timeout_s)


async def _connect(tcp: Tcp, values: Values, timeout_s: float) -> Answer:
    try:
        async with deadline(timeout_s):
            transport, _ = await asyncio.get_running_loop().create_connection(asyncio.Protocol, *tcp.endpoint(values))
    except TimeoutError:
        return no_answer(timeout_s)
    except OSError as error:
        reason = os.strerror(error.errno) if error.errno and error.errno > 0 else str(error)
        return could_not_start("no connection", error, reason)
    except (ValueError, OverflowError):
        return Answer("failed", f"'{tcp.address.text(values)}' is not a host and a port")
    transport.close()
    return Answer("ok")


async def _connect_from(host: RemoteHost | ReplicaHost, address: str, timeout_s: float) -> Answer:
    name, _, port = address.rpartition(":")
    options = [
        ("url", f"telnet://{name or '127.0.0.1'}:{port}"),
        ("telnet-option", "HANG=UP"),  # An unknown option makes curl hang up as soon as it has connected.
        ("write-out", "%{stderr}\n%{time_connect}"),
    ]
    script = f"{CURL} </dev/null 3<<'END-'\n{curl_config(options)}END-"
    done = await host.run(["sh"], timeout_s=timeout_s, input_text=script)
    if done.status is None:
        return unfinished(done, timeout_s)
    time_to_connect = done.stderr.rpartition("\n")[2]  # It is zero if there was no connection.
    if time_to_connect.strip("0.,") and done.status != _NO_SUCH_PROGRAM:
        return Answer("ok")
    return Answer("failed", f"no connection: {done.said}")
