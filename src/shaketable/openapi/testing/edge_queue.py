"""Chooses the next edge case. There are far more than a run can send, so it favours the kinds that find defects."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from random import Random

from shaketable.openapi.spec.api import ApiOperation
from shaketable.openapi.values.edges import RequestEdge

_WEIGHT_OF_RANK = (1.0, 0.4, 0.15, 0.05)
# A read has fewer ways to go wrong than a write, and a path's edge value is mostly just not found.
_WEIGHT_OF_READS = 0.3
_WEIGHT_OF_PATHS = 0.3
_CANDIDATES = 12
_USUALLY_ACCEPTED = 0.7
_MOST_TOGETHER = 5


@dataclass(eq=False)
class QueuedEdge:
    """An edge case of one operation."""

    operation: ApiOperation
    edge: RequestEdge
    is_taken: bool = False
    # It shared a request that was not accepted, so nothing is known about it.
    must_go_alone: bool = False

    @property
    def field(self) -> tuple[str, str, tuple[str | int, ...]]:
        return self.operation.id, self.edge.place, self.edge.pointer


@dataclass
class _Family:
    """The waiting edge cases of one kind, and what came of the others."""

    weight: float
    waiting: list[QueuedEdge] = field(default_factory=list)
    tries: int = 0
    accepted: int = 0
    new_causes: int = 0
    known_causes: int = 0

    @property
    def score(self) -> float:
        return self.weight * (1 + 2 * self.new_causes) / (8 + self.tries + 4 * self.known_causes)

    @property
    def is_usually_accepted(self) -> bool:
        return self.tries >= 4 and self.accepted >= _USUALLY_ACCEPTED * self.tries


class EdgeQueue:
    """Hands out edge cases, several for one request where the service is likely to accept them all."""

    def __init__(self, edges: Iterable[QueuedEdge], random: Random) -> None:
        self._families: dict[tuple[object, ...], _Family] = {}
        self._by_operation: defaultdict[str, list[QueuedEdge]] = defaultdict(list)
        self._tries: Counter[object] = Counter()
        self._finds: Counter[object] = Counter()
        shuffled = list(edges)
        random.shuffle(shuffled)
        for each in shuffled:
            self._family(each).waiting.append(each)
            self._by_operation[each.operation.id].append(each)

    def __len__(self) -> int:
        return sum(not each.is_taken for own in self._by_operation.values() for each in own)

    def take(self) -> list[QueuedEdge]:
        """The edge cases for the next request. The list is empty when none is left."""
        while families := [each for each in self._families.values() if each.waiting]:
            family = max(families, key=lambda each: each.score)
            first = max(family.waiting[-_CANDIDATES:], key=self._promise)
            del family.waiting[len(family.waiting) - 1 - family.waiting[::-1].index(first)]
            if not first.is_taken:
                together = [first, *self._companions(first)]
                for each in together:
                    each.is_taken = True
                return together
        return []

    def put_back(self, edges: Iterable[QueuedEdge]) -> None:
        for each in edges:
            each.is_taken, each.must_go_alone = False, True
            self._family(each).waiting.append(each)

    def drop(self, operation: ApiOperation) -> None:
        """Give up on an operation that cannot be called any more."""
        for each in self._by_operation[operation.id]:
            each.is_taken = True

    def note(self, queued: QueuedEdge, *, is_accepted: bool, has_failed: bool, is_new: bool) -> None:
        family = self._family(queued)
        family.tries += 1
        family.accepted += is_accepted
        family.new_causes += is_new
        family.known_causes += has_failed and not is_new
        for key in (queued.field, queued.operation.id):
            self._tries[key] += 1 + 3 * (has_failed and not is_new)
            self._finds[key] += is_new

    def _family(self, queued: QueuedEdge) -> _Family:
        edge, is_safe = queued.edge, queued.operation.is_safe
        key = (edge.place, edge.family, edge.rank, is_safe)
        if key not in self._families:
            weight = _WEIGHT_OF_RANK[edge.rank] * (_WEIGHT_OF_READS if is_safe else 1)
            self._families[key] = _Family(weight * (_WEIGHT_OF_PATHS if edge.place == "path" else 1))
        return self._families[key]

    def _promise(self, queued: QueuedEdge) -> float:
        of_field = (1 + 2 * self._finds[queued.field]) / (2 + self._tries[queued.field])
        of_operation = (1 + self._finds[queued.operation.id]) / (30 + self._tries[queued.operation.id])
        return of_field * of_operation

    def _may_share(self, queued: QueuedEdge) -> bool:
        edge = queued.edge
        if queued.is_taken or queued.must_go_alone or edge.is_invalid or not edge.pointer or edge.place == "path":
            return False
        return self._family(queued).is_usually_accepted

    def _companions(self, first: QueuedEdge) -> list[QueuedEdge]:
        if not self._may_share(first):
            return []
        by_field = {(first.edge.place, first.edge.pointer[0]): first}
        others = filter(self._may_share, self._by_operation[first.operation.id])
        for each in sorted(others, key=lambda each: -self._family(each).weight):
            by_field.setdefault((each.edge.place, each.edge.pointer[0]), each)
        return list(by_field.values())[1:_MOST_TOGETHER]
