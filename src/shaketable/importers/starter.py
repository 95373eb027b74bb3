"""Writes the part of a first campaign that probes some services, and breaks each of them in turn."""

import io
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from ruamel.yaml import YAML

FAULT_TYPES = ("crash", "freeze", "isolate")
HTTP_PORTS = (80, 3000, 4000, 5000, 8000, 8008, 8080, 8081, 8222, 8888, 15672)
# A server that has nothing at this path, or wants a login, has still answered.
HTTP_ANSWERS = {"ok": [400, 401, 403, 404, 405]}


@dataclass(frozen=True)
class ServiceUnderTest:
    """A service of the campaign. `keys` say where it runs, and `operations` has the keys of each probe of it."""

    name: str
    keys: Mapping[str, Any]
    replicas: int = 1
    operations: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    fault_types: Sequence[str] = FAULT_TYPES


def each_in_turn(services: Sequence[ServiceUnderTest]) -> list[str]:
    """The lines of the campaign from `services:` to its end."""
    operations = {
        name: {"service": service.name, **keys, "timeout": "2s"}
        for service in services
        for name, keys in service.operations.items()
    }
    scenarios = {
        f"{fault_type}-{service.name}": {"faults": [_fault(fault_type, service)]}
        for service in services
        for fault_type in service.fault_types
    }
    return [
        *_section("services", {service.name: service.keys for service in services}),
        "# The report shows which service takes which down, as far as these operations can tell. Add your own.",
        *_section("operations", operations),
        *_section("workload", {name: {"rate": "5/s"} for name in operations}),
        "# Each scenario has one fault, and goes on until every operation works again.",
        *_section("scenarios", scenarios),
        "duration: 10s",
        "recover_within: 1m",
    ]


def on_one_line(value: Any) -> str:
    """The value as YAML, with the quotes that it needs."""
    yaml, text = YAML(), io.StringIO()
    yaml.width, yaml.default_flow_style = 2**20, True
    yaml.representer.ignore_aliases = lambda _: True
    yaml.dump({"_": value}, text)  # Within braces, it is quoted as any place in a campaign requires.
    return text.getvalue().strip().removeprefix("{_: ").removesuffix("}")


def _fault(fault_type: str, service: ServiceUnderTest) -> dict[str, Any]:
    victims = {"pick": "all"} if service.replicas > 1 else {}
    # Only the kubelet can end a pod's crash, so `lasts` is its deadline. It waits longer after each crash.
    lasts = "2m" if "pods" in service.keys and fault_type == "crash" else "4s"
    return {"type": fault_type, "service": service.name, **victims, "at": ["2s"], "lasts": lasts}


def _section(key: str, entries: Mapping[str, Any]) -> list[str]:
    return [f"{key}:", *(f"  {on_one_line(name)}: {on_one_line(value)}" for name, value in entries.items())]
