"""Reading campaigns: each mistake gets its line, its cause and a remedy."""

import codecs
import json
from copy import deepcopy
from functools import cache

import jsonschema
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as hs
from ruamel.yaml import YAML
from support.bench import ROOT

import shaketable as st
from shaketable.config.campaign import read_campaign
from shaketable.config.schema import json_schema
from shaketable.launch.plan import plan

GOOD = """\
name: café
services:
  web: {start: [touch, started]}
operations:
  home:
    http: {url: "http://127.0.0.1:1/"}
    timeout: 200ms
workload:
  home: {rate: 10/s, arrivals: poisson}
faults:
  - type: freeze
    service: web
    at: [1s]
    lasts: 1.5s
duration: 10s
require: {availability: 99%}
"""
MODELS = set(ROOT.glob("examples/**/models/*.yaml"))
NEEDING_A_PLUGIN = {ROOT / "examples/plugin/campaign.yaml"}
MANIFESTS = {ROOT / f"examples/kubernetes/{name}.yaml" for name in ("job", "members", "rbac")}
CAMPAIGNS = sorted(
    {*ROOT.glob("examples/**/*.yaml"), *ROOT.glob("src/**/*.yaml")} - MODELS - MANIFESTS - NEEDING_A_PLUGIN
)


def read(tmp_path, text, **overrides):
    (tmp_path / "c.yaml").write_bytes(text if isinstance(text, bytes) else text.encode())
    return read_campaign(tmp_path / "c.yaml", overrides)


@pytest.mark.parametrize(
    ("right", "wrong", "line", "words"),
    [
        ("duration:", "duraton:", 15, "Did you mean 'duration'?"),
        ("timeout:", "timeuot:", 7, "Did you mean 'timeout'?"),
        ("lasts:", "duration:", 14, "Did you mean 'lasts'?"),
        ("availability:", "availibility:", 16, "Did you mean 'availability'?"),
        ("service: web", "service: wbe", 12, "Did you mean 'web'?"),
        ("  home: {rate", "  hoem: {rate", 9, "Did you mean 'home'?"),
        ("type: freeze", "type: frezee", 11, "Did you mean 'freeze'?"),
        ("poisson", "poison", 9, "Did you mean 'poisson'?"),
        ("1.5s", "1.5", 14, "Write '1.5s'"),
        ("10s", "10 seconds", 15, "Write '10s'"),
        ("[1s]", "[1]", 13, "Write '1s'"),
        ("10/s", "10", 9, "Write '10/s'"),
        ("99%", "99", 16, "Write '99%'"),
        ("99%", "101%", 16, "100% or less"),
        ("1.5s", "-1s", 14, "not a duration"),
        ("1.5s", "0s", 14, "cannot be zero"),
        ("1.5s", "1,5s", 14, "not a duration"),
        ("[1s]", "[10s]", 13, "not within the duration"),
        ("at: [1s]", "count: 7", 13, "do not fit"),
        ("    lasts: 1.5s\n", "", 11, "'lasts' is missing"),
        ("duration: 10s\n", "", 8, "Add `duration:`"),
        ("duration: 10s", "duration:", 15, "has no value"),
        ("duration: 10s", "duration: 10s\nduration: 9s", 16, "also on line 15"),
        ("rate: 10/s", "rate: 10/s, count: 3", 9, "do not go together"),
        ("rate: 10/s", "rate:10/s", 9, "space after the colon"),
        ("at: [1s]", "at: [1s]\n    restart: supervisor", 14, "takes no 'restart'"),
        ("http://127", "127", 6, "not an HTTP address"),
        (':1/"', ':1/{{pth}}"', 6, "Nothing is called 'pth'"),
        (':1/"', ':1/{{env.SURELY_NOT_SET}}"', 6, "is not set"),
        ("started]", "{{workdir}}]", 3, "needs quotes"),
        ("[touch, started]", "'touch {{workdir}}'", 3, '"$ST_WORKDIR"'),
        (
            'http: {url: "http://127.0.0.1:1/"}',
            'run: [sh, -c, "echo {{t}}"]\n    params: {t: {text: [1, 2]}}',
            6,
            '"$ST_T"',
        ),
        ("timeout: 200ms", "params: {n: {integer: [9, 1]}}", 7, "lower bound first"),
        ("timeout: 200ms", "expect: {matches: '('}", 7, "not a regular expression"),
        ("    timeout", "\ttimeout", 7, "not tabs"),
        ("name: café", "name:\xa0café", 1, "no-break space"),
        ("name: café", "```yaml\nname: café", 1, "Markdown"),
        ("[1s]", "[1s", 13, "Close the bracket"),
        ("café", "!!python/object/apply:os.system [ls]", 1, "not supported"),
        ("name: café", "system: absent.py", 1, "There is no file"),
        ("type: freeze", "type: command\n    inject: [echo]", 11, "both 'inject' and 'undo'"),
        ("type: freeze", "type: command\n    inject: [echo]\n    undo: [./absent]", 13, "The undo needs './absent'"),
        ("name: café", "name: " + "[" * 5000, 1, "nested deeper"),
        ("name: café", "name: a\0b", 1, "not YAML"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_a_mistake(tmp_path, right, wrong, line, words):
    assert right in GOOD
    with pytest.raises(st.InputError) as caught:
        read(tmp_path, GOOD.replace(right, wrong))
    assert f"c.yaml, line {line}: " in str(caught.value)
    assert words in str(caught.value)


def test_a_crash_that_nothing_could_undo_is_refused(tmp_path):
    with pytest.raises(st.InputError, match="Nothing could restart 'web'"):
        read(tmp_path, GOOD.replace("start: [touch, started]", "pidfile: x.pid").replace("freeze", "crash"))


def test_limits_of_size(tmp_path):
    bomb = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}, *a{n}, *a{n}]\n" for n in range(25))
    for text, words in ((bomb, "more than the limit"), (GOOD + "#" * 300_000, "larger than the limit")):
        with pytest.raises(st.InputError, match=words):
            read(tmp_path, text)


@pytest.mark.parametrize(
    "saved",
    [
        codecs.BOM_UTF8 + GOOD.encode(),
        GOOD.encode("utf-16"),
        GOOD.encode("utf-16-be"),
        GOOD.encode("cp1252"),
        GOOD.replace("\n", "\r\n").encode(),
        GOOD.replace("duration: 10s", "Duration: 10S")
        .replace("freeze", "FREEZE")
        .replace("poisson", "Poisson")
        .encode(),
    ],
    ids=["bom", "utf-16", "utf-16 without bom", "cp1252", "crlf", "letter case"],
)
def test_a_file_as_people_save_it_reads_like_a_clean_one(tmp_path, saved):
    found = read(tmp_path, saved)
    assert found.name == "café"
    assert plan(found) == plan(read(tmp_path, GOOD))


def test_arguments_keep_their_spelling(tmp_path):
    campaign = read(tmp_path, GOOD.replace("[touch, started]", r"[x, 0755, 1.10, no, 12:30, '\{{end}}', '{{.Id}}']"))
    assert campaign.services["web"].control.start.arguments({}) == [
        "x",
        "0755",
        "1.10",
        "no",
        "12:30",
        "{{end}}",
        "{{.Id}}",
    ]


def test_settings_reach_numbers_and_can_be_overridden(tmp_path):
    text = "settings: {pace: 10}\n" + GOOD.replace("10/s", '"{{pace}}/s"')
    assert read(tmp_path, text).scenarios[0].loads[0].schedule.per_s == 10
    assert read(tmp_path, text, pace="25").scenarios[0].loads[0].schedule.per_s == 25
    with pytest.raises(st.InputError, match="Did you mean 'pace'?"):
        read(tmp_path, text, pase="25")


def test_anchors_and_merges(tmp_path):
    text = GOOD.replace("  home:\n    http", "  home: &home\n    http").replace(
        "workload:", "  b: {<<: *home, timeout: 3s}\nworkload:"
    )
    home, other = read(tmp_path, text).system.operations.values()
    assert other.call_spec.action == home.call_spec.action
    assert other.call_spec.timeout_s == 3


@pytest.mark.slow
def test_bad_input_exits_2_and_touches_nothing(bench):
    for command in ("check", "run"):
        done = bench.cli(command, bench.write(GOOD.replace("1.5s", "1.5")))
        assert done.returncode == 2
        assert done.stdout == ""
        assert "line 14" in done.stderr
        assert "Traceback" not in done.stderr
    assert bench.cli("check", bench.write(GOOD)).returncode == 0
    assert sorted(path.name for path in bench.folder.iterdir()) == ["campaign.yaml", "tmp"]


def places(node):
    for key in range(len(node)) if isinstance(node, list) else node if isinstance(node, dict) else ():
        yield node, key
        yield from places(node[key])


JUNK = hs.recursive(
    hs.sampled_from([None, True, 0, -1, 1.5, 10**30, "", " ", "x", "1s", "{{x}}", "{{tag}}", "\0", "a.py", ".", "é\n"]),
    lambda inner: (
        hs.lists(inner, max_size=2) | hs.dictionaries(hs.sampled_from(["x", "run", "url"]), inner, max_size=2)
    ),
    max_leaves=3,
)


@cache
def parsed(path):
    return YAML(typ="safe").load(path)


@pytest.mark.slow
@settings(max_examples=400, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(data=hs.data())
def test_junk_anywhere_is_read_or_refused_with_its_file(tmp_path, data):
    document = deepcopy(parsed(data.draw(hs.sampled_from(CAMPAIGNS))))
    found = list(places(document))
    node, key = found[data.draw(hs.integers(0, len(found) - 1))]
    node[key] = data.draw(JUNK)
    try:
        assert read(tmp_path, json.dumps(document)).name
    except st.InputError as error:
        assert "c.yaml" in str(error)


@pytest.fixture(scope="module")
def validator():
    return jsonschema.Draft202012Validator(json_schema())


@pytest.mark.slow
def test_the_schema_is_a_valid_one(validator):
    validator.check_schema(validator.schema)


@pytest.mark.parametrize("path", CAMPAIGNS, ids=lambda path: f"{path.parent.name}/{path.name}")
def test_the_schema_accepts_every_shipped_campaign(validator, path):
    assert list(validator.iter_errors(YAML(typ="safe").load(path))) == []


@pytest.mark.parametrize(("right", "wrong"), [("lasts", "lats"), ("1.5s", "1.5"), ("poisson", "poison"), ("99%", "99")])
def test_the_schema_rejects_mistakes(validator, right, wrong):
    validator.validate(YAML(typ="safe").load(GOOD))
    with pytest.raises(jsonschema.ValidationError):
        validator.validate(YAML(typ="safe").load(GOOD.replace(right, wrong)))
