"""A message broker with five seeded defects, in the form of disk_bugs.py and of another shape.

The disk is a few slots, each with a pipeline of its own. Here order and depth matter, work passes between queues
and deliveries, calls return values, and the ids come from the system.

bug  shortest  what goes wrong
 1      3      a purge also forgets the queue's unacknowledged deliveries
 2      6      a queue that holds five messages drops its oldest for the sixth
 3      5      a message that is rejected twice is lost
 4      5      a restart puts back the deliveries of only one queue
 5      6      a restart revives what was acknowledged while an earlier delivery was still open
"""

from disk_bugs import Meter, Mismatch

QUEUES = ("jobs", "mail")
BODIES = ("x", "y")
CAPACITY = 8
OPS = ("publish", "fetch", "ack", "reject", "purge", "pause", "resume", "restart")
SHORTEST = {1: 3, 2: 6, 3: 5, 4: 5, 5: 6}


class BrokerError(Exception):
    """The broker refused an operation."""


class Broker:
    def __init__(self, bugs=()):
        self.bugs = frozenset(bugs)
        self.queues = {name: [] for name in QUEUES}  # of (body, times rejected)
        self.open = {}  # tag -> (queue, body, times rejected)
        self.paused = set()
        self._tags = 1000
        self._ghosts = []

    def _need(self, ok, why):
        if not ok:
            raise BrokerError(why)

    def publish(self, queue, body):
        held = len(self.queues[queue]) + sum(each[0] == queue for each in self.open.values())
        self._need(held < CAPACITY, "full")
        if 2 in self.bugs and len(self.queues[queue]) == 5:
            del self.queues[queue][0]
        self.queues[queue].append((body, 0))

    def fetch(self, queue):
        self._need(self.queues[queue] and queue not in self.paused, "empty or paused")
        self._tags += 7
        self.open[self._tags] = (queue, *self.queues[queue].pop(0))
        return self._tags

    def ack(self, tag):
        self._need(tag in self.open, "no such delivery")
        if 5 in self.bugs and tag != next(iter(self.open)):
            self._ghosts.append(self.open[tag])
        del self.open[tag]
        if not self.open:
            self._ghosts.clear()

    def reject(self, tag):
        self._need(tag in self.open, "no such delivery")
        queue, body, rejected = self.open.pop(tag)
        if not (3 in self.bugs and rejected):
            self.queues[queue].append((body, rejected + 1))

    def purge(self, queue):
        if 1 in self.bugs:
            self.open = {tag: each for tag, each in self.open.items() if each[0] != queue}
        count, self.queues[queue] = len(self.queues[queue]), []
        return count

    def pause(self, queue):
        self._need(queue not in self.paused, "paused already")
        self.paused.add(queue)

    def resume(self, queue):
        self._need(queue in self.paused, "not paused")
        self.paused.remove(queue)

    def restart(self):
        deliveries = [*self.open.values(), *self._ghosts]
        for queue, body, rejected in deliveries:
            if not (4 in self.bugs and queue != deliveries[0][0]):
                self.queues[queue].append((body, rejected))
        self.open, self.paused, self._ghosts = {}, set(), []

    def observe(self):
        queues = {name: [body for body, _ in messages] for name, messages in self.queues.items()}
        return queues, [each[:2] for each in self.open.values()]


class Model:
    """A delivery is named by its place among the open ones."""

    def __init__(self):
        self.queues = {name: [] for name in QUEUES}
        self.open = []  # of (queue, body)
        self.paused = set()

    def choices(self, op):
        if op == "publish":
            room = [q for q in QUEUES if len(self.queues[q]) + sum(each[0] == q for each in self.open) < CAPACITY]
            return [(queue, body) for queue in room for body in BODIES]
        if op in ("ack", "reject"):
            return [(place,) for place in range(len(self.open))]
        if op == "restart":
            return [()]
        allowed = {
            "fetch": lambda queue: self.queues[queue] and queue not in self.paused,
            "purge": lambda queue: True,
            "pause": lambda queue: queue not in self.paused,
            "resume": lambda queue: queue in self.paused,
        }[op]
        return [(queue,) for queue in QUEUES if allowed(queue)]

    def enabled(self, op):
        return bool(self.choices(op))

    def apply(self, op, *a):
        if op == "publish":
            self.queues[a[0]].append(a[1])
        elif op == "fetch":
            self.open.append((a[0], self.queues[a[0]].pop(0)))
        elif op in ("ack", "reject"):
            queue, body = self.open.pop(a[0])
            self.queues[queue] += [body] if op == "reject" else []
        elif op == "purge":
            self.queues[a[0]] = []
        elif op == "restart":
            for queue, body in self.open:
                self.queues[queue].append(body)
            self.open, self.paused = [], set()
        else:
            self.paused ^= {a[0]}

    def observe(self):
        return self.queues, self.open


class Session:
    def __init__(self, bugs=(), meter=None):
        self.broker, self.model = Broker(bugs), Model()
        self.meter, self.trace = meter or Meter(), []

    def do(self, op, *args):
        self.meter.count(self.trace, (op, *args))
        self.model.apply(op, *args)
        getattr(self.broker, op)(*([list(self.broker.open)[args[0]]] if op in ("ack", "reject") else args))
        self.meter.compare(self.trace, self.broker.observe(), self.model.observe())


def shortest(bug):
    """A shortest failing trace, by breadth-first search (one body: no bug depends on it)."""
    level = [[]]
    seen = set()
    while level:
        following = []
        for trace in level:
            for step in _steps(_after(bug, trace).model):
                try:
                    broker = _after(bug, [*trace, step]).broker
                except Mismatch:
                    return [*trace, step]
                key = repr((broker.queues, list(broker.open.values()), sorted(broker.paused), broker._ghosts))
                if key not in seen:
                    seen.add(key)
                    following.append([*trace, step])
        level = following
    return None


def _steps(model):
    return [(op, *args) for op in OPS for args in model.choices(op) if "y" not in args]


def _after(bug, trace):
    session = Session({bug})
    for step in trace:
        session.do(*step)
    return session


if __name__ == "__main__":
    for bug, want in SHORTEST.items():
        trace = shortest(bug)
        print(bug, len(trace), trace)
        assert len(trace) == want
