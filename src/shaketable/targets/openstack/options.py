"""The settings of the OpenStack description."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Options:
    cloud: str | None = None
    # Whether operations may change what is outside the run's project.
    admin: bool = False
    own_project: bool = True
    flavor: str | None = None
    image: str | None = None
    network: str | None = None
    # How long a resource may take to reach its final state. By default that is learnt from the good ones.
    patience_s: float | None = None
