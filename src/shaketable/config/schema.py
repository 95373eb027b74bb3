"""The keys of a campaign file. The text under each key is what an editor shows."""

from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import BeforeValidator, Field, ValidationInfo, WithJsonSchema, model_validator

from shaketable.config.fields import (
    SCALAR,
    Count,
    Duration,
    Flag,
    LoadArrivals,
    Name,
    Offset,
    Offsets,
    PerSecond,
    Section,
    Seed,
    Share,
    SmallCount,
    Speed,
    Text,
    Texts,
    word,
)
from shaketable.config.kind_keys import with_keys_of
from shaketable.config.lab import of_the_lab
from shaketable.config.schema_auth import CampaignAuthSection
from shaketable.config.schema_calls import CallSection, UntilSection
from shaketable.config.schema_cycles import CleanSection, HeartbeatSection, Steps
from shaketable.config.schema_faults import FaultSection, HostSection, ServiceSection
from shaketable.config.schema_login import Captures, SessionSteps
from shaketable.config.schema_meters import MeterSection
from shaketable.config.schema_parameters import ParameterSection
from shaketable.core.kinds.checker import Checker
from shaketable.core.kinds.method import Method
from shaketable.core.kinds.target import Target


class RequireSection(Section):
    """The limits that an operation must meet for the run to pass."""

    availability: Share | None = None
    """The least share of the time that the operation is up."""
    requests: Share | None = None
    """The least share of calls that are ok."""
    downtime: Offset | None = None
    """The most downtime, summed over a scenario's cycles."""
    recovery: Offset | None = None
    """The longest time from an injection until the operation is up and stays up."""
    p99: Duration | None = None
    """The highest 99th percentile latency. A call that timed out counts as too slow."""


class CampaignFaultSection(FaultSection):
    """A fault of a scenario."""

    require: RequireSection | None = None
    """Takes the place of each operation's own limits, from an injection until the fault and its outages are over."""


class OperationSection(CallSection):
    """Something that a client does to the system."""

    service: Name | None = None
    """The service that answers it. The report then shows which service takes which down."""
    params: dict[str, ParameterSection] = {}
    """Values drawn anew for each call."""
    until: UntilSection | None = None
    """A condition that the call must reach later. It can use {{reply}} and {{reply.FIELD}}."""
    capture: Captures = {}
    """Values that other operations use as {{NAME}}: reply, reply.FIELD, header.NAME, cookie.NAME or location.id."""
    consumes: Name | None = None
    """The capture that no call may use after this one, or `none`. For a DELETE, it is the last one in the URL."""
    slow: Duration | None = None
    """A good call that takes longer than this counts as degraded."""
    role: Annotated[Literal["user", "admin"], word("user", "admin")] | None = None
    """Offers it as this kind of background traffic in robustness tests."""
    load: Annotated[Literal["low", "high"], word("low", "high")] | None = None
    """How heavy it is as background traffic."""
    allow_invalid: Flag = False
    """Whether robustness tests may give this command invalid values."""
    require: RequireSection = RequireSection()


class LoadSection(Section):
    """When and how often one operation is called."""

    rate: PerSecond | None = None
    count: Count | None = None
    """This many calls in each cycle."""
    at: Offsets | None = None
    """The times of the calls, from the start of the cycle."""
    replay: Text | None = None
    """A log of requests to send again: the combined format, or JSON Lines."""
    arrivals: LoadArrivals = "constant"
    speed: Speed = 1.0
    """How many times faster than recorded to replay."""
    follow: Flag = False
    """Replay each request as it is added to the log."""
    methods: Texts = []
    """Replay only these HTTP methods."""
    timeout: Duration | None = None
    """Overrides the operation's timeout."""
    within: Duration | None = None
    """Overrides how long a call that was accepted may take to be done."""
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


class AbortSection(Section):
    """A condition that ends the run early."""

    downtime: Duration | None = None
    """Abort when an operation has been down this long without a break."""
    error_rate: Share | None = None
    """Abort when this share of recent calls is not ok."""
    dropped: Share | None = None
    """Abort when the tester drops this share of recent calls, because too many are in flight."""
    latency: Duration | None = None
    """Abort when a call takes longer than this."""
    unless: CallSection | None = None
    """Abort when this probe fails."""
    operation: Name | None = None
    """Watch only this operation."""
    over: Duration = 5.0
    """The window of `error_rate` and `dropped`."""
    every: Duration = 1.0
    """How often `unless` is tried."""

    @model_validator(mode="after")
    def _has_a_condition(self) -> Self:
        on_shares = self.error_rate is not None or self.dropped is not None
        on_calls = self.downtime or self.latency or on_shares
        if not on_calls:
            self.one_of("downtime", "error_rate", "dropped", "latency", "unless")
        self.only_with(bool(on_calls), "'downtime', 'error_rate', 'dropped' or 'latency'", "operation")
        self.only_with(on_shares, "'error_rate' or 'dropped'", "over")
        self.only_with(self.unless is not None, "'unless'", "every")
        return self


def _none_is_empty(value: Any) -> Any:
    """An empty key stands for an empty list, and a single section for a list of one."""
    if value is None:
        return []
    return [value] if isinstance(value, dict) else value


class ScenarioSection(Section):
    """A workload with its faults, run for a number of cycles."""

    _may_be_empty: ClassVar[tuple[str, ...]] = ("faults",)

    workload: dict[str, LoadSection] | None = None
    """The load on each operation."""
    faults: Annotated[list[CampaignFaultSection], BeforeValidator(_none_is_empty)] = []
    duration: Duration | None = None
    """The length of one cycle."""
    recover_within: Duration | None = None
    """The cycle goes on until every operation works again. One that is down this long after the last undo fails."""
    time_scale: Speed = 1.0
    """Multiplies the duration, and the times and lengths that the faults and the workload give."""
    cycles: SmallCount = 1
    require: RequireSection = RequireSection()
    """What each operation must achieve for the run to pass."""

    @classmethod
    def _from_shorthand(cls, value: Any) -> Any:
        return {} if value is None else value


def _or_the_labs(value: Any, info: ValidationInfo) -> Any:
    """Replace the word `lab` by the hosts or services of the lab that the run is in."""
    return of_the_lab(str(info.field_name)) if isinstance(value, str) and value.lower() == "lab" else value


_Hosts = Annotated[
    dict[Name, HostSection],
    BeforeValidator(_or_the_labs, json_schema_input_type=dict[str, HostSection | str] | Literal["lab"]),
]


class HostsSection(Section):
    """Only the hosts of a campaign, for a target whose own keys depend on them."""

    hosts: _Hosts


@with_keys_of(Target, Checker, Method)
class CampaignSection(ScenarioSection):
    """A Shaketable campaign."""

    schema_: Annotated[Any, WithJsonSchema(SCALAR)] = Field(None, alias="$schema")
    name: Name | None = None
    directory: Text | None = None
    """Where relative paths start and commands run. By default the folder of this file."""
    directories: dict[str, Text] = {}
    """Another folder for some keys, such as `services.web`. A search writes it for the keys of included files."""
    include: Texts = []
    """Files with more keys. This file's keys win, and then those of the later files."""
    system: Text | None = None
    """A Python file with a System, or a name such as `redis` or `openstack`. For a walk, also a model or a suite."""
    settings: dict[str, Any] = {}
    """Values for {{name}} and env.settings. `--set NAME=VALUE` overrides them."""
    matrix: dict[str, Annotated[list[Any], WithJsonSchema({"type": "array", "items": SCALAR, "minItems": 1})]] = {}
    """The values to try for each of some settings. `run` compares a run of every combination."""
    hosts: _Hosts = {}
    """Other machines. `lab` stands for those of the lab that the run is in."""
    networks: dict[Name, Texts] = {}
    """Names for subnets or interfaces, such as management, storage and virtual."""
    deploy: Steps = []
    """Steps that set the system up, before its services start."""
    clean: CleanSection = CleanSection()
    """What puts the system back after each cycle."""
    heartbeats: dict[Name, HeartbeatSection] = {}
    """Probes that succeed while the system itself says that a part is alive."""
    services: Annotated[
        dict[Name, ServiceSection],
        BeforeValidator(_or_the_labs, json_schema_input_type=dict[str, ServiceSection] | Literal["lab"]),
    ] = {}
    """What can be broken. `lab` stands for those of the OpenStack lab that the run is in."""
    auth: CampaignAuthSection | None = None
    """The credentials of HTTP requests."""
    session: SessionSteps = []
    """Steps that open each session. Later calls use what they capture, and the cookies that they are given."""
    operations: dict[Name, OperationSection] = {}
    checks: dict[Name, CallSection] = {}
    """Probes that must succeed before each cycle, and again after its faults are healed."""
    sessions: SmallCount | None = None
    """How many sessions a workload's calls share."""
    independent: Flag | None = None
    """No session can disturb another, so --jobs and --cluster may spread them over workers."""
    scenarios: dict[Name, ScenarioSection] = {}
    """Named variations, run one after another."""
    abort: Annotated[
        list[AbortSection],
        BeforeValidator(_none_is_empty, json_schema_input_type=AbortSection | list[AbortSection]),
    ] = []
    """Conditions that end the run early and heal."""
    seed: Seed | None = None
    meters: dict[Name, MeterSection] = {}


def json_schema() -> dict[str, Any]:
    """The JSON Schema of a campaign, with the keys of every installed plug-in."""
    schema = CampaignSection.model_json_schema()
    for section in (CampaignFaultSection, ServiceSection):
        section.add_keys_to_schema(schema["$defs"])
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **_tidy(schema)}


def _tidy(node: Any) -> Any:
    """Drop what describes Python's side: parsed defaults, generated titles, and None for an absent key."""
    if isinstance(node, list):
        return [_tidy(item) for item in node if item != {"type": "null"}]
    if isinstance(node, dict):
        return {key: _tidy(item) for key, item in node.items() if key not in ("default", "title")}
    return node
