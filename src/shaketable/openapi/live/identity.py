"""Finds out from real replies where the id of a new object is. A wrong guess would address someone else's object."""

import asyncio
import re
from collections.abc import Awaitable, Callable, Iterator
from itertools import chain, islice, product
from typing import Any, Literal

from shaketable.openapi.live.objects import ApiObject
from shaketable.openapi.live.sender import Sent, replies_of
from shaketable.openapi.live.trees import dotted, field_named, fields_of, is_key_value, plain_name, unwrapped
from shaketable.openapi.resources.graph import ApiResource, IdSource
from shaketable.openapi.steps import MISSING, Pointer, Unfilled, filled, reply_placeholder, value_at

# A source for each of a resource's keys.
Guess = tuple[IdSource, ...]
# What a read by some keys gave: the object, another one, a 404, or nothing that tells.
Verdict = Literal["ours", "another", "missing", "unread"]
_MOST_GUESSES = 6
_USUAL_IDS = ("id", "uuid", "slug", "key", "pk", "_id", "uid", "name")


def fresh_name_pattern(token: str) -> re.Pattern[str]:
    """What matches the names that are made up with a token."""
    return re.compile(f"{token}[a-z]{{4}}")


class Identities:
    """Keeps, for each call that makes objects, the guesses that no reply has ruled out yet."""

    def __init__(self, fresh_name: re.Pattern[str]) -> None:
        self._fresh_name = fresh_name
        self._guesses: dict[str, list[Guess]] = {}
        self._confirmed: set[str] = set()  # The calls whose guesses a read has borne out.

    def known(self, operation: str) -> Guess | None:
        """The best guess for a call, once an object has been identified."""
        return next(iter(self._guesses.get(operation, ())), None)

    async def identify(
        self,
        made: ApiObject,
        verify: Callable[[ApiObject], Awaitable[Verdict]],
        pauses: Iterator[float],
        *,
        is_surely_new: bool,
    ) -> bool:
        """Set the keys of a new object, and return whether it has any.

        `verify` reads the object by its keys. It is not called once all the remaining guesses agree. While no guess
        finds the object, they are all tried again after each of the `pauses`. Unless the object `is_surely_new`, the
        read must show a name that was made up for it.
        """
        sent = made.made_by
        operation = sent.request.operation
        by_values: dict[tuple[str, ...], list[Guess]] = {}
        for guess in self._guesses.get(operation) or _guesses_for(made.resource, sent):
            values = _values(made.resource, guess, sent)
            if values is not None:
                by_values.setdefault(values, []).append(guess)
        groups = list(by_values.values())[:_MOST_GUESSES]
        if operation in self._confirmed and len(groups) == 1 and is_surely_new:
            return self._choose(made, groups[0])
        if operation in self._guesses and operation not in self._confirmed:
            pauses = iter(())
        unread: list[list[Guess]] = []
        for pause_s in chain([0.0], pauses):
            await asyncio.sleep(pause_s)
            missing: list[list[Guess]] = []
            for group in groups:
                made.keys = keys_of(made.resource, group[0], sent)
                verdict = await verify(made)
                if verdict == "ours" and not (is_surely_new or self._shows_name(made)):
                    made.view, verdict = None, "another"
                if verdict == "ours":
                    self._confirmed.add(operation)
                    return self._choose(made, group)
                if verdict != "another":
                    (missing if verdict == "missing" else unread).append(group)
            groups = missing
            if not groups:
                break
        made.keys = {}
        safe = [each for each in (*unread, *groups) if is_surely_new and self._trust(made, each[0])]
        return bool(safe) and self._choose(made, max(safe, key=lambda each: self._trust(made, each[0])))

    def _shows_name(self, made: ApiObject) -> bool:
        shown = made.view.reply.text.lower() if made.view else ""
        return any(name in shown for name in self.names_sent(made.made_by))

    def _choose(self, made: ApiObject, agreeing: list[Guess]) -> bool:
        sent, agreeing = made.made_by, sorted(agreeing, key=lambda each: -self._trust(made, each))
        made.keys = keys_of(made.resource, agreeing[0], sent)
        if not sent.draft.tampered:
            self._guesses[sent.request.operation] = agreeing
        return True

    def shows(self, tree: Any, made: ApiObject) -> bool:
        """Whether a reply is about this object, going by the names that were made up for it, or else by its id."""
        sent = made.made_by
        own = self.names_sent(sent)
        texts = {name for _, value in fields_of(tree) for name in self._fresh_name.findall(str(value).lower())}
        if own & texts:
            return True
        # A read by the wrong id gives that id back, so equal ids count only where the names cannot be compared.
        named = [at[-1] for at, value in fields_of(sent.request.body) if any(name in str(value) for name in own)]
        is_comparable = any(field_named(tree, str(name)) for name in named) or sent.reply.status == 202
        if is_comparable or (own & set(self._fresh_name.findall(sent.reply.text.lower())) and tree is not None):
            return False
        ours, theirs = field_named(sent.reply.json, "id"), field_named(tree, "id")
        if ours and theirs:
            return bool(value_at(sent.reply.json, ours) == value_at(tree, theirs))
        return made.parent is not None or self._has_fresh_key(made)

    def place_in_list(self, made: ApiObject, key: str) -> Pointer | None:
        """Where an item of a list has one of the object's keys. A number may equal another field by chance."""
        guess, value = self.known(made.made_by.request.operation), made.key_value(key)
        if guess is None:
            return None
        guessed = guess[made.resource.keys.index(key)].pointer
        shown = unwrapped((made.view or made.made_by).reply.json)
        places = [pointer for pointer, each in fields_of(shown) if str(each) == str(value)]
        as_guessed = [each for each in places if each == guessed[-len(each) :] or each == (key,)]
        if as_guessed or str(value).isdecimal():
            return next(iter(as_guessed), None)
        return next(iter(places), None)

    def names_sent(self, sent: Sent) -> set[str]:
        """The names that were made up for a request. Those of its parents are not among them."""
        others = [each.request for each in sent.draft.needs if each.request.operation != sent.request.operation]
        inherited = {
            name for each in others if each.method != "DELETE" for name in self._fresh_name.findall(repr(each))
        }
        return set(self._fresh_name.findall(repr(sent.request))) - inherited

    def is_new(self, sent: Sent) -> bool:
        """Whether a create made its object. A call that finds an existing one may succeed too."""
        if sent.reply.status == 201:
            return True
        own = self.names_sent(sent)
        if sent.draft.tampered or sent.reply.json is not None:
            in_path = set(self._fresh_name.findall(repr(sent.request.path_values)))
            shown = set(self._fresh_name.findall(sent.reply.text.lower()))
            is_bare = len(list(fields_of(sent.reply.json))) <= 2
            return bool(own & (shown | in_path)) or (bool(own) and is_bare and not sent.draft.tampered)
        return bool(own)

    def _trust(self, made: ApiObject, guess: Guess) -> int:
        """How far to trust a guess that no read has confirmed. With 0, it might address another object."""
        last_key, source = made.resource.keys[-1], guess[-1]
        is_of_a_job = made.made_by.reply.status == 202
        if source.place == "path" or (source.place == "location" and not is_of_a_job):
            return 2
        if (
            source.place == "reply"
            and not is_of_a_job
            and plain_name(last_key).endswith(plain_name(source.pointer[-1]))
        ):
            return 2
        values = _values(made.resource, guess, made.made_by) or ()
        return int(any(self._fresh_name.search(each) for each in values[-1:]))

    def _has_fresh_key(self, made: ApiObject) -> bool:
        return any(self._fresh_name.search(str(made.key_value(key))) for key in made.keys)


def keys_of(resource: ApiResource, guess: Guess, sent: Sent) -> dict[str, Any]:
    """The values that address the object of a create, as literals or placeholders."""
    return {key: _key(source, sent) for key, source in zip(resource.keys, guess, strict=True)}


def describe(resource: ApiResource, guess: Guess) -> str:
    sources = (
        f"{key} from {each.place}.{dotted(each.pointer)}" for key, each in zip(resource.keys, guess, strict=True)
    )
    return f"It takes its {' and its '.join(sources)}."


def _key(source: IdSource, sent: Sent) -> Any:
    if source.place == "reply":
        return reply_placeholder(sent.number, source.pointer)
    if source.place == "location":
        return f"${{location:{sent.number}:{source.pointer[0]}}}"
    part = sent.request.body if source.place == "request" else sent.request.path_values
    value = value_at(part, source.pointer)
    return None if value is MISSING else value


def _values(resource: ApiResource, guess: Guess, sent: Sent) -> tuple[str, ...] | None:
    try:
        values = filled(keys_of(resource, guess, sent), replies_of([sent, *sent.draft.needs])).values()
    except Unfilled:
        return None
    return tuple(map(str, values)) if all(map(is_key_value, values)) else None


def _guesses_for(resource: ApiResource, sent: Sent) -> Iterator[Guess]:
    """The inferred guesses, and then the same names wherever the real reply has them."""
    choices = []
    for key in resource.keys:
        sources = list(resource.id_sources.get(key, ()))
        names = [str(each.pointer[-1]) for each in sources if each.place == "reply" and each.pointer]
        places = [field_named(sent.reply.json, name) for name in (*names, key, f"{resource.name}_id", *_USUAL_IDS)]
        places += [at for at, _ in fields_of(sent.reply.json, depth=2) if plain_name(at[-1]).endswith("id")]
        if isinstance(sent.reply.json, list) and len(sent.reply.json) == 1:  # A create that takes a list.
            places += [(0, *at) for name in (key, "id") if (at := field_named(sent.reply.json[0], name))]
        sources += [IdSource("reply", pointer) for pointer in places if pointer]
        choices.append(list(dict.fromkeys(sources)))
    return islice(product(*choices), 200)
