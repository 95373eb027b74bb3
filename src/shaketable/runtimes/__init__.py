"""The built-in runtimes. Each reads its own keys of a service, and provides the sh that finds and starts the service.

Each runtime is named after the key that chooses it. control.py has what they share.
"""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from shaketable.core.registry import Registry

_RUNTIMES = {
    "start": "owned:OwnedRuntime",
    "pidfile": "pidfile:PidfileRuntime",
    "unit": "unit:UnitRuntime",
    "container": "containers.container:ContainerRuntime",
    "compose": "containers.compose:ComposeRuntime",
    "pods": "kubernetes.runtime:PodsRuntime",
    "stock": "stock:StockRuntime",
    "proxy": "proxy:ProxyRuntime",
    # A campaign never names this one.
    "from_plugin": "from_plugin:PluginRuntimeAdapter",
}


def register(registry: "Registry") -> None:
    for name, path in _RUNTIMES.items():
        registry.add("runtime", name, f"shaketable.runtimes.{path}")
