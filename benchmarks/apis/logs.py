"""Counts requests, successes and server errors in a server's own log, with none of Shaketable's code.

A server error is a request that was answered with a 5xx. Two are the same if the server logged the same site for
them: a file and a line of its own source, and in Python the type of the exception too. Where it logged no error,
the handler that it says answered takes the site's place, or else the operation.
"""

import json
import re
from collections import defaultdict, deque
from dataclasses import dataclass
from itertools import islice

METHODS = ("get", "put", "post", "patch", "delete", "head")


@dataclass
class Answered:
    method: str
    path: str
    status: int
    site: str | None = None


def python_site(trace, package):
    """The last frame in the service's own package, and the exception that passed through it."""
    frames = list(re.finditer(rf'File "[^"]*/site-packages/({package}/[^"]+)", line (\d+)', trace))
    if not frames:
        return None
    raised = re.compile(r"^(?: +\| )?([A-Za-z_][\w.]*)(?::|$)", re.MULTILINE).search(trace, frames[-1].end())
    return f"{frames[-1][1]}:{frames[-1][2]} {raised[1]}"


def with_sites(entries):
    """Give each 5xx the oldest site that no other has taken. Servers log the site first, and then the answer."""
    waiting = deque()
    for entry in entries:
        if isinstance(entry, Answered):
            if entry.status >= 500 and waiting:
                entry.site = waiting.popleft()
            yield entry
        elif entry:
            waiting.append(entry)


def gitea(log):
    panicked = deque()
    for entry in re.split(r"^\d{4}/\d\d/\d\d \d\d:\d\d:\d\d ", log, flags=re.MULTILINE):
        if answered := re.match(r"HTTPRequest \[.\] router: completed (\S+) ([^ ?]+)\S* for \S+, (\d+) ", entry):
            if not answered[2].startswith("/api/internal/"):  # Gitea's own git hooks call these.
                handler = entry.rpartition(" @ ")[2].strip()
                yield Answered(answered[1], answered[2], int(answered[3]), f"handler {handler}")
        elif error := re.match(r"\S*?(\w+/\w+\.go:\d+):(\S+) \[E\] InternalServerError", entry):
            yield f"{error[1]} {error[2]}"
        elif failed := re.match(r"HTTPRequest \[.\] router: failed +(\S+) ([^ ?]+)", entry):
            panicked.append(Answered(failed[1], failed[2], 500))
        elif panicked and re.match(r"\S+ \[E\] PANIC", entry):
            # The frames above the runtime's last are those that recovered from the panic.
            stack = entry.rpartition("runtime/panic.go")[2]
            frame = re.search(r"/((?:routers|services|models|modules)/\S+\.go:\d+)", stack)
            yield frame and f"{frame[1]} panic"
            yield panicked.popleft()


def kinto(log):
    for line in log.split("\n"):
        if not line.startswith('{"Timestamp"'):
            continue
        entry = json.loads(line)
        fields = entry["Fields"]
        if entry["Type"] == "request.summary":
            yield Answered(fields.get("method", ""), fields.get("path", ""), fields["code"])
        elif "traceback" in fields:
            yield python_site(f"{fields['traceback']}\n{fields['error'].partition('(')[0]}", "kinto")


def prefect(log):
    for entry in re.split(r"^(?=[A-Z]+: {2,}|[\d:.]{12} \| )", log, flags=re.MULTILINE):
        if answered := re.match(r'INFO: +\S+ - "(\S+) (\S+) HTTP/1.1" (\d+)', entry):
            yield Answered(answered[1], answered[2].partition("?")[0], int(answered[3]))
        # Prefect also logs the conflicts that it answers with 409.
        elif re.match(r".* - Encountered .*exception in request", entry) and "exc.IntegrityError" not in entry:
            yield python_site(entry, "prefect")


def operations_of(spec):
    return [(method.upper(), path) for path, item in spec["paths"].items() for method in item if method in METHODS]


class Router:
    """Finds a request's operation. A literal segment beats a parameter, and only as a last resort may a path's final
    parameter hold slashes."""

    def __init__(self, spec, base_path):
        exact, loose = [], []
        for method, path in sorted(operations_of(spec), key=lambda each: -len(re.sub(r"\{.*?\}", "", each[1]))):
            pattern = "[^/]+".join(map(re.escape, re.split(r"\{.*?\}", f"{method} {base_path}{path}")))
            exact.append((re.compile(pattern), f"{method} {path}"))
            if path.endswith("}"):
                loose.append((re.compile(pattern + "/.+"), f"{method} {path}"))
        self.patterns = exact + loose

    def operation(self, request):
        line = f"{request.method} {request.path}"
        return next((name for pattern, name in self.patterns if pattern.fullmatch(line)), "no operation")


def count(entries, service, selected, most=None):
    """What the first `most` requests reached. The spec's own download is no request."""
    requests = [request for request in with_sites(entries) if request.path != service.spec_path]
    router, reached, errors = Router(service.spec, service.base_path), set(), defaultdict(set)
    for request in islice(requests, most):
        operation = router.operation(request)
        if 200 <= request.status < 300:
            reached.add(operation)
        elif request.status >= 500:
            # Without a site, one cause cannot be told from many, so they count as one.
            errors[request.site or f"no site: HTTP {request.status}"].add(operation)
    return {
        "requests": len(requests[:most]),
        "sent": len(requests),
        "reached": sorted(reached & selected),
        "unreached": sorted(selected - reached),
        "errors": {site: sorted(operations) for site, operations in sorted(errors.items())},
    }
