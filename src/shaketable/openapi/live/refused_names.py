"""Remembers the names that only refused calls have sent. One that shows up later was a refusal's effect."""

from typing import Any

from shaketable.openapi.live.identity import Identities
from shaketable.openapi.live.sender import Sent
from shaketable.openapi.live.trees import fields_of
from shaketable.openapi.steps import Pointer

_MOST_NAMES = 5000


class RefusedNames:
    """The latest texts that were sent in the fields of refused calls, and in no other call."""

    def __init__(self, identities: Identities) -> None:
        self._identities = identities
        # By the name of the field and its text. The value is None once a call that was not refused has sent it.
        self._senders: dict[tuple[str | int, str], Sent | None] = {}

    def take(self, sent: Sent) -> None:
        own = self._identities.names_sent(sent)
        for pointer, value in fields_of(sent.request.body):
            if isinstance(value, str) and value in own:
                key = (pointer[-1], value)
                self._senders[key] = self._senders.get(key, sent) if sent.reply.is_a("4xx") else None
        while len(self._senders) > _MOST_NAMES:
            del self._senders[next(iter(self._senders))]

    def find_in(self, tree: Any) -> tuple[Pointer, str, Sent] | None:
        """A field that holds such a text, with the text and the refused call. Each is found only once."""
        for pointer, value in fields_of(tree):
            sent = self._senders.get((pointer[-1], value)) if isinstance(value, str) else None
            if sent:
                self._senders[pointer[-1], value] = None
                return pointer, value, sent
        return None
