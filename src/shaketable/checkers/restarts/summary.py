"""The part of summary.json that counts what happened to containers and pods."""

import msgspec


class ReplicaSummary(msgspec.Struct):
    """What happened to one container or pod during the whole run."""

    service: str
    host: str
    exits: int
    restarts: int
    replacements: int
    memory_kills: int
    # How many of all those happened while no fault was on this replica.
    unexpected: int
