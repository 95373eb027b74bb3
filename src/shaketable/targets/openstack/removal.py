"""Removes resources, by force if it must. It decides by what each says of itself, and never trusts a filter."""

import time
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass

from shaketable.system.errors import Refused, Unknown
from shaketable.system.grounds import Failed
from shaketable.targets.openstack.accounts import NEUTRON
from shaketable.targets.openstack.kinds import (
    GROUP,
    KEYPAIR,
    PORT,
    ROUTER,
    SERVER,
    SNAPSHOT,
    VOLUME,
    Item,
    Kind,
    is_busy,
    state_of,
)
from shaketable.targets.openstack.rest import Api, Gone

TROUBLE = (Refused, Failed, Unknown)
_EVERY_S = 0.4
_SLOW_TO_GO = (SERVER, SNAPSHOT, VOLUME)


@dataclass
class Remover:
    api: Api
    is_ours: Callable[[str], bool]  # Of a mark.
    # The run's own project and user, as an administrator sees them. All that is in them is ours.
    project: str | None = None
    user: str | None = None
    may_force: bool = False
    # Ids that are ours whatever their mark, and ids to leave.
    known: Collection[str] = ()
    spared: Collection[str] = ()

    def found(self, kind: Kind) -> list[Item]:
        if self.api.account.endpoint(kind.service) is None:
            return []
        if self.project and kind.owner:
            everyone = {"all_tenants": 1} if kind in _SLOW_TO_GO else {}
            items = kind.listed(self.api, **{kind.of_project: self.project}, **everyone)
            return [each for each in items if each.get(kind.owner) == self.project]
        if self.user and kind is KEYPAIR:
            return kind.listed(self.api, user_id=self.user)
        own = self.api.account.access.project_id
        items = kind.listed(self.api, **({kind.of_project: own} if kind.owner and kind not in _SLOW_TO_GO else {}))
        ours = (each for each in items if self.is_ours(kind.mark(each)) or each["id"] in self.known)
        return [each for each in ours if each["id"] not in self.spared]

    def remove(self, kinds: Iterable[Kind], patience_s: float) -> list[str]:
        """One pass. Returns what is still there, or could not be looked for."""
        left: list[str] = []
        for kind in kinds:
            try:
                left += self._remove_all(kind, self.found(kind), patience_s)
            except TROUBLE as error:
                left.append(f"any {kind.name} (they cannot be listed: {error})")
        return left

    def _remove_all(self, kind: Kind, items: list[Item], patience_s: float) -> list[str]:
        # Listing a project's security groups makes its default one again, so each is confirmed by its id.
        problems = {each["id"]: self._delete(kind, each) for each in items}
        going = [each for each in items if kind in _SLOW_TO_GO or kind is GROUP or problems[each["id"]]]
        going = self._wait(kind, going, patience_s, problems)
        if going and self.may_force and kind in _SLOW_TO_GO:
            problems |= {each["id"]: self._force(kind, each) for each in going}
            going = self._wait(kind, going, patience_s, problems)
        return [f"the {kind.name} {each['id']} ({problems[each['id']] or state_of(each)})" for each in going]

    def _wait(self, kind: Kind, items: list[Item], patience_s: float, problems: dict[str, str | None]) -> list[Item]:
        ends = time.monotonic() + patience_s
        while True:
            if kind is KEYPAIR:  # Another user's cannot be shown by name alone.
                return [each for each in self.found(kind) if each["id"] in problems] if items else []
            items = [now for each in items if (now := kind.shown(self.api, each["id"]))]
            if time.monotonic() >= ends or all(problems[each["id"]] for each in items):
                return items
            time.sleep(_EVERY_S)

    def _delete(self, kind: Kind, item: Item) -> str | None:
        try:
            for port in PORT.listed(self.api, device_id=item["id"]) if kind is ROUTER else ():
                if port["device_id"] == item["id"] and "interface" in port["device_owner"]:
                    self.api.put(NEUTRON, f"{kind.at(item['id'])}/remove_router_interface", {"port_id": port["id"]})
            if item.get("status") != "deleting":
                self.api.delete(kind.service, kind.at(item["id"]), user_id=self.user if kind is KEYPAIR else None)
        except Gone:
            pass
        except TROUBLE as error:
            return str(error)
        return None

    def _force(self, kind: Kind, item: Item) -> str | None:
        """Only an administrator may reset a state, so a refusal of that is no reason to stop."""
        action = f"{kind.at(item['id'])}/action"
        detached = {"attach_status": "detached"} if kind is VOLUME else {}
        reset = {"os-resetState": {"state": "error"}}, {"os-reset_status": {"status": "error", **detached}}
        with suppress(*TROUBLE):
            if is_busy(item) or kind is not SERVER:
                self.api.post(kind.service, action, reset[kind is not SERVER])
        try:
            self.api.post(kind.service, action, {"forceDelete" if kind is SERVER else "os-force_delete": None})
        except Gone:
            pass
        except TROUBLE as error:
            return str(error)
        return None
