"""Finds the stack traces in lines of text, and the frame of each that is most likely to hold the defect."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

# A frame in each language. The groups are its file and its line, and for Java also the method with its package.
_FRAMES = {
    "python": re.compile(r'File "(?P<file>[^"]+)", line (?P<line>\d+)'),
    "java": re.compile(r"\sat (?:\S*/)?(?P<method>[\w.$<>]+)\((?P<file>[\w$ .<>-]+)(?::(?P<line>\d+))?\)"),
    "rust": re.compile(r"(?:\sat|panicked at '.*',) (?P<file>\S+\.rs):(?P<line>\d+)"),
    "node": re.compile(r"\sat (?:[^()]* \(|async )?(?P<file>[^\s()]+):(?P<line>\d+):\d+"),
    "go": re.compile(r"(?:^|^\s|\t|  )(?P<file>\S+\.(?:go|s)):(?P<line>\d+)(?: \+0x\w+| \(0x\w+\))?(?: fp=.*)?$"),
    "ruby": re.compile(r"(?<!\S)(?P<file>\S+):(?P<line>\d+):in [`']"),
    "php": re.compile(r"(?:#\d+|\sin|\sat) (?P<file>\S+\.php)(?:\(|:| on line )(?P<line>\d+)"),
}
# The most lines that may stand between two frames of one trace.
_GAPS = {"python": 12, "java": 0, "rust": 4, "node": 2, "go": 1, "ruby": 0, "php": 2}
_TYPE = re.compile(r"\b(?:[A-Z]\w*)?(?:Error|Exception)\b|(?<=::)[A-Z]\w+(?=\)$| \(| - )")
_PANIC = re.compile(r"panic|fatal error", re.IGNORECASE)
_CAUSE = re.compile(r"Caused by:|\[cause\]:")
_PYTHON_START = "Traceback (most recent call last)"
_PYTHON_EXCEPTION = re.compile(r"([A-Za-z_][\w.]*)(?::|$)")
# Rust's loggers also write "at file:line". In a trace it follows a panic, or the numbered name of a function.
_RUST_START = re.compile(r"panicked at|^\s*\d+: +\S")
_LINES_ABOVE = 8

_INSTALLED = re.compile(r"(?:^|/)(?:(?:site|dist)-packages|node_modules|gems|vendor|pkg/mod|\.cargo)/|@v\d")
_RUNTIME = re.compile(
    r"""^<|^node:|^internal/.*\.js$|^/rustc/|/library/(?:std|core|alloc)/|/lib/ruby/\d
    | /lib/python[\d.]+/(?!\w+-packages)
    | (?:^|/(?:\.?go[\w.-]*|libexec|x64)/src/)
      (?:runtime|reflect|net/http|encoding|database/sql|strings|strconv|sync|time|bytes|math)/
    | ^(?:javax?|jakarta|jdk|sun|com\.sun|kotlinx?|scala)\.""",
    re.VERBOSE,
)
# A service is often installed beside its libraries, so only their names tell them from it.
_LIBRARY = re.compile(
    r"""(?:-packages|node_modules|gems|vendor)/(?:
        flask\w*|werkzeug|django|rest_framework|starlette|fastapi|uvicorn|gunicorn|waitress|tornado|aiohttp|twisted
      | pyramid\w*|webob|falcon|cherrypy|cheroot|bottle|sanic|connexion|anyio|gevent|eventlet|sentry\w*|jinja2
      | sqlalchemy|psycopg\w*|asyncpg|aiosqlite|pymysql|pymongo|peewee|redis|pydantic\w*|marshmallow|jsonschema|yaml
      | dateutil|requests|urllib3|httpx|express|router|body-parser|raw-body|koa|fastify|@nestjs|@hapi|sequelize|knex
      | mongoose|rack|rails|railties|action\w+|active\w+|sinatra|puma|sequel|laravel|symfony|doctrine)\b
    | ^(?:org\.(?:springframework|hibernate|eclipse\.jetty|glassfish|jboss|postgresql|h2|sqlite
      | apache\.(?:catalina|coyote|tomcat|commons))|com\.(?:fasterxml|zaxxer|mysql|google\.(?:common|gson))
      | io\.(?:netty|undertow|vertx|quarkus|micronaut)|reactor)\.""",
    re.VERBOSE,
)
_PLUMBING = re.compile(r"middleware|[/.]log(?:ger|ging)?[/._]|recover|public/index\.php|[aw]sgi\.py", re.IGNORECASE)
_ROUTER = re.compile(r"\brout(?:er|ing)\b|DispatcherServlet")


@dataclass(frozen=True)
class StackFrame:
    """A place in the code. `origin` is its whole path, or for Java its method's full name."""

    origin: str
    place: str

    @property
    def is_router(self) -> bool:
        return bool(_LIBRARY.search(self.origin) and _ROUTER.search(self.origin))

    @property
    def remoteness(self) -> int:
        """From 0 for the application's own code to 4 for the language's runtime."""
        if _RUNTIME.search(self.origin):
            return 4
        if _LIBRARY.search(self.origin):
            return 3
        if _PLUMBING.search(self.place):
            return 2
        return 1 if _INSTALLED.search(self.origin) else 0


@dataclass
class StackTrace:
    """A trace, with its innermost frame first. It covers the lines from `first` to `last`."""

    language: str
    first: int
    last: int
    frames: list[StackFrame] = field(default_factory=list)
    exception: str = ""
    message: str = ""

    @property
    def culprit(self) -> StackFrame:
        nearest = min(self.frames, key=lambda frame: frame.remoteness)
        routers = [frame.is_router for frame in self.frames[: self.frames.index(nearest)]]
        # Code that stands outside a framework's router, such as a middleware, only passed the request on.
        if any(routers):
            return min(self.frames[: routers.index(True) + 1], key=lambda frame: frame.remoteness)
        return nearest


def short_path(path: str) -> str:
    """The end of a path, which is the same wherever the service is installed."""
    path = re.sub(r".*[/\\](?:site|dist)-packages[/\\]", "", path)
    return "/".join(re.split(r"[/\\]+", path.removeprefix("./").removeprefix(".../"))[-3:]).lstrip("/")


def likeliest_trace(lines: Sequence[str]) -> StackTrace | None:
    """The trace that comes closest to the application's code. Of a chain of exceptions, the root cause is preferred.

    If none reaches that code, a framework has failed to handle the root cause, so Python's last exception counts.
    """
    traces: list[StackTrace] = []
    chain_start = 0
    for trace in _traces(lines):
        _describe(trace, lines)
        if not _CAUSE.search(trace.message):
            chain_start = len(traces)
        # A group only wraps the exceptions that follow it.
        if not trace.exception.endswith("ExceptionGroup"):
            traces.insert(chain_start, trace)
    nearest = min(traces, key=lambda trace: trace.culprit.remoteness, default=None)
    if nearest and nearest.language == "python" and nearest.culprit.remoteness > 1:
        return max(traces, key=lambda trace: (trace.culprit.remoteness < 4, trace.first))
    return nearest


def _traces(lines: Sequence[str]) -> Iterator[StackTrace]:
    trace, in_message = None, False
    for index, line in enumerate(lines):
        language, frame = _frame(line)
        starts_anew = _PYTHON_START in line or "panicked at" in line or _CAUSE.search(line)
        # An exception's message may quote a frame, which is no part of the trace.
        has_ended = trace and trace.language == "python" and not frame and _python_exception(trace, lines, index)
        if trace and (starts_anew or has_ended or index - trace.last - 1 > _GAPS[trace.language]):
            yield trace
            trace, in_message = None, bool(has_ended)
        in_message = in_message and not starts_anew
        if in_message and language == "python":
            continue
        if frame is None or (trace and trace.language != language):
            continue
        if language == "rust" and not trace and not any(map(_RUST_START.search, lines[max(index - 1, 0) : index + 1])):
            continue
        trace = trace or StackTrace(language, index, index)
        trace.last = index
        # In Go, the frames above the last call of panic belong to the code that recovered from it.
        if frame.origin.endswith("runtime/panic.go"):
            trace.frames.clear()
        trace.frames.insert(0 if language == "python" else len(trace.frames), frame)
    if trace:
        yield trace


def _frame(line: str) -> tuple[str, StackFrame | None]:
    for language, pattern in _FRAMES.items():
        found = pattern.search(line)
        if found and language == "java":
            return language, StackFrame(found["method"], f"{found['method']}:{found['line'] or 0}")
        if found:
            return language, StackFrame(
                found["file"].replace("\\", "/"), f"{short_path(found['file'])}:{found['line']}"
            )
    return "", None


def _describe(trace: StackTrace, lines: Sequence[str]) -> None:
    """Fill in the exception and its message, and widen the trace to their line."""
    if trace.language == "python":
        for index in range(trace.last + 1, min(trace.last + 2 + _GAPS["python"], len(lines))):
            found = _python_exception(trace, lines, index)
            if found:
                trace.exception, trace.message, trace.last = found[1].split(".")[-1], found.string, index
                return
    elif trace.language == "rust":
        trace.exception, trace.message = "panic", " ".join(lines[trace.first : trace.first + 2])
        trace.last = max(trace.last, trace.first + 1)
    else:
        _describe_from_above(trace, lines)


def _python_exception(trace: StackTrace, lines: Sequence[str], index: int) -> re.Match[str] | None:
    """The exception is the first line that is not indented, after whatever prefix the log gives each line."""
    margin = max(lines[trace.last].index('File "') - 2, 0)
    return _PYTHON_EXCEPTION.match(lines[index][margin:])


def _describe_from_above(trace: StackTrace, lines: Sequence[str]) -> None:
    # Ruby and PHP may name the exception on the line of the first frame.
    start = trace.first if trace.language in ("ruby", "php") else trace.first - 1
    for index in range(start, max(trace.first - _LINES_ABOVE, -1), -1):
        line = lines[index]
        if trace.language == "go":
            is_call = re.fullmatch(r"\S+\(.*\)", line.strip())
            names = ["panic"] if _PANIC.search(line) and not is_call else []
        else:
            names = _TYPE.findall(line)
        if names:
            trace.exception, trace.message, trace.first = names[0], line, index
            return
