"""Prints each measured figure beside its limit, and ends with status 1 if any is missed."""

import sys

_missed = []


def against(what: str, measured: str, limit: str, met: bool) -> None:
    print(f"{'ok    ' if met else 'MISSED'} {what}: {measured} (limit: {limit})", flush=True)
    if not met:
        _missed.append(what)


def finish() -> None:
    sys.exit(1 if _missed else 0)
