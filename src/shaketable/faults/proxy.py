"""Delay, reset and black hole, by telling a proxy service what to do. It needs no root."""

import shlex
from dataclasses import dataclass
from typing import Literal

from shaketable.faults.shell import library, word
from shaketable.system.faults import FaultKind, Scripts, Target
from shaketable.system.templates import Template


@dataclass(frozen=True)
class ProxyFault(FaultKind):
    """The proxy does what the file `orders` says, and keeps `orders.applied` for as long as it does."""

    orders: Template
    effect: Literal["delay", "reset", "black_hole"]
    delay_s: float
    timeout_s: float

    def scripts(self, target: Target) -> Scripts:
        head = f"{library('common')}\norders={word(self.orders, target.values)}"
        order = shlex.quote(f"{self.effect} {self.delay_s}")
        return Scripts(
            inject=f'{head}\necho {order} >"$orders.new" && mv "$orders.new" "$orders" || exit 1\n'
            'within 200 test -e "$orders.applied" || fail "the proxy did not take it up"',
            # A proxy that does not answer is gone, or will find no orders when it wakes.
            undo=f'{head}\nrm -f "$orders" || exit 1\n'
            'within 100 test ! -e "$orders.applied" || rm -f "$orders.applied"',
            timeout_s=self.timeout_s,
            by_hand=f"remove {self.orders.text(target.values)}",
        )
