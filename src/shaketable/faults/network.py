"""Network faults. Each has an nftables table of its own, so that no other rule is ever touched."""

import ipaddress
from dataclasses import dataclass
from typing import Literal

from shaketable.faults.shell import library
from shaketable.system.faults import FaultKind, Scripts, Target
from shaketable.system.hosts import Need, program
from shaketable.system.templates import Template

Effect = Literal["drop", "loss", "bandwidth", "delay"]
Direction = Literal["both", "in", "out"]

# Before address translation on the way in, and after it on the way out, so that rules see what the wire does.
_HOOKS = {"in": "prerouting priority -310", "out": "postrouting priority 310"}
_HANDLE = "7357"
_NEIGHBOURS = "icmpv6 type { nd-neighbor-solicit, nd-neighbor-advert } accept"
_UNLIMITED_BYTES_PER_S = 10**10


@dataclass(frozen=True)
class Network(FaultKind):
    """With no networks, port or peers, it takes all but loopback. `amount` is a share, bytes a second, or seconds."""

    effect: Effect
    timeout_s: float
    amount: float = 0.0
    direction: Direction = "both"
    networks: tuple[str, ...] = ()
    port: Template | None = None
    has_peers: bool = False
    cuts_control: bool = False
    changes_network = True

    @property
    def _shapes(self) -> bool:
        return self.effect in ("bandwidth", "delay")

    def needs(self) -> list[Need]:
        rule = "add table inet shaketable_check; add chain inet shaketable_check c; add rule inet shaketable_check c"
        needs = [
            program("nft", "nftables"),
            Need("nft list tables", "the right to change its firewall, or nftables in its kernel (set `sudo: true`)"),
        ]
        if self.effect == "loss":
            needs.append(Need(f"nft --check '{rule} numgen random mod 2 0'", "nft_numgen in its kernel"))
        if self._shapes:
            needs.append(program("tc", "iproute2"))
            needs.append(Need("unshare --net tc qdisc add dev lo root htb", "sch_htb in its kernel"))
        if self.effect == "delay":
            lack = "sch_netem in its kernel (a `proxy` service can delay without it)"
            needs.append(Need("unshare --net tc qdisc add dev lo root netem delay 1ms", lack))
        return needs

    def scripts(self, target: Target) -> Scripts:
        table = f"shaketable_{target.values['tag']}_{target.number}".replace("-", "_")
        head = "\n".join([library("common"), f"table={table} handle={_HANDLE}", library("network")])
        steps = [f"nft -f - <<'RULES' || exit 1\n{self._rules(table, target)}\nRULES"]
        if self._shapes:
            rate = self.amount if self.effect == "bandwidth" else _UNLIMITED_BYTES_PER_S
            leaf = (
                f"netem limit 100000 delay {self.amount * 1e6:.0f}us" if self.effect == "delay" else "pfifo limit 100"
            )
            steps.append(f"shape {rate:.0f}bps {leaf}")
        elif self.effect == "drop" and not (self.has_peers or self.port):
            steps.append(self._silence_arp(table, target))
        if self.cuts_control:
            steps.append("cut_control")
        return Scripts(
            inject="\n".join([head, *steps]),
            undo=f"{head}\nrestore",
            confirm=f"nft list table inet {table} >/dev/null 2>&1",
            timeout_s=self.timeout_s,
            by_hand=f"run `nft delete table inet {table}`, the same for arp, and `tc qdisc del` any root {_HANDLE}:",
            grace_s=0 if self.cuts_control else None,
        )

    def _rules(self, table: str, target: Target) -> str:
        verdict = {"drop": "drop", "loss": f"numgen random mod 1000000 < {round(self.amount * 1e6)} drop"}
        chains = {
            "control": _control(target),
            "fault": [verdict.get(self.effect, f"meta priority set 0x{_HANDLE}0001")],
        }
        for way in (each for each in _HOOKS if self.direction in (each, "both")):
            spared = [] if self.port else [f"{way[0]}if lo accept"]
            matches = [
                f"{place} {port} goto fault" for place in self._places(way, target) for port in self._ports(target)
            ]
            chains[f"{way}ward"] = [f"type filter hook {_HOOKS[way]}", "jump control", *spared, *matches]
        return "\n".join(
            [
                f"table inet {table} {{",
                *(f"chain {name} {{ {''.join(f'{x}; ' for x in rules)}}}" for name, rules in chains.items()),
                "}",
            ]
        )

    def _places(self, way: str, target: Target) -> list[str]:
        side = "saddr" if way == "in" else "daddr"
        places = target.peers if self.has_peers else self.networks
        return [
            f"{_family(each)} {side} {each}" if _family(each) else f'{way[0]}ifname "{each}"' for each in places
        ] or [""]

    def _ports(self, target: Target) -> list[str]:
        if self.port is None:
            return [""]
        return [
            f"meta l4proto {{ tcp, udp }} th {end} {int(self.port.text(target.values))}" for end in ("dport", "sport")
        ]

    def _silence_arp(self, table: str, target: Target) -> str:
        """Or a host that is cut off could still claim a floating address, and draw the traffic to itself."""
        own = [
            each
            for each in (*(target.facts.addresses if target.facts else ()), *_server(target))
            if _family(each) == "ip"
        ]
        spared = f"arp saddr ip {{ {', '.join(dict.fromkeys(own))} }} accept; " if own else ""
        places = [f"arp saddr ip {x}" if _family(x) else f'oifname "{x}"' for x in self.networks if _family(x) != "ip6"]
        drops = "".join(f"{place} drop; " for place in places or ([] if self.networks else [""]))
        chain = f"chain claims {{ type filter hook output priority 0; {spared}{drops}}}"
        return f"nft 'table arp {table} {{ {chain}; }}' || true"


def _family(text: str) -> str | None:
    try:
        return "ip" if ipaddress.ip_network(text, strict=False).version == 4 else "ip6"
    except ValueError:
        return None


def _server(target: Target) -> tuple[str, ...]:
    return target.facts.control[1:2] if target.facts and target.facts.control else ()


def _control(target: Target) -> list[str]:
    """Any connection from us to its sshd, so that a later one can heal."""
    if not (target.facts and target.facts.control):
        return []
    client, _, port = target.facts.control
    family = _family(client)
    rules = [f"{family} saddr {client} tcp dport {port} accept", f"{family} daddr {client} tcp sport {port} accept"]
    return [*rules, _NEIGHBOURS]
