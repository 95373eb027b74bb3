"""Describes a call: its action, such as a command or a function, and the answer that it must give."""

import inspect
import re
import shlex
import shutil
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, Literal

from shaketable.core.description.auth import Auth, RequestAddress, RequestCredentials, TokenEndpoint
from shaketable.core.description.client_programs import endpoint_of_program
from shaketable.core.description.parameters import ABSENT, EdgeCase
from shaketable.core.templates import MissingValue, Template, Values, fill, json_field

LOCAL = "local"  # The name of this machine among the hosts.
Outcome = Literal["ok", "refused", "unknown", "failed"]
LOOPBACK = re.compile(r"\b127\.\d+\.\d+\.\d+|\blocalhost\b|\[::1\]")


class Action:
    """What a call does. Each protocol has a subclass, whose `str` describes the call to the user.

    The rest of Shaketable asks an action these questions and never tests its type. Each default is the answer that is
    safe for an action about which nothing is known.
    """

    # Whether the call has a reply for `expect` and `until`, and whether that reply has a numeric status.
    has_reply: ClassVar[bool] = True
    has_status: ClassVar[bool] = False
    has_headers: ClassVar[bool] = False
    # Whether it receives Python objects as they are. Other actions receive text or JSON.
    takes_objects: ClassVar[bool] = False
    # Whether it can send the method, path and body of a request from a log.
    takes_logged_requests: ClassVar[bool] = False
    # Whether it gets invalid values only if its operation has `allow_invalid`.
    needs_allow_invalid: ClassVar[bool] = True
    # The default of `max_in_flight`, and how many files one call keeps open.
    usual_in_flight: ClassVar[int] = 1000
    open_files: ClassVar[int] = 1

    @property
    def protocol(self) -> str:
        """The registered name of the protocol that makes the call."""
        raise NotImplementedError

    @property
    def command(self) -> "Command | None":
        """The action as a command, for features that need a process, such as the resource monitor."""
        return None

    @property
    def python_function(self) -> "Function | None":
        """The action as a Python function, for features that call or wrap the user's code."""
        return None

    @property
    def needs_session(self) -> bool:
        return False

    @property
    def is_safe_to_repeat(self) -> bool:
        """Whether the call is known to change nothing in the system."""
        return False

    @property
    def is_read(self) -> bool:
        """Whether the call is known to fetch data, as an HTTP GET does. Such a call is also safe to repeat."""
        return False

    @property
    def supports_host(self) -> bool:
        """Whether the call can be made from another host."""
        return False

    @property
    def is_host_bound(self) -> bool:
        """Whether a call that asks about a host must be made on that host, as a call to its loopback must."""
        return self.supports_host

    @property
    def uses_loopback(self) -> bool:
        """Whether the call seems to go to the machine that makes it."""
        return bool(LOOPBACK.search(str(self)))

    def can_refuse(self, outcomes: Mapping[int, Outcome]) -> bool:
        """Whether a refusal can be told from a failure, given the campaign's `outcomes`."""
        return False

    def usable_edge_cases(self, parameter: str, candidates: list[EdgeCase], *, allow_invalid: bool) -> list[EdgeCase]:
        """The edge cases that a robustness test can pass in this parameter, out of those of its type."""
        untyped = [each for each in candidates if not each.typed]
        return [each for each in untyped if allow_invalid or not (each.invalid or each.hazardous)]

    def endpoint(self, values: Values) -> tuple[str, int] | None:
        """The host and port that the call connects to, if they are known. May raise MissingValue or ValueError."""
        return None

    def remote_program(self) -> str | None:
        """The program that another host needs in order to make the call, if that is known before the run."""
        return None

    def missing_program(self) -> str | None:
        """The program that this machine needs for the call, if that is known before the run and cannot be found."""
        return None

    def curl_line(self, values: Values) -> str | None:
        """A curl command that makes the same call, if there is one."""
        return None

    # The rest concerns logins. Only an action with a URL takes credentials.

    @property
    def url_template(self) -> Template | None:
        return None

    @property
    def auth(self) -> Auth | None:
        """The call's own credentials, which take the place of the campaign's."""
        return None

    @property
    def deletes(self) -> bool:
        """Whether the call is known to delete the thing that its URL names."""
        return False

    def request_address(self, values: Values, path: str = "") -> RequestAddress | None:
        """Where the call goes, with `path` added. The URL stops at the first placeholder that has no value."""
        return None

    def with_credentials(self, credentials: RequestCredentials) -> "Action":
        return self

    def token_request(self, endpoint: TokenEndpoint, form: str) -> "Action":
        """The call that posts a form to get the token for this one."""
        raise NotImplementedError

    def learn_secrets(self) -> None:
        """Have the passwords that are written in the call masked from now on."""


@dataclass(frozen=True)
class Command(Action):
    """A program with its arguments. Besides calls, commands start services and inject faults."""

    words: tuple[Template, ...]
    directory: Path
    variables: Mapping[str, Template] = field(default_factory=dict)
    # Whether it belongs to a session, whose values and work folder it then finds in its environment.
    in_session: bool = False

    protocol = "run"
    has_status = True
    supports_host = True
    usual_in_flight = 200
    open_files = 4

    @property
    def command(self) -> "Command":
        return self

    @property
    def needs_session(self) -> bool:
        return self.in_session

    def can_refuse(self, outcomes: Mapping[int, Outcome]) -> bool:
        return "refused" in outcomes.values()

    def arguments(self, values: Values) -> list[str]:
        return [word.text(values) for word in self.words]

    def environment(self, values: Values) -> dict[str, str]:
        return {name: template.text(values) for name, template in self.variables.items()}

    def endpoint(self, values: Values) -> tuple[str, int] | None:
        words = self.arguments(values)
        if words[:2] == ["sh", "-c"] and len(words) == 3:
            variables = self.environment(values)
            text = re.sub(r"\$\{?(\w+)\}?", lambda match: variables.get(match[1], match[0]), words[2])
            words = [word.strip("'\"") for word in text.split()]
        return endpoint_of_program(words)

    def remote_program(self) -> str | None:
        return None if any(self.words[0].placeholders) else self.words[0].text({})

    def missing_program(self) -> str | None:
        program = self.remote_program()
        if program is None or shutil.which(self.directory / program if "/" in program else program):
            return None
        return program

    def __str__(self) -> str:
        words = [str(word) for word in self.words]
        if words[:2] == ["sh", "-c"] and len(words) == 3:
            return words[2].strip()
        return " ".join(word if re.fullmatch(r"[\w{}./:=,@%+-]+", word) else shlex.quote(word) for word in words)


@dataclass(frozen=True)
class Function(Action):
    """A Python function, which is called on its session's thread."""

    call: Callable[..., Any]
    takes_session: bool = True

    protocol = "function"
    needs_session = True
    takes_objects = True
    needs_allow_invalid = False
    uses_loopback = False

    @property
    def python_function(self) -> "Function":
        return self

    def can_refuse(self, outcomes: Mapping[int, Outcome]) -> bool:
        return True

    def usable_edge_cases(self, parameter: str, candidates: list[EdgeCase], *, allow_invalid: bool) -> list[EdgeCase]:
        declared = inspect.signature(self.call).parameters.get(parameter) if candidates else None
        if declared and declared.default is not declared.empty:
            return [*candidates, EdgeCase("absent", ABSENT)]
        return candidates

    def __str__(self) -> str:
        return f"Python function {getattr(self.call, '__name__', '?')}"


@dataclass(frozen=True)
class TetCase:
    """A shell test case of a TET suite."""

    path: Path
    root: Path
    shell: tuple[str, ...]
    variables: tuple[tuple[str, str], ...] = ()
    # Result codes beyond TET's own: the name of each, and whether it aborts the run.
    codes: tuple[tuple[str, bool], ...] = ()
    # The case's invocable components and their purposes, if they can be read from its source.
    components: tuple[tuple[int, tuple[str, ...]], ...] = ()
    # Whether the case is cleaned up before another one starts, as it is under TET.
    alone: bool = False


@dataclass(frozen=True)
class Purpose(Action):
    """One test purpose of a TET case. Without a `function`, it is all the purposes of the components in `ranges`."""

    case: TetCase
    function: str | None
    ranges: tuple[tuple[int, float], ...] = ()

    protocol = "tet"
    needs_session = True
    needs_allow_invalid = False
    uses_loopback = False

    def usable_edge_cases(self, parameter: str, candidates: list[EdgeCase], *, allow_invalid: bool) -> list[EdgeCase]:
        return []

    def __str__(self) -> str:
        return f"TET {self.case.path.name} {self.function or ''}".strip()


@dataclass(frozen=True)
class Expectation:
    """The status and the reply that a call must give, as written under `expect`."""

    statuses: tuple[int, ...] = ()
    equals: Template | None = None
    contains: Template | None = None
    matches: re.Pattern[str] | None = None
    fields: Mapping[str, Any] = field(default_factory=dict)

    def mismatch(self, status: int | None, reply: str, values: Values) -> str | None:
        """Describes the first expectation that the reply does not meet. Returns None if it meets them all."""
        if self.statuses and status not in self.statuses:
            return f"expected status {' or '.join(map(str, self.statuses))}"
        try:
            return self._wrong_text(reply, values) or self._wrong_field(reply, values)
        except MissingValue as missing:
            return str(missing)

    def _wrong_text(self, reply: str, values: Values) -> str | None:
        if self.equals and reply.strip() != self.equals.text(values).strip():
            return f"expected '{self.equals.text(values)}'"
        if self.contains and self.contains.text(values) not in reply:
            return f"expected a reply with '{self.contains.text(values)}'"
        if self.matches and not self.matches.search(reply):
            return f"expected a reply that matches '{self.matches.pattern}'"
        return None

    def _wrong_field(self, reply: str, values: Values) -> str | None:
        for path, tree in self.fields.items():
            wanted, found = fill(tree, values), json_field(reply, path)
            if found != wanted or isinstance(found, bool) != isinstance(wanted, bool):
                return f"expected {path} to be {wanted!r}"
        return None


@dataclass(frozen=True)
class CallSpec:
    """A call with its timeout and the answer that it must give."""

    action: Action
    timeout_s: float
    expect: Expectation | Callable[[Any], object] | None = None
    outcomes: Mapping[int, Outcome] = field(default_factory=dict)
    host: str | None = None
    # How many bytes of an HTTP reply to keep, where the usual limit is too small.
    longest_reply: int | None = None
    # Another host sends back only the lines of an HTTP reply that contain this text.
    only_lines_with: str | None = None
    # Whether the answer carries all the headers of an HTTP reply, which costs time.
    keeps_headers: bool = False
    # Whether it names a value that the session's steps capture.
    uses_captures: bool = False
    # Whether it logs in even so. A service's own probes do not, since they must work before a login can.
    joins_session: bool = True

    @property
    def is_local(self) -> bool:
        return self.host in (None, LOCAL)

    def request_address(self, values: Values, path: str = "") -> RequestAddress | None:
        """The action's address. On another host, the loopback is another server than it is here."""
        address = self.action.request_address(values, path)
        if address and not self.is_local and self.action.is_host_bound:
            return address._replace(route=f"{self.host} {address.route}")
        return address

    def runs_on(self, about: str | None) -> str | None:
        """The host that makes the call when it asks about the host `about`. None means this machine."""
        return self.host or (about if self.action.is_host_bound else None)

    @cached_property
    def is_async(self) -> bool:
        """Whether the user's function or its `expect` is a coroutine function."""
        function = self.action.python_function
        return any(map(inspect.iscoroutinefunction, (function.call if function else None, self.expect)))


@dataclass(frozen=True)
class Wait:
    """A call that is repeated until it is `ok`."""

    call_spec: CallSpec
    within_s: float
    every_s: float
    give_up: Expectation | None = None
