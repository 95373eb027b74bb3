"""Reads a list page by page, however the service pages it."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from shaketable.openapi.live.sender import Draft, Sender, Sent
from shaketable.openapi.live.trees import fields_of, is_key_value, plain_name
from shaketable.openapi.spec.api import ApiOperation
from shaketable.openapi.steps import Pointer, reply_placeholder, value_at

_MOST_PAGES = 25
_LARGEST_PAGE = 50
_PAGE_NUMBERS = ("page", "pagenumber", "pageno", "pagenum", "pageindex")
_OFFSETS = ("offset", "skip", "start", "startat", "startindex")
_SIZES = ("limit", "perpage", "pagesize", "size", "maxresults", "count", "top")
_IS_CURSOR = re.compile(r"cursor|token|^after$|marker|continu|^next|startingafter").search
_IS_NEXT = re.compile(r"next|cursor|continu|marker").search
_IS_ORDER = re.compile(r"sort|order|direction|fields|expand|format").search
_NEXT_LINK = re.compile(r'<([^>]*)>[^,<]*\brel="?next\b')
# A service that does not say how it pages may still cut a list off, and then does so at a round length.
_ROUND_LENGTH = 5


@dataclass(frozen=True)
class Pages:
    """The pages that were read. Only if `is_whole` does a missing item mean that the list lacks it."""

    sent: list[Sent]
    # Where a page has its list. It is None if the first reply is no list.
    place: Pointer | None
    is_whole: bool

    def items(self) -> list[Any]:
        return [item for page in self.sent for item in _items(page, self.place)]


def has_filters(operation: ApiOperation) -> bool:
    """Whether the list takes parameters that may, by default, hide some objects."""
    names = [plain_name(each.name) for each in operation.parameters_in("query")]
    return any(not (name in _PAGE_NUMBERS + _OFFSETS + _SIZES or _IS_CURSOR(name) or _IS_ORDER(name)) for name in names)


async def read_pages(sender: Sender, operation: ApiOperation, draft: Draft, is_wanted: Callable[[Any], bool]) -> Pages:
    """Read a list until it ends, or until a page has an item that is wanted."""
    pages = [await sender.send(_with_query(draft, _largest_page(operation)), "check")]
    place = place_of_list(pages[0].reply.json) if pages[0].reply.ok else None
    while place is not None and pages[-1].reply.ok and len(pages) <= _MOST_PAGES:
        items = _items(pages[-1], place)
        if any(map(is_wanted, items)):
            break
        query = _next_query(operation, pages, place)
        if query is None:
            return Pages(pages, place, is_whole=not items or _says_how_it_pages(operation, pages, len(items)))
        following = _with_query(pages[-1].draft, query)
        pages.append(await sender.send(replace(following, needs=(*draft.needs, pages[-1])), "check"))
        if not draft.needs:
            sender.pages_of[operation.id] = max(sender.pages_of[operation.id], len(pages))
        if pages[-1].reply.status == 404:  # Some services answer so past the last page.
            return Pages(pages[:-1], place, is_whole=True)
        if _items(pages[-1], place) == items and list(query.values()) != [1]:
            return Pages(pages[:-1], place, is_whole=len(items) % _ROUND_LENGTH != 0)
    return Pages(pages, place, is_whole=False)


def _next_query(operation: ApiOperation, pages: list[Sent], place: Pointer) -> dict[str, Any] | None:
    """The query for the next page. Of a link, only the query is used, so that no other host is ever called."""
    last = pages[-1]
    if not _items(last, place):
        return None
    link = _NEXT_LINK.search(last.reply.headers.get("link", ""))
    next_url = link[1] if link else last.reply.headers.get("next-page")
    if next_url:
        return dict(parse_qsl(urlsplit(next_url).query))
    names = {plain_name(each.name): each for each in operation.parameters_in("query")}
    cursor = next((each.name for name, each in names.items() if _IS_CURSOR(name)), None)
    for pointer, value in fields_of(last.reply.json):
        if not _IS_NEXT(plain_name("".join(map(str, pointer)))) or not is_key_value(value):
            continue
        if "?" in str(value):
            return dict(parse_qsl(urlsplit(value).query))
        if cursor:
            return {cursor: reply_placeholder(last.number, pointer)}
    for name, parameter in names.items():
        if name in _PAGE_NUMBERS:
            # Unless the spec says that the first page is number 1, it may be number 0.
            first = parameter.schema.get("default", parameter.schema.get("minimum", 0))
            return {parameter.name: int(last.request.query.get(parameter.name, first == 1)) + 1}
        if name in _OFFSETS and parameter.schema.get("type") == "integer":
            return {parameter.name: sum(len(_items(page, place)) for page in pages)}
    return None


def _says_how_it_pages(operation: ApiOperation, pages: list[Sent], last_length: int) -> bool:
    """Whether a page without a next one is surely the last."""
    if len(pages) > 1:
        return True
    fields = dict(fields_of(pages[0].reply.json))
    if any(_IS_NEXT(plain_name(pointer[-1])) and not value for pointer, value in fields.items()):
        return True
    has_more = any("more" in plain_name(pointer[-1]) and value is True for pointer, value in fields.items())
    totals = [value for pointer, value in fields.items() if plain_name(pointer[-1]) in ("total", "count", "totalcount")]
    if totals:
        return last_length in totals
    takes_pages = any(_IS_CURSOR(plain_name(each.name)) for each in operation.parameters_in("query"))
    return not has_more and not takes_pages and last_length % _ROUND_LENGTH != 0


def _largest_page(operation: ApiOperation) -> dict[str, int]:
    for each in operation.parameters_in("query"):
        if plain_name(each.name) in _SIZES and each.schema.get("type") == "integer":
            return {each.name: int(min(each.schema.get("maximum", _LARGEST_PAGE), _LARGEST_PAGE))}
    return {}


def _with_query(draft: Draft, query: dict[str, Any]) -> Draft:
    return replace(draft, request=replace(draft.request, query={**draft.request.query, **query}))


def place_of_list(page: Any) -> Pointer | None:
    if isinstance(page, list):
        return ()
    lists = [(pointer, value) for pointer, value in fields_of(page, depth=2) if isinstance(value, list)]
    return max(lists, key=lambda each: len(repr(each[1])))[0] if lists else None


def _items(page: Sent, place: Pointer | None) -> list[Any]:
    items = None if place is None else value_at(page.reply.json, place)
    return items if isinstance(items, list) else []
