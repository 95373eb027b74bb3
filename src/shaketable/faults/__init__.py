"""The built-in fault types. Each reads its own keys, and provides the scripts that inject, confirm and undo it."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from shaketable.core.registry import Registry

_TYPES = {
    "crash": "crash:CrashType",
    "stop": "crash:StopType",
    "freeze": "freeze:FreezeType",
    "power": "power:PowerType",
    "reboot": "power:RebootType",
    "cap": "cap:CapType",
    "fill": "fill:FillType",
    "power_loss": "disk:PowerLossType",
    "slow_disk": "disk:SlowDiskType",
    "disk_error": "disk:DiskErrorType",
    "cpu": "hog:CpuType",
    "memory": "hog:MemoryType",
    "isolate": "network_types:IsolateType",
    "partition": "network_types:PartitionType",
    "disconnect": "network_types:DisconnectType",
    "loss": "network_types:LossType",
    "bandwidth": "network_types:BandwidthType",
    "delay": "network_types:DelayType",
    "reset": "proxy:ResetType",
    "black_hole": "proxy:BlackHoleType",
    "delete": "pods:DeleteType",
    "evict": "pods:EvictType",
    "command": "commands:CommandType",
    # A campaign never names these two.
    "python_file": "python_file:PythonFileType",
    "from_plugin": "from_plugin:PluginFaultAdapter",
}


def register(registry: "Registry") -> None:
    for name, path in _TYPES.items():
        registry.add("fault", name, f"shaketable.faults.{path}")
