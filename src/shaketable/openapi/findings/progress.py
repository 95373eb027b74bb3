"""Shows the progress of tests from a spec: the counts so far, and a line for each of the first causes of failure."""

from shaketable.core.history.events import Event
from shaketable.core.printable import cut
from shaketable.core.units import plural
from shaketable.openapi.events import ApiFailed, ApiRequested, ApiStarted
from shaketable.openapi.findings.wording import failure_sentence

_MOST_LINES = 10
_LONGEST_LINE = 200


class ApiProgress:
    """Counts the requests, the operations that have succeeded, and the findings."""

    def __init__(self) -> None:
        self._started: ApiStarted | None = None
        self._requests = 0
        self._operation = ""
        self._reached: set[str] = set()
        self._causes: set[str] = set()
        self._lines = 0

    def take(self, event: Event) -> list[str]:
        match event:
            case ApiStarted():
                self._started = event
            case ApiRequested():
                self._requests += 1
                self._operation = event.operation
                if self._started and event.operation in self._started.operations and (event.status or 0) // 100 == 2:
                    self._reached.add(event.operation)
            case ApiFailed() if event.cause not in self._causes:
                self._causes.add(event.cause)
                if event.kind != "invalid-accepted" and self._lines < _MOST_LINES:
                    self._lines += 1
                    return [cut(failure_sentence(event), _LONGEST_LINE)]
        return []

    def status(self) -> str | None:
        if self._started is None:
            return None
        limit = f" of {self._started.most_requests:,}" if self._started.most_requests else ""
        reached = f"{len(self._reached):,} of {plural(len(self._started.operations), 'operation')} reached"
        findings = plural(len(self._causes), "finding")
        return f"Request {self._requests:,}{limit}, {reached}, {findings}: {cut(self._operation, 60)}"
