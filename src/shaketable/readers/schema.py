"""The keys of a campaign file. The text under each key is what an editor shows."""

from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import BeforeValidator, Field, WithJsonSchema, model_validator

from shaketable.readers.fields import (
    SCALAR,
    CommandLine,
    Count,
    Duration,
    Flag,
    Name,
    Offset,
    Offsets,
    PerSecond,
    Section,
    Seed,
    Share,
    SmallCount,
    Speed,
    Statuses,
    Text,
    Texts,
    Weight,
    word,
)
from shaketable.readers.schema_robustness import ParameterSection, RobustnessSection
from shaketable.readers.schema_stress import DenialKeys, MeterSection, StressSection
from shaketable.system.walks import STRATEGIES, Strategy

FAULT_TYPES = ("crash", "stop", "freeze", "cap", "fill", "command")
_Arrivals = Annotated[Literal["constant", "poisson", "uniform"], word("constant", "poisson", "uniform")]
_Restart = Annotated[Literal["shaketable", "supervisor"], word("shaketable", "supervisor")]
_Signal = Annotated[
    Literal["TERM", "INT", "QUIT", "HUP", "USR1", "USR2"], word("TERM", "INT", "QUIT", "HUP", "USR1", "USR2")
]
_FaultType = Annotated[
    Text, WithJsonSchema({"anyOf": [{"enum": list(FAULT_TYPES)}, {"type": "string", "pattern": r"\.py$"}]})
]


class HttpSection(Section):
    url: Text
    """An http:// or https:// address."""
    method: Text | None = None
    """GET, or POST when there is a body."""
    headers: dict[str, Text] = {}
    body: Text | None = None
    """The body, as text."""
    json_: Any = Field(None, alias="json")
    """The body, as JSON. A value that is one placeholder keeps its type."""
    verify: Text = "true"
    """Whether to verify the server's certificate, or the path of a CA file to verify it with."""

    @classmethod
    def _from_shorthand(cls, value: Any) -> Any:
        return {"url": value} if isinstance(value, str) else value

    @model_validator(mode="after")
    def _one_body(self) -> Self:
        self.only_with(self.json_ is None, "a request without 'json'", "body")
        return self


class ExpectSection(Section):
    status: Statuses = []
    """The HTTP or exit statuses that are right."""
    equals: Text | None = None
    """The whole reply, apart from white space round it."""
    contains: Text | None = None
    matches: Text | None = None
    """A regular expression to find in the reply."""
    json_: dict[str, Any] = Field({}, alias="json")
    """Fields of a JSON reply, by dotted path, and their values."""

    @classmethod
    def _from_shorthand(cls, value: Any) -> Any:
        return value if isinstance(value, list) else {"equals": value}

    @model_validator(mode="after")
    def _not_empty(self) -> Self:
        if not (self.status or self.equals is not None or self.contains or self.matches or self.json_):
            raise ValueError("This expects nothing. Give one of: status, equals, contains, matches, json.")
        return self


def _as_is(value: Any) -> Any:
    return value


_Http = Annotated[HttpSection, BeforeValidator(_as_is, json_schema_input_type=HttpSection | str)]
_Expect = Annotated[ExpectSection, BeforeValidator(_as_is, json_schema_input_type=ExpectSection | Text)]


class OutcomesSection(Section):
    ok: Statuses = []
    refused: Statuses = []
    unknown: Statuses = []
    failed: Statuses = []


class ProbeSection(Section):
    http: _Http | None = None
    """An HTTP request."""
    run: CommandLine | None = None
    """A command: a list of arguments, or a string for sh."""
    tcp: Text | None = None
    """A port on 127.0.0.1, or host:port, that must accept a connection."""
    timeout: Duration | None = None
    """How long one call may take."""
    expect: _Expect | None = None
    """The right answer. Any other is a failure."""
    outcomes: OutcomesSection = OutcomesSection()
    """Statuses that mean something other than usual."""

    @model_validator(mode="after")
    def _one_action(self) -> Self:
        self.one_of("http", "run", "tcp")
        self.only_with(self.tcp is None, "'http' or 'run'", "expect", "outcomes")
        return self


class ReadySection(ProbeSection):
    within: Duration | None = None
    """How long to keep trying."""
    every: Duration | None = None
    """The pause between tries."""


class UntilSection(ReadySection):
    give_up: _Expect | None = None
    """An answer that shows that it will never be done."""


class RequireSection(Section):
    availability: Share | None = None
    """The least share of the time that the operation is up."""
    requests: Share | None = None
    """The least share of calls that are ok."""
    downtime: Offset | None = None
    """The most downtime, summed over a scenario's cycles."""
    recovery: Offset | None = None
    """The longest time from an injection to the end of the last outage that it caused."""
    p99: Duration | None = None
    """The highest 99th percentile latency of good calls."""


class OperationSection(ProbeSection):
    params: dict[str, ParameterSection] = {}
    """Values drawn anew for each call."""
    until: UntilSection | None = None
    """A condition that the call must reach later. It can use {{reply}} and {{reply.FIELD}}."""
    slow: Duration | None = None
    """A good call that takes longer than this counts as degraded."""
    role: Annotated[Literal["user", "admin"], word("user", "admin")] | None = None
    """Offers it as this kind of background traffic in robustness tests."""
    load: Annotated[Literal["low", "high"], word("low", "high")] | None = None
    """How heavy it is as background traffic."""
    allow_invalid: Flag = False
    """Whether robustness tests may give this command invalid values."""
    require: RequireSection = RequireSection()


class ServiceSection(Section):
    start: CommandLine | None = None
    """The command that starts it. The run owns it, unless `pidfile` shows that it is running already."""
    pidfile: Text | None = None
    """The file that holds the pid at the top of its process tree."""
    unit: Text | None = None
    """Its systemd service."""
    user_unit: Flag = False
    """Whether the unit belongs to `systemctl --user`."""
    ready: ReadySection | None = None
    """A probe that succeeds once it can serve."""

    @model_validator(mode="after")
    def _can_be_found(self) -> Self:
        self.one_of("pidfile" if self.pidfile else "start", "unit")
        self.only_with(self.unit is not None, "'unit'", "user_unit")
        return self


class LoadSection(Section):
    rate: PerSecond | None = None
    count: Count | None = None
    """This many calls in each cycle."""
    at: Offsets | None = None
    """The times of the calls, from the start of the cycle."""
    replay: Text | None = None
    """A log of requests to send again: the combined format, or JSON Lines."""
    arrivals: _Arrivals = "constant"
    speed: Speed = 1.0
    """How many times faster than recorded to replay."""
    follow: Flag = False
    """Replay each request as it is added to the log."""
    methods: Texts = []
    """Replay only these HTTP methods."""
    timeout: Duration | None = None
    """Overrides the operation's timeout."""
    max_in_flight: SmallCount | None = None
    """Calls beyond this many unanswered ones are dropped, and recorded as such."""
    require: RequireSection = RequireSection()

    @model_validator(mode="after")
    def _one_schedule(self) -> Self:
        self.one_of("rate", "count", "at", "replay")
        self.only_with(bool(self.rate or self.count), "'rate' or 'count'", "arrivals")
        self.only_with(self.replay is not None, "'replay'", "speed", "follow", "methods")
        self.only_with(not self.follow, "a log that is not followed", "speed")
        return self


class FaultSection(DenialKeys):
    type: _FaultType
    """A stock type, `command`, or the path of a Python file that defines fault()."""
    name: Name | None = None
    at: Offsets | None = None
    """The times of the injections, from the start of the cycle."""
    count: SmallCount | None = None
    """This many injections in each cycle."""
    arrivals: _Arrivals = "constant"
    lasts: Duration
    """How long it stays in place. With `restart: supervisor`, the supervisor's deadline."""
    restart: _Restart = "shaketable"
    """Who restarts the service after a crash or a stop."""
    signal: _Signal = "TERM"
    """The signal that asks for a graceful stop."""
    grace: Duration = 10.0
    """How long a graceful stop may take before SIGKILL."""
    inject: CommandLine | None = None
    undo: CommandLine | None = None
    """Must be safe to repeat."""
    confirm: CommandLine | None = None
    """Succeeds only while the fault is in place."""
    with_: dict[str, Any] = Field({}, alias="with")
    """The arguments of fault() in the Python file."""
    timeout: Duration | None = None
    """How long injecting or undoing may take."""

    @model_validator(mode="after")
    def _one_schedule(self) -> Self:
        self.one_of("at", "count")
        self.only_with(self.count is not None, "'count'", "arrivals")
        return self


class AbortSection(Section):
    downtime: Duration | None = None
    """Abort when an operation has been down this long without a break."""
    error_rate: Share | None = None
    """Abort when this share of recent calls is not ok."""
    latency: Duration | None = None
    """Abort when a call takes longer than this."""
    unless: ProbeSection | None = None
    """Abort when this probe fails."""
    operation: Name | None = None
    """Watch only this operation."""
    over: Duration = 5.0
    """The window of `error_rate`."""
    every: Duration = 1.0
    """How often `unless` is tried."""

    @model_validator(mode="after")
    def _has_a_condition(self) -> Self:
        on_calls = self.downtime or self.latency or self.error_rate is not None
        if not on_calls:
            self.one_of("downtime", "error_rate", "latency", "unless")
        self.only_with(bool(on_calls), "'downtime', 'error_rate' or 'latency'", "operation")
        self.only_with(self.error_rate is not None, "'error_rate'", "over")
        self.only_with(self.unless is not None, "'unless'", "every")
        return self


class WalkSection(Section):
    strategy: Annotated[Strategy, word(*STRATEGIES)] | None = None
    steps: Count | None = None
    """Stop after this many steps."""
    duration: Duration | None = None
    """Stop after this long."""
    coverage: Share | None = None
    """Stop at this share of the model's transitions."""
    until: Text | None = None
    """Stop at a state: its label, or the name of a function of the state."""
    length: Count | None = None
    """The most steps in one session."""
    refusals: Flag | None = None
    """Whether to also try what the model says must be refused."""
    max_findings: SmallCount | None = None
    weights: dict[str, Weight] = {}
    """How often each operation is chosen. 0 avoids it."""
    setup: ProbeSection | None = None
    """Runs at the start of each session."""
    teardown: ProbeSection | None = None
    """Runs at the end of each session."""
    scenario: Text | None = None
    """Of a TET scenario file."""
    bind: Text | None = None
    """The Python file or the folder of scripts for a GraphWalker model's elements."""
    generator: Text | None = None
    """Takes the place of a GraphWalker model's own."""


def _none_is_empty(value: Any) -> Any:
    return [] if value is None else [value] if isinstance(value, dict) else value


class ScenarioSection(Section):
    _may_be_empty: ClassVar[tuple[str, ...]] = ("faults",)

    workload: dict[str, LoadSection] | None = None
    """The load on each operation."""
    faults: Annotated[list[FaultSection], BeforeValidator(_none_is_empty)] = []
    duration: Duration | None = None
    """The length of one cycle."""
    cycles: SmallCount = 1
    require: RequireSection = RequireSection()
    """What each operation must achieve for the run to pass."""

    @classmethod
    def _from_shorthand(cls, value: Any) -> Any:
        return {} if value is None else value


class CampaignSection(ScenarioSection):
    """A Shaketable campaign."""

    schema_: Annotated[Any, WithJsonSchema(SCALAR)] = Field(None, alias="$schema")
    name: Name | None = None
    system: Text | None = None
    """A Python file that defines a System, or `practice`. For a walk, also a model or a suite of another tool."""
    settings: dict[str, Any] = {}
    """Values for {{name}} and env.settings. `--set NAME=VALUE` overrides them."""
    services: dict[Name, ServiceSection] = {}
    operations: dict[Name, OperationSection] = {}
    checks: dict[Name, ProbeSection] = {}
    """Probes that must succeed before each cycle, and again after its faults are healed."""
    sessions: SmallCount | None = None
    """How many sessions the Python operations share."""
    scenarios: dict[Name, ScenarioSection] = {}
    """Named variations, run one after another."""
    abort: Annotated[
        list[AbortSection],
        BeforeValidator(_none_is_empty, json_schema_input_type=AbortSection | list[AbortSection]),
    ] = []
    """Conditions that end the run early and heal."""
    seed: Seed | None = None
    walk: WalkSection = WalkSection()
    """The options of `shaketable walk`."""
    robustness: RobustnessSection = RobustnessSection()
    """The options of `shaketable robustness`, and constraints for every operation."""
    meters: dict[Name, MeterSection] = {}
    stress: StressSection = StressSection()
    """The options of `shaketable stress`. `run` honours `hold`."""


def json_schema() -> dict[str, Any]:
    schema = _tidy(CampaignSection.model_json_schema())
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **schema}


def _tidy(node: Any) -> Any:
    """Drop what describes Python's side: parsed defaults, generated titles, and None for an absent key."""
    if isinstance(node, list):
        return [_tidy(item) for item in node if item != {"type": "null"}]
    if isinstance(node, dict):
        return {key: _tidy(item) for key, item in node.items() if key not in ("default", "title")}
    return node
