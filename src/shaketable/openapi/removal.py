"""Deletes the objects in a run's journal, and those in its watched lists that hold the run's token."""

import asyncio
import json
import re
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any
from urllib.parse import quote, urljoin

from shaketable.core.printable import cut, one_line
from shaketable.openapi.leftovers import Leftovers, MadeObject, WatchedList
from shaketable.openapi.steps import User, value_at
from shaketable.protocols.http.user import HttpReply, HttpUser

_MOST_PASSES = 5
_MOST_PAGES = 200
_MOST_NAMED = 12
_MOST_WAITS, _USUAL_WAIT_S, _LONGEST_WAIT_S = 5, 1.0, 60.0
_GONE = (404, 410)
_DOWN = (None, 502, 503, 504)
_NEXT_LINK = re.compile(r'<([^>]*)>[^,<]*\brel="?next\b')
_LONGEST_TARGET = 200

# It is given a request's target, its reply, and the seconds that it took.
ReplyListener = Callable[[str, HttpReply, float], None]


class ServiceUnreachable(Exception):
    """The service cannot be asked at the moment, so nothing is known about what it still holds."""


class LeftoverRemover:
    """Removes a run's leftovers. With `needs_proof`, it deletes only what shows the token in its address or body."""

    def __init__(
        self,
        users: Mapping[User, HttpUser],
        leftovers: Leftovers,
        token: str,
        timeout_s: float,
        *,
        needs_proof: bool = False,
        on_reply: ReplyListener | None = None,
    ) -> None:
        self._users, self._leftovers, self._token = users, leftovers, token
        self._timeout_s, self._needs_proof, self._on_reply = timeout_s, needs_proof, on_reply

    async def remove_all(self) -> dict[str, str]:
        """Returns the reason for each target that remains. Raises ServiceUnreachable."""
        remains: dict[str, str] = {}
        # The journal's objects go first. A list may call one by another name, and has fewer pages afterwards.
        known = {each.target for each in self._leftovers.objects.values()}
        await self._delete_in_passes(remains)
        for watched in self._leftovers.lists:
            for target in await self._targets_in(watched, remains):
                if target not in known:
                    known.add(target)
                    self._leftovers.made(target, watched.user)
        if known != set(remains) and self._leftovers.objects:
            await self._delete_in_passes(remains)
        return remains

    def describe(self, remains: Mapping[str, str]) -> str:
        named = [f"{cut(target, _LONGEST_TARGET)} ({why})" for target, why in list(remains.items())[:_MOST_NAMED]]
        if len(remains) > _MOST_NAMED:
            named.append(f"and {len(remains) - _MOST_NAMED:,} more")
        advice = f"The names that the run made up have {self._token} in them."
        return f"The run could not remove {'; '.join(named)}. {advice}"

    async def _delete_in_passes(self, remains: dict[str, str]) -> None:
        """One object may keep another from being deleted, so a pass that removes something is followed by another."""
        for _ in range(_MOST_PASSES):
            entries = list(reversed(self._leftovers.objects.items()))
            for entry, made in entries:
                if refusal := await self._refusal_to_delete(made):
                    remains[made.target] = _in_words(refusal)
                else:
                    remains.pop(made.target, None)
                    self._leftovers.gone(entry)
            if len(self._leftovers.objects) in (0, len(entries)):
                return

    async def _refusal_to_delete(self, made: MadeObject) -> HttpReply | None:
        """Delete an object. Returns the reply that shows why it is still there, or None if it is gone."""
        if self._needs_proof and self._token not in made.target.lower():
            read = await self._send(made.user, "GET", made.target)
            if read.status in _GONE:
                return None
            if read.status is None:
                return read
            if self._token not in read.text.lower():
                return HttpReply(read.status, text="it may no longer be the run's own, so it was left alone")
        reply = await self._send(made.user, "DELETE", made.target)
        return None if _is_ok(reply) or reply.status in _GONE else reply

    async def _send(self, user: User, method: str, target: str) -> HttpReply:
        for _ in range(_MOST_WAITS):
            reply, took_s = await self._send_once(user, method, target)
            was_cut_off = reply.status is None and not reply.never_arrived and took_s < self._timeout_s
            if was_cut_off and await self._answers_beside(user, target):
                # The service may have restarted. If not, it hangs up on this request alone, as on too long a URL.
                reply, took_s = await self._send_once(user, method, target)
                if reply.status is None and took_s < self._timeout_s and await self._answers_beside(user, target):
                    return reply
            if reply.status in _DOWN and not reply.unsent:
                raise ServiceUnreachable(_in_words(reply))
            if reply.status != 429:
                return reply
            wait_s = _USUAL_WAIT_S if reply.retry_after_s is None else reply.retry_after_s
            if wait_s > _LONGEST_WAIT_S:
                break
            await asyncio.sleep(wait_s)
        raise ServiceUnreachable("it limits the rate of requests (HTTP 429)")

    async def _send_once(self, user: User, method: str, target: str) -> tuple[HttpReply, float]:
        start = time.monotonic()
        reply = await self._users[user].send(method, target, {}, None, timeout_s=self._timeout_s)
        took_s = time.monotonic() - start
        if self._on_reply and not reply.unsent:
            self._on_reply(target, reply, took_s)
        return reply, took_s

    async def _answers_beside(self, user: User, target: str) -> bool:
        """Whether the service answers a short request that starts as this one does."""
        first_segment = re.split(r"[/?]", target.removeprefix("/"))[0]
        reply, _ = await self._send_once(
            user, "GET", f"/{first_segment}" if len(first_segment) < _LONGEST_TARGET else "/"
        )
        return reply.status not in _DOWN

    async def _targets_in(self, watched: WatchedList, remains: dict[str, str]) -> list[str]:
        """The addresses of the items that hold the token in a field of their own."""
        reply = await self._send(watched.user, "GET", watched.target)
        if not _is_ok(reply):
            if reply.status not in _GONE:
                remains[f"whatever the run made in {watched.target}"] = _in_words(reply)
            return []
        targets = []
        for item in await self._all_items(watched, reply):
            if any(isinstance(value, str) and self._token in value.lower() for value in item.values()):
                if target := _target_of(item, watched):
                    targets.append(target)
                else:
                    remains[f"an item of {watched.target}"] = "the list does not give its id"
        return targets

    async def _all_items(self, watched: WatchedList, first: HttpReply) -> list[dict[str, Any]]:
        """Follow the links to further pages. A list that has none is asked for pages by number, and then by offset."""
        items: dict[str, dict[str, Any]] = {}

        def add(page: HttpReply) -> bool:
            count = len(items)
            items.update({_target_of(each, watched) or json.dumps(each): each for each in _items_of(page)})
            return len(items) > count

        add(first)
        reply, target, is_linked = first, watched.target, False
        for _ in range(_MOST_PAGES):
            following = _next_target(reply, self._users[watched.user].base_url, target)
            if following is None:
                break
            reply, target, is_linked = await self._send(watched.user, "GET", following), following, True
            if not add(reply):
                break
        start = watched.target + ("&" if "?" in watched.target else "?")
        if items and not is_linked:
            for number in range(1, _MOST_PAGES):  # Page 1 is the second one if the service counts from 0.
                if not add(await self._send(watched.user, "GET", f"{start}page={number}")) and number > 1:
                    break
            for _ in range(_MOST_PAGES):
                if not add(await self._send(watched.user, "GET", f"{start}offset={len(items)}")):
                    break
        return list(items.values())


def _is_ok(reply: HttpReply) -> bool:
    return reply.status is not None and reply.status // 100 == 2


def _in_words(reply: HttpReply) -> str:
    if reply.status is None:
        return one_line(reply.failure or "no answer")
    return f"HTTP {reply.status}: {one_line(' '.join(reply.text.split())[:100])}".removesuffix(": ")


def _body_of(reply: HttpReply) -> Any:
    with suppress(ValueError, RecursionError):
        return json.loads(reply.text) if _is_ok(reply) else None
    return None


def _items_of(page: HttpReply) -> list[dict[str, Any]]:
    """A page is a list, or has its list within two levels, as in {"data": {"items": [...]}}."""
    nodes = [_body_of(page)]
    for _ in range(3):
        items = [item for node in nodes if isinstance(node, list) for item in node if isinstance(item, dict)]
        if items:
            return items
        nodes = [value for node in nodes if isinstance(node, dict) for value in node.values()]
    return []


def _next_target(page: HttpReply, base_url: str, target: str) -> str | None:
    """Only the query of a link is used, so that no link can lead to another host or another list."""
    body, header = _body_of(page), _NEXT_LINK.search(page.headers.get("link", ""))
    links = [header and header[1], value_at(body, ("next",)), value_at(body, ("links", "next"))]
    for link in links:
        if isinstance(link, str) and "?" in link:
            query = urljoin(base_url, link).partition("?")[2].partition("#")[0]
            return f"{target.partition('?')[0]}?{query}"
    return None


def _target_of(item: Mapping[str, Any], watched: WatchedList) -> str | None:
    """The address of an item. An empty key, or one of dots, would be that of the whole collection."""
    target = watched.item_path
    for name, pointer in watched.keys.items():
        value = value_at(item, pointer)
        if type(value) not in (str, int) or not str(value).strip(". "):
            return None
        target = target.replace(f"{{{name}}}", quote(str(value), safe="", errors="surrogatepass"))
    return target if watched.keys and "{" not in target else None
