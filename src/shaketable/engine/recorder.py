"""The recorder keeps the run's clock, and passes each event to the history and to the listeners."""

import time
from collections.abc import Callable
from math import floor
from typing import Any, Literal

from shaketable.core.debug_log import log
from shaketable.core.history.events import DiagnosticRecorded, Event
from shaketable.core.history.folder import HistoryWriter
from shaketable.core.history.masking import masked_copy
from shaketable.core.history.secrets import Redactor
from shaketable.core.subscribers import Subscribers

Listener = Callable[[Event], None]
_NUMBERS = (bool, int, float)
_LONGEST_DETAIL = 300
_LONGEST_MESSAGE = 4000


class Recorder:
    """Masks the secrets in each event, writes it to the history, and tells the listeners.

    Listeners run on the runner's loop, or between the steps of a walk, so they must not block.
    """

    def __init__(self, writer: HistoryWriter, redact: Redactor) -> None:
        self.listeners: Subscribers[[Event]] = Subscribers()
        self._writer = writer
        self._redact = redact
        self._origin = time.monotonic()
        self._noted: set[str] = set()

    def now(self) -> float:
        """Seconds since the run began, in whole microseconds. The arithmetic is several times quicker than `round`."""
        return floor((time.monotonic() - self._origin) * 1e6) / 1e6

    def record(self, event: Event) -> None:
        """Record an event. Calls and steps are too many to mask here, so the code that makes them masks their texts."""
        if not event.is_masked_by_maker:
            event = masked_copy(event, self._redact)
            if not event.is_frequent:
                log.debug("%.300r", event)
        self._writer.append(event)
        for listener in self.listeners.current:  # This is a hot path, and `notify` would cost a further call.
            listener(event)

    def add_diagnostic(
        self,
        level: Literal["finding", "doubt", "note"],
        kind: str,
        message: str,
        cause: str | None = None,
        extent: int = 0,
    ) -> None:
        cause = cause and self.message(cause)
        self.record(DiagnosticRecorded(self.now(), level, kind, self.message(message), cause, extent))

    def note_once(self, kind: str, message: str) -> None:
        if message not in self._noted:
            self._noted.add(message)
            self.add_diagnostic("note", kind, message)

    def masked(self, text: str) -> str:
        return self._redact(text)

    def mask_texts(self, event: Any) -> None:
        """Mask again an event that a worker has masked, because the worker may know of fewer secrets."""
        if event.detail:
            event.detail = self._redact(event.detail)
        if event.arguments:
            event.arguments = masked_copy(event.arguments, self._redact, is_free_text=True)

    def message(self, text: str) -> str:
        """Mask the text of a diagnostic, and limit its length."""
        return self._redact(text)[:_LONGEST_MESSAGE]

    def detail(self, text: str) -> str:
        """Make a short line of a call's detail. It is masked before it is cut, so that no part of a secret is left."""
        return self._clip(" ".join(self._redact(text)[: 10 * _LONGEST_DETAIL].split()))

    def clipped(self, text: str) -> str:
        """Mask a text and cut it short, but keep its white space."""
        return self._clip(self._redact(text))

    def _clip(self, text: str) -> str:
        return text if len(text) <= _LONGEST_DETAIL else text[:_LONGEST_DETAIL] + "..."

    def plain(self, value: Any) -> Any:
        """Convert an argument of a call to a number or a masked text, which a history can store."""
        if value is None or isinstance(value, _NUMBERS):
            return value
        return self.clipped(value if isinstance(value, str) else repr(value))
