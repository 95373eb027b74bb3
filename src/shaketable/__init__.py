"""Find out how stateful infrastructure fails before its users do.

The names in `__all__` and in `shaketable.plugin` are the whole public interface. Every other submodule is private.
"""

from importlib import import_module as _import_module
from typing import TYPE_CHECKING

from shaketable._version import __version__

if TYPE_CHECKING:
    from shaketable.core.description.env import Env
    from shaketable.core.description.faults import Fault
    from shaketable.core.description.formats import Date, Interval, IPAddress, IPNetwork, List, Map, Values
    from shaketable.core.description.model import Ref, assume, require
    from shaketable.core.description.parameters import Boolean, Choice, Integer, Number, Supplied, Text
    from shaketable.core.description.resources import Resource
    from shaketable.core.description.system import System
    from shaketable.core.errors import HealError, InputError, Refused, Unknown
    from shaketable.launch.replay import replay
    from shaketable.methods.campaign.api import run
    from shaketable.methods.robustness.api import robustness
    from shaketable.methods.search.api import search
    from shaketable.methods.stress.api import stress
    from shaketable.methods.verify.api import verify
    from shaketable.methods.walk.api import walk
    from shaketable.protocols.http.public import Http

__all__ = [
    "Boolean",
    "Choice",
    "Date",
    "Env",
    "Fault",
    "HealError",
    "Http",
    "IPAddress",
    "IPNetwork",
    "InputError",
    "Integer",
    "Interval",
    "List",
    "Map",
    "Number",
    "Ref",
    "Refused",
    "Resource",
    "Supplied",
    "System",
    "Text",
    "Unknown",
    "Values",
    "__version__",
    "assume",
    "replay",
    "require",
    "robustness",
    "run",
    "search",
    "stress",
    "verify",
    "walk",
]

# Loaded on first use, so that `--help` and the helper processes start quickly.
_HOMES = {
    "methods.campaign.api": ("run",),
    "launch.replay": ("replay",),
    "methods.robustness.api": ("robustness",),
    "methods.search.api": ("search",),
    "methods.stress.api": ("stress",),
    "methods.verify.api": ("verify",),
    "methods.walk.api": ("walk",),
    "core.description.formats": ("Date", "IPAddress", "IPNetwork", "Interval", "List", "Map", "Values"),
    "core.errors": ("HealError", "InputError", "Refused", "Unknown"),
    "core.description.faults": ("Fault",),
    "core.description.model": ("Ref", "assume", "require"),
    "core.description.parameters": ("Boolean", "Choice", "Integer", "Number", "Supplied", "Text"),
    "core.description.resources": ("Resource",),
    "core.description.env": ("Env",),
    "protocols.http.public": ("Http",),
    "core.description.system": ("System",),
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        for home, names in _HOMES.items():
            if name in names:
                globals()[name] = getattr(_import_module(f"shaketable.{home}"), name)
                return globals()[name]
        raise AttributeError(f"module 'shaketable' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return __all__
