"""Reads the `hosts:` and `networks:` of a campaign."""

import ipaddress
import os
import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from shaketable.config.calls import CallReader
from shaketable.config.lab import of_the_lab
from shaketable.config.schema_faults import HostSection, PowerSection
from shaketable.config.yaml_document import Where
from shaketable.core.description.actions import Command
from shaketable.core.description.hosts import LOCAL, Machine, Power, Route
from shaketable.core.templates import Template

HOST_NAME = r"[A-Za-z0-9][A-Za-z0-9_.-]{0,62}"
_DESTINATION = re.compile(
    r"(?:ssh://)?(?P<who>(?:[^\s@-][^\s]*@)?)(?:\[(?P<six>[0-9A-Fa-f:.%\w]+)\]|(?P<host>\w[\w.-]*))(?::(?P<port>\d{1,5}))?"
)
# Stops or starts a server. It looks at the status first, because the cloud refuses to start a server that is running.
_OPENSTACK_POWER = """status() { openstack server show -f value -c status "$1"; }
[ "$(status "$1")" = "$3" ] || openstack server "$2" "$1" || exit 1
until [ "$(status "$1")" = "$3" ]; do sleep 1; done"""


def read_host(reader: CallReader, name: str, section: HostSection) -> Machine:
    where, error = ("hosts", name), reader.document.error
    if not re.fullmatch(HOST_NAME, name) or name == LOCAL:
        raise error(
            where,
            f"'{name}' is not a valid name for a host.",
            "Use letters, digits, '.', '_' and '-', and not `local`.",
        )

    def text(key: str) -> str | None:
        value = getattr(section, key)
        return known_now(reader, value, (*where, key)) if value else None

    def file(key: str) -> str | None:
        given = text(key)
        if given is None:
            return None
        path = reader.directory((*where, key)) / Path(given).expanduser()
        if not path.is_file() or re.search(r'["\n%]', str(path)):
            raise error((*where, key), f"There is no file {path} that ssh could read.", "Check the path.")
        return str(path)

    found = _DESTINATION.fullmatch(text("ssh") or "host")
    if not found:
        raise error(
            (*where, "ssh"), f"'{section.ssh}' is not an SSH destination.", "Write USER@HOST, or USER@HOST:PORT."
        )
    key, known_hosts = file("key"), file("known_hosts")
    options = {
        "Port": section.port or found["port"],
        "IdentityFile": key and f'"{key}"',
        "IdentitiesOnly": key and "yes",
        "UserKnownHostsFile": known_hosts and f'"{known_hosts}"',
        "ProxyJump": text("jump"),
    }
    address = text("address")
    if address and not _is_address(address):
        raise error((*where, "address"), f"'{address}' is not an IP address.", "Give one, or remove it.")
    route = Route(
        name,
        ssh=f"{found['who']}{found['six'] or found['host']}" if section.ssh else None,
        options=tuple((option, str(value)) for option, value in options.items() if value),
        config=file("config"),
        prefix=tuple(known_now(reader, word, (*where, "exec")) for word in section.exec),
        sudo=section.sudo,
        password=_password_variable(reader, section.password, (*where, "password")),
        sudo_password=_password_variable(reader, section.sudo_password, (*where, "sudo_password")),
        directory=str(reader.directory(where)),
    )
    return Machine(
        route,
        address,
        _power(reader, section.power, (*where, "power")) if section.power else None,
        section.production,
        section.clone_of,
    )


def read_networks(reader: CallReader, sections: Mapping[str, list[str]]) -> dict[str, list[str]]:
    """The subnets and interfaces of each network. Inside a lab, the lab's own networks are included."""
    networks = {
        name: [known_now(reader, each, ("networks", name)) for each in texts] for name, texts in sections.items()
    }
    for name, texts in networks.items():
        if not texts or not all(map(is_network, texts)):
            raise reader.document.error(
                ("networks", name),
                f"'{name}' is not a list of subnets or interfaces.",
                "Give subnets, as in 10.1.0.0/24, or interfaces.",
            )
    with suppress(ValueError):
        return {**of_the_lab("networks"), **networks}
    return networks


def is_network(text: str) -> bool:
    """Whether the text is a subnet, an address, or a possible name of an interface."""
    with suppress(ValueError):
        return bool(ipaddress.ip_network(text))
    return bool(re.fullmatch(r"[A-Za-z][A-Za-z0-9_.-]{0,14}", text))


def _is_address(text: str) -> bool:
    with suppress(ValueError):
        return bool(ipaddress.ip_address(text))
    return False


def known_now(reader: CallReader, text: str, where: Where) -> str:
    """Fill in settings and environment variables. Hosts are reached before the run has values of its own."""
    secrets = dict(reader.names.secrets)
    template = reader.names.template(text, where)
    reader.names.secrets = secrets  # An address from the environment is not a secret.
    for each in template.placeholders:
        if each.source != "env":
            cause = f"{{{{{each.name}}}}} is not known until the run starts."
            raise reader.document.error(where, cause, "Use a setting.")
    return template.text({each.name: os.environ[each.name.removeprefix("env.")] for each in template.placeholders})


def _password_variable(reader: CallReader, text: str | None, where: Where) -> str | None:
    """The name of the environment variable that holds a password."""
    if text is None:
        return None
    found = re.fullmatch(r"\{\{\s*env\.(\w+)\s*\}\}", text)
    if not found:
        raise reader.document.error(where, "A password comes from the environment.", 'Write "{{env.NAME}}".')
    reader.names.template(text, where)  # This checks that it is set, and marks it as a secret.
    return found[1]


def _power(reader: CallReader, section: PowerSection, where: Where) -> Power:
    def command(key: str) -> Command | None:
        line = getattr(section, key)
        return reader.command(line, (*where, key)) if line else None

    def cloud(*arguments: str) -> Command:
        server = known_now(reader, section.openstack or "", (*where, "openstack"))
        words = ("sh", "-c", _OPENSTACK_POWER, "-", server, *arguments)
        return Command(tuple(map(Template.literal, words)), reader.directory(where))

    off, on = command("off") or cloud("stop", "SHUTOFF"), command("on") or cloud("start", "ACTIVE")
    return Power(off, on, command("reboot"), section.within)
