"""Removes what a run made, by the tag that starts each name. Ledger entries call `main`, so it must stay."""

import json
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from shaketable.system.errors import InputError, Refused, Unknown
from shaketable.system.grounds import Failed, Obstacle
from shaketable.targets.libcloud.drivers import Login, translated

# How each kind is listed and removed, in the order in which that can be done.
KINDS = {
    "server": ("list_nodes", "destroy_node"),
    "volume": ("list_volumes", "destroy_volume"),
    "keypair": ("list_key_pairs", "delete_key_pair"),
}
_GONE = ("terminated", "deleted")
_EVERY_S = 1.0


def state_of(item: Any) -> str:
    return str(getattr(item, "state", "there")).lower()


def listed(driver: Any, kind: str, is_ours: Callable[[str], bool]) -> list[Any]:
    with translated(driver), suppress(NotImplementedError):
        return [
            each
            for each in getattr(driver, KINDS[kind][0])()
            if is_ours(each.name or "") and state_of(each) not in _GONE
        ]
    return []


def remove(driver: Any, prefix: str, within_s: float, kinds: tuple[str, ...] = tuple(KINDS)) -> list[str]:
    """Returns what is left."""
    ends = time.monotonic() + within_s
    while True:
        left: list[str] = []
        for kind in kinds:
            try:
                items = listed(driver, kind, lambda name: name.startswith(prefix))
            except Obstacle as error:
                return [f"everything, since {error}"]
            except (Refused, Failed, Unknown) as error:
                items, left = [], [*left, f"any {kind} (they cannot be listed: {error})"]
            for item in items:
                left.append(f"the {kind} {item.name} ({state_of(item)})")
                with suppress(Refused, Failed, Unknown), translated(driver):
                    getattr(driver, KINDS[kind][1])(item)
        if not left or time.monotonic() > ends:
            return left
        time.sleep(_EVERY_S)


def main() -> None:
    order = json.loads(sys.argv[1])
    time.sleep(2 * _EVERY_S)  # A killed run's last requests may still be landing.
    try:
        left = remove(Login(**order["login"]).connect(), f"{order['tag']}-", order["within_s"])
    except InputError as error:
        sys.exit(str(error))
    if left:
        sys.exit(f"What remains is {'; '.join(left[:12])}.")
