"""The scripts of a network fault. Each injection has its own nftables table, so that no other rule is touched."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Literal

from shaketable.config.fields import Section, word
from shaketable.core.description.faults import FaultAction, FaultTarget, NoTraffic, Scripts
from shaketable.core.description.hosts import Need, program
from shaketable.core.templates import Template
from shaketable.engine.leases.shell import library
from shaketable.faults.containers import in_its_network
from shaketable.faults.network_rules import Rules, family_of

Effect = Literal["drop", "loss", "bandwidth", "delay"]
Direction = Literal["both", "in", "out"]

_HANDLE = "7357"
_UNLIMITED_BYTES_PER_S = 10**10


class DirectionOptions(Section):
    """The key of a fault that can act on one direction of the traffic."""

    direction: Annotated[Direction, word("both", "in", "out")] | None = None
    """The direction of the traffic, as the victim sees it. For a proxy, `out` is what the server sends."""


@dataclass(frozen=True)
class NetworkFault(FaultAction):
    """Drops, loses or slows a host's packets. With no networks, port or other side, it acts on all but loopback.

    `amount` is a share for loss, bytes per second for bandwidth, and seconds for delay.
    """

    effect: Effect
    timeout_s: float
    amount: float = 0.0
    direction: Direction = "both"
    networks: tuple[str, ...] = ()
    port: Template | None = None
    apart_from: tuple[str, ...] = ()
    # Every host of the group is a victim, and each is cut off from all the others.
    parts_victims: bool = False
    cuts_control: bool = False  # It does not spare the SSH connection of the run.
    changes_network = counts_traffic = suits_replicas = True

    @property
    def _shapes(self) -> bool:
        """Whether it queues packets with tc, where the other effects drop them."""
        return self.effect in ("bandwidth", "delay")

    def victim(self, name: str, service: str | None) -> str:
        return "traffic control" if self._shapes else f"rules {name}"

    def explain_no_traffic(self, quiet: Sequence[str], *, others_met_some: bool) -> NoTraffic:
        if self.apart_from and others_met_some:
            # The other victims prove the cut between the two sides, and every address of the other side was covered.
            hosts = " or ".join(f"'{host}'" for host in quiet)
            return NoTraffic(f"met no traffic of {hosts} with the others.", is_doubt=False)
        meaning = super().explain_no_traffic(quiet, others_met_some=others_met_some)
        if self.port:
            return NoTraffic(f"{meaning.text} For a container, `port` is the port inside it, not the published one.")
        return meaning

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

    def station_needs(self) -> list[Need]:
        return [program("nsenter", "util-linux"), program("ip", "iproute2")]

    def scripts(self, target: FaultTarget) -> Scripts:
        table = f"shaketable_{target.values['tag']}_{target.number}".replace("-", "_")
        head = "\n".join(
            [library("engine/leases/common"), f"table={table} handle={_HANDLE}", library("faults/network")]
        )
        scripts = Scripts(
            inject="\n".join([head, *self._steps(self._rules(table, target), target)]),
            undo=f"{head}\nrestore",
            confirm=f"nft list table inet {table} >/dev/null 2>&1",
            timeout_s=self.timeout_s,
            by_hand=f"run `nft delete table inet {table}`, the same for arp and bridge, "
            f"and `tc qdisc del` any root {_HANDLE}:",
            grace_s=0 if self.cuts_control else None,
        )
        return in_its_network(scripts, target.replica) if target.replica else scripts

    def _steps(self, rules: Rules, target: FaultTarget) -> list[str]:
        """The lines of the inject script."""
        if self.apart_from and not rules.networks:
            return ["fail 'no address of the hosts on the other side is known'"]
        steps = [
            f"nft -f - <<'RULES' || exit 1\n{rules.inet()}\nRULES",
            f"cover_bridges {' '.join(rules.interfaces)} <<'RULES'\n{rules.bridge()}\nRULES",
        ]
        if self.effect == "loss":
            steps.append("lose_only_once")
        elif self.effect == "bandwidth":
            steps.append(f"shape {self.amount:.0f}bps pfifo limit 100")
        elif self.effect == "delay":
            steps.append(f"shape {_UNLIMITED_BYTES_PER_S}bps netem limit 100000 delay {self.amount * 1e6:.0f}us")
        elif not (self.apart_from or self.port):
            steps.append(self._silence_arp(rules.table, target))
        if self.effect == "drop" and not (rules.networks or self.port):
            steps.append("doubt_open_vswitch")
        if self.cuts_control:
            steps.append("cut_control")
        return steps

    def _rules(self, table: str, target: FaultTarget) -> Rules:
        control = target.facts.control if target.facts else None
        last_lost = max(0, round(self.amount * 1e6) - 1)
        return Rules(
            table=table,
            verdict=f"meta priority set 0x{_HANDLE}0001" if self._shapes else "drop",
            chance=f"numgen random mod 1000000 <= {last_lost}" if self.effect == "loss" else "",
            directions=("in", "out") if self.direction == "both" else (self.direction,),
            networks=self._other_side(target) if self.apart_from else self.networks,
            port=int(self.port.text(target.values)) if self.port else None,
            control=(control[0], control[2]) if control else None,
            victims=[_foreign_addresses(target, [victim]) for victim in target.victims],
        )

    def _silence_arp(self, table: str, target: FaultTarget) -> str:
        """Drop ARP claims, or a host that is cut off could still take a floating address and attract its traffic."""
        own = [each for each in _own_addresses(target) if family_of(each) == "ip"]
        spared = f"arp saddr ip {{ {', '.join(dict.fromkeys(own))} }} accept; " if own else ""
        networks = [each for each in self.networks if family_of(each) != "ip6"]
        matches = [f"arp saddr ip {each}" if family_of(each) else f'oifname "{each}"' for each in networks]
        drops = "".join(f"{match} drop; " for match in matches) if self.networks else " drop; "
        chain = f"chain claims {{ type filter hook output priority 0; {spared}{drops}}}"
        return f"nft 'table arp {table} {{ {chain}; }}' || true"

    def _other_side(self, target: FaultTarget) -> list[str]:
        """The addresses of the hosts that are involved in the fault and are not on this victim's side."""
        same_side = (target.values["host"],) if self.parts_victims else target.victims
        return _foreign_addresses(target, [host for host in target.addresses if host not in same_side])


def _foreign_addresses(target: FaultTarget, hosts: Sequence[str]) -> list[str]:
    """The addresses of those hosts, without any that the victim has too, such as that of Docker's bridge."""
    own = target.addresses.get(target.values["host"], ())
    return list(dict.fromkeys(each for host in hosts for each in target.addresses.get(host, ()) if each not in own))


def _own_addresses(target: FaultTarget) -> tuple[str, ...]:
    """The addresses that the host had when the run reached it, and the one that SSH connects to."""
    if target.facts is None:
        return ()
    if target.facts.control is None:
        return target.facts.addresses
    _client, server, _port = target.facts.control
    return (*target.facts.addresses, server)
