"""The built-in meters, which read memory, CPU, latency and other quantities during a run.

`process`, `container`, `calls`, `host` and `replies` hold the kinds. `metering` reads all the meters of a run together.
"""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from shaketable.core.registry import Registry

_KINDS = {
    "rss": "process:RssMeter",
    "peak_rss": "process:PeakRssMeter",
    "pss": "process:PssMeter",
    "cpu": "process:CpuMeter",
    "cpu_time": "process:CpuTimeMeter",
    "open_files": "process:OpenFilesMeter",
    "threads": "process:ThreadsMeter",
    "disk_io": "process:DiskIoMeter",
    "container_memory": "container:ContainerMemoryMeter",
    "container_cpu": "container:ContainerCpuMeter",
    "latency": "calls:LatencyMeter",
    "error_rate": "calls:ErrorRateMeter",
    "output": "replies:OutputMeter",
    "disk": "host:DiskMeter",
    "network": "host:NetworkMeter",
    "prometheus": "replies:PrometheusMeter",
    "run": "replies:CommandMeter",
    "function": "replies:FunctionMeter",
}


def register(registry: "Registry") -> None:
    for name, path in _KINDS.items():
        registry.add("meter", name, f"shaketable.meters.{path}")
