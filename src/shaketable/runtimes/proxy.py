"""The runtime of a `proxy` service: a TCP proxy that the run owns, and that faults can tell to misbehave."""

from dataclasses import dataclass

from shaketable.config.fields import Section, Text
from shaketable.config.runtimes import READY_EVERY_S, BuiltInRuntime, ServiceContext
from shaketable.core.description.actions import Command, Wait
from shaketable.core.description.campaign import DEFAULT_READY_WITHIN_S
from shaketable.core.description.services import Service
from shaketable.core.templates import Placeholder, Template
from shaketable.engine.hosts.helpers import helper_command
from shaketable.protocols.tcp import Tcp
from shaketable.runtimes.owned import OwnedControl


class ProxySection(Section):
    """Where a proxy listens, and where it passes connections on to."""

    listen: Text
    """A port on 127.0.0.1, or host:port."""
    to: Text


class ProxyOptions(Section):
    """The key of a service that is a proxy."""

    proxy: ProxySection
    """Makes it a TCP proxy on this machine, which can delay, reset and swallow connections."""


class ProxyRuntime(BuiltInRuntime):
    """Runs proxy_server.py on this machine."""

    options = ProxyOptions

    def read(self, options: ProxyOptions, context: ServiceContext) -> Service:
        for key in ("host", "hosts"):
            if key in context.section.model_fields_set:
                raise context.error(f"A proxy runs on this machine, so it takes no '{key}'.", "Remove it.", key=key)
        listen, to = (
            context.reader.short_call("tcp", address, context.at("proxy"))
            for address in (options.proxy.listen, options.proxy.to)
        )
        assert isinstance(listen.action, Tcp) and isinstance(to.action, Tcp)
        orders = Template((Placeholder("workdir", "run"), f"/orders-{context.name.encode().hex()[:200]}"))
        program = map(Template.literal, helper_command("runtimes.proxy_server"))
        words = (*program, listen.action.address, to.action.address, orders)
        start = Command(words, context.reader.directory(context.where))
        ready = Wait(listen, DEFAULT_READY_WITHIN_S, READY_EVERY_S)
        return Service(context.name, ProxyControl(start=start, orders=orders), ready)


@dataclass(frozen=True, kw_only=True)
class ProxyControl(OwnedControl):
    """An owned service that watches the file `orders`, in which faults say how it should misbehave."""

    orders: Template

    def __str__(self) -> str:
        return "a proxy"


def orders_file(service: Service | None) -> Template | None:
    """The file that tells the service how to misbehave, or None if the service is not a proxy."""
    if service and isinstance(service.control, ProxyControl):
        return service.control.orders
    return None
