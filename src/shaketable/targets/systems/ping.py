"""The protocol `ping`, which asks a server for a reply.

A connection alone proves little. The kernel accepts it for a frozen process, and Docker's proxy for a dead container.
"""

import warnings
from importlib.util import find_spec
from typing import Annotated, Any, Literal

from shaketable.config.action_source import ActionSource, ReadsAction
from shaketable.config.fields import Flag, Section, Text, word
from shaketable.config.plugin_actions import read_plugin_action
from shaketable.core.description.actions import Action
from shaketable.core.errors import InputWarning
from shaketable.core.kinds.protocol import CallRequest, Protocol
from shaketable.targets.systems.target import ready_system

_System = Annotated[
    Literal["postgresql", "redis", "mariadb", "rabbitmq", "nats", "etcd"],
    word("postgresql", "redis", "mariadb", "rabbitmq", "nats", "etcd"),
]


class PingSection(Section):
    """A server that must answer."""

    port: Text
    address: Text = "127.0.0.1"
    system: _System | None = None
    """The ready system whose client logs in and makes a query. Without it, any reply counts."""
    login: Flag = True
    """With false, it only greets the system's server, which needs no account."""
    user: Text = ""
    password: Text = ""
    """For NATS without a `user`, this is the token."""
    database: Text = ""
    """For RabbitMQ, this is the virtual host."""

    @classmethod
    def _from_shorthand(cls, value: Any) -> Any:
        return {"port": value}


class PingProtocol(Protocol, ReadsAction):
    """A server that must answer on a new connection. It changes nothing."""

    options = PingSection

    def read(self, options: PingSection, source: ActionSource) -> Action:
        if "{{" not in options.port and not (options.port.isdecimal() and 0 < int(options.port) < 2**16):
            raise source.error(f"'{options.port}' is not a port.", "Give a number from 1 to 65535.", "port")
        if options.system and options.login and not has_driver(options.system):
            system = ready_system(options.system)
            cause = f"The Python module {system.driver} is missing, so `ping` only greets {system.title}"
            remedy = f"To have it log in and make a query, run in a clone: pip install '.[{system.name}]'"
            warnings.warn(f"{cause}. {remedy}", InputWarning, stacklevel=1)
        return read_plugin_action(self, options, source)

    def open(self) -> "PingClient":
        return PingClient()


class PingClient:
    """Opens a new connection for each call, so that it sees what a new client would."""

    def call(self, request: CallRequest, /) -> None:
        from shaketable.targets.systems import greetings, queries

        server: PingSection = request.options
        if server.system and server.login and has_driver(server.system):
            queries.BY_SYSTEM[server.system](server, request.timeout_s)
        else:
            greetings.greet(server.system, server.address, int(server.port), request.timeout_s)


def has_driver(system: str) -> bool:
    """Whether the ready system's Python client is installed."""
    return find_spec(ready_system(system).driver) is not None
