"""The manual's examples work, its links lead somewhere, and its references leave nothing out."""

import argparse
import inspect
import re
import shlex
from importlib import import_module
from pathlib import Path
from typing import NamedTuple

import pytest
from ruamel.yaml import YAML
from support.bench import ROOT, need_program
from support.systems import pretend_lab

import shaketable as st
from shaketable.cli.arguments import parse, parser
from shaketable.config.campaign import campaign_of, read_campaign, read_document
from shaketable.config.combinations import checked_combinations
from shaketable.config.fault_types import fault_type_names
from shaketable.config.fields import Section
from shaketable.config.kind_sections import keys_of, options_class
from shaketable.config.matrix import has_matrix
from shaketable.config.validation import validate
from shaketable.config.yaml_document import read_yaml
from shaketable.core.kinds.fault_type import FaultType
from shaketable.core.kinds.runtime import Runtime
from shaketable.core.registry import all_kinds
from shaketable.runtimes.proxy import ProxySection
from shaketable.targets import READY_SYSTEMS
from shaketable.targets.systems.target import ready_system

DOCS = ROOT / "docs"
PAGES = [ROOT / "README.md", *sorted(DOCS.glob("*.md")), *sorted(DOCS.glob("systems/*.md"))]
ABOUT_FAULTS = [page for page in PAGES if page.stem in ("faults", "hosts", "containers", "kubernetes")]
TUTORIAL = DOCS / "tutorial.md"
FENCE = re.compile(r"^```(\w*)\n(.*?)^```$", re.DOTALL | re.MULTILINE)
COMMANDS = next(each for each in parser()._actions if isinstance(each, argparse._SubParsersAction)).choices
OPTIONS = {name: set(command._option_string_actions) - {"-h", "--help", "-v"} for name, command in COMMANDS.items()}


class Block(NamedTuple):
    page: Path
    line: int
    language: str
    text: str

    def __str__(self):
        return f"{self.page.name}:{self.line}"


def blocks(*pages, language=None):
    return [
        Block(page, found.string.count("\n", 0, found.start()) + 1, found[1], found[2])
        for page in pages
        for found in FENCE.finditer(page.read_text())
        if language in (None, found[1])
    ]


def prose(page):
    return FENCE.sub("", page.read_text())


def words_in_code(*pages):
    spans = [span for page in pages for span in re.findall(r"`([^`]+)`", prose(page))]
    return set(re.findall(r"[\w$-]+", " ".join([*spans, *(block.text for block in blocks(*pages))])))


def commands_in(text):
    """The words after each `shaketable` that starts a command, even under sudo or after `--`."""
    for line in text.replace("\\\n", " ").splitlines():
        if not re.search(r"\bshaketable ", line):
            continue
        lexer = shlex.shlex(re.sub(r"^Exec\w+=", "", line), posix=True, punctuation_chars=True)
        lexer.whitespace_split = True
        words = list(lexer)
        for at in (at for at, word in enumerate(words) if word.rpartition("/")[2] == "shaketable"):
            ends = [end for end in range(at, len(words)) if words[end] in ("&&", "||", "|", ";", ">", "&")]
            yield words[at + 1 : min(ends, default=None)]


@pytest.mark.timed
def test_the_tutorial_works_as_written(bench):
    """A block that starts with a file's name writes it, a command is run, and a text is part of what that printed."""
    need_program("memcached")
    ran, printed = [], ""
    for block in blocks(TUTORIAL):
        first, _, rest = block.text.partition("\n")
        file = bench.folder / first.removeprefix("# ").removesuffix(", continued")
        if block.language == "sh":
            for line in block.text.splitlines():
                (words,) = commands_in(line)
                done, status = bench.cli(*words), re.search(r"# exits with (\d+)", line)
                assert done.returncode == (int(status[1]) if status else 0), f"{line}\n{done.stdout}{done.stderr}"
                ran, printed = [*ran, words[0]], done.stdout
        elif block.language == "text":
            for line in block.text.splitlines():
                pattern = re.sub(r"\d+\\ ms", lambda _: r"[\d.]+ m?s", re.escape(" ".join(line.split())))
                assert re.search(pattern, " ".join(printed.split())), printed
        elif block.language == "diff":
            old, new = (line[1:] for line in rest.splitlines())
            assert old in file.read_text()
            file.write_text(file.read_text().replace(old, new))
        else:
            file.write_text((file.read_text() if first.endswith(", continued") else "") + block.text)
    assert ran == ["check", "run", "walk", "replay", "robustness", "stress"]
    assert bench.strays() == []


# What a fragment takes for granted. It adds only the names that the fragment lacks.
AROUND = {
    "hosts": {"db1": "db1.example.org"},
    "services": {name: {"start": ["true"]} for name in ("web", "db", "redis", "scheduler")},
    "operations": {name: {"run": ["true"]} for name in ("home", "push", "restart")}
    | {"reserve": {"run": ["true"], "params": {"image": {"choice": ["a"]}}}},
}
FILES = {
    "access.log": '127.0.0.1 - - [01/Jan/2030:00:00:00 +0000] "GET / HTTP/1.1" 200 1\n',
    "site.yml": "[]",
    "cluster.yaml": "services: {queue: {unit: rabbitmq-server}}",
    "api.yaml": "{openapi: 3.0.3, paths: {/note: {get: {operationId: getNote, responses: {200: {description: ok}}}}}}",
    "phases.py": """
        import shaketable as st
        system = st.System("phases")
        for name in ("authentication", "submission", "operational"):
            system.phase(name)(lambda session, succeed: None)
        """,
}
# These need a cloud, a lab or their own spec to be read, or name a fault that another fragment defines.
ONLY_THE_SCHEMA = re.compile(r"system: (openstack|libcloud)|provision:|create: startExport|robustness: \{faults: \[")


def python_files():
    """The Python blocks that a campaign names."""
    walks, python = (blocks(DOCS / name, language="python") for name in ("walks.md", "python.md"))
    return {
        "folders.py": walks[0].text,
        "not_executable.py": next(block.text for block in python if "def fault(" in block.text),
    }


def completed(data):
    if "system" in data:
        return data
    whole = {key: {**named, **data.get(key, {})} for key, named in AROUND.items()}
    rest = {"workload": {"home": {"rate": "1/s"}}, "duration": "10m"}
    return {**({"system": "phases.py"} if "robustness" in data else {}), **rest, **data, **whole}


def campaigns_in(path):
    """The file's campaign, or one for each combination of its matrix."""
    document = read_document(path)
    if not has_matrix(document):
        return [read_campaign(path, {})]
    return [campaign_of(document, each.settings, is_preview=True) for each in checked_combinations(document, {})]


YAML_BLOCKS = [each for each in blocks(*PAGES, language="yaml") if each.page != TUTORIAL]


@pytest.mark.parametrize("block", [each for each in YAML_BLOCKS if ".gitlab-ci.yml" not in each.text], ids=str)
def test_a_campaign_or_a_fragment_of_one_is_read(bench, block, monkeypatch):
    monkeypatch.setenv("API_TOKEN", "example-token")
    bench.files({**FILES, **python_files()})
    path, yaml = bench.folder / "campaign.yaml", YAML(typ="safe")
    data = yaml.load(block.text)
    in_a_lab = [key for key in ("hosts", "services") if data.get(key) == "lab"]
    if data.get("system") in READY_SYSTEMS:
        for variable in re.findall(r"\{\{env\.(\w+)", block.text):
            monkeypatch.setenv(variable, "example-secret")
        if in_a_lab:
            pretend_lab(bench.folder, monkeypatch, data["system"], **data.get("settings", {}))
        yaml.dump(data, path)
        assert all(campaign.scenarios for campaign in campaigns_in(path))
    elif (
        in_a_lab
        or ONLY_THE_SCHEMA.search(block.text)
        or block.page.name in ("compose.md", "kubernetes.md", "openstack.md", "clouds.md")
    ):
        data = {key: value for key, value in data.items() if key not in in_a_lab}
        yaml.dump(data, path)
        top = validate(read_yaml(path), data.get("settings", {}))
        assert {type(top).model_fields[name].alias or name for name in top.model_fields_set} == data.keys()
    else:
        yaml.dump(completed(data), path)
        assert all(each.system.operations.keys() >= data.get("workload", {}).keys() for each in campaigns_in(path))


@pytest.mark.parametrize(
    "page", [page for page in PAGES if page != TUTORIAL and blocks(page, language="python")], ids=lambda page: page.name
)
def test_the_python_of_a_page_runs(bench, page):
    """Its blocks share their names. `system` and `boot` stand in until it defines its own."""
    bench.files({**python_files(), "ts/fdisk/tc": "iclist=ic1\nic1=tp3\ntp3() { :; }\n. $TET_ROOT/lib/xpg3sh/tcm.sh\n"})
    names = {"__name__": __name__, "__file__": str(bench.folder / "page.py"), "st": st}
    exec("system = st.System('page', state=dict); boot = system.operation(name='boot')(lambda: None)", names)
    for block in blocks(page, language="python"):
        exec(compile("\n" * block.line + block.text, page, "exec"), names)
        assert names.get("summary", {"verdict": "pass"})["verdict"] == "pass"
        # A function's body has not run, so its calls are held against the signatures.
        for name, arguments in re.findall(r"\bst\.(run|walk|robustness|stress|replay)\((.*)\)", block.text):
            assert set(re.findall(r"(\w+)=", arguments)) <= inspect.signature(getattr(st, name)).parameters.keys()
    assert set(re.findall(r"\bst\.(\w+)", page.read_text())) <= set(st.__all__)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_commands_and_the_links_of_a_page_hold(page):
    scripts = [block.text for block in blocks(page) if block.language in ("sh", "ini", "yaml")]
    for words in (words for text in scripts for words in commands_in(text)):
        parse(words)
        assert all((ROOT / word).exists() for word in words if word.startswith("examples/")), words
    for name, options in re.findall(r"`shaketable ([a-z]+)([^`]*)`", prose(page)):
        assert set(re.findall(r"--[a-z-]+", options.partition(" -- ")[0])) <= OPTIONS[name]
    assert [link for link in re.findall(r"\]\((?!\w+:)([^)]+)\)", prose(page)) if not resolves(link, page)] == []


def resolves(link, page):
    name, _, anchor = link.partition("#")
    target = page.parent / name if name else page
    if not (anchor and target.exists()):
        return target.exists()
    titles = re.findall(r"^#+ (.*)", prose(target), re.MULTILINE)
    return anchor in {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


def test_the_readme_lists_every_page():
    assert set(re.findall(r"\(docs/([\w-]+\.md)", prose(PAGES[0]))) >= {page.name for page in DOCS.glob("*.md")}


@pytest.mark.parametrize("page", sorted(DOCS.glob("systems/*.md")), ids=lambda page: page.name)
def test_the_page_of_a_ready_system_is_listed_and_has_each_setting(page):
    assert f"(systems/{page.name})" in prose(DOCS / "systems.md")
    assert ready_system(page.stem).options.model_fields.keys() - words_in_code(page) == set()


def test_the_command_reference_has_each_command_with_its_options():
    own, _, common = prose(DOCS / "commands.md").partition("## Common options")
    rows = {name: set(re.findall(r"--[a-z-]+", row)) for name, row in re.findall(r"^\| `(\w+)(.*)", own, re.MULTILINE)}
    shared = set(re.findall(r"--[a-z-]+", common))
    assert rows == {name: options - shared for name, options in OPTIONS.items()}


# The page that explains a section's keys, where that is not the campaign reference.
PAGE_OF = {
    "hosts.md": "HostSection PowerSection ServiceSection FaultSection CampaignFaultSection",
    "disks.md": "DiskSection",
    "compose.md": "StoreSection",
    "durability.md": "DurabilitySection",
    "consistency.md": "checkers.consistency.schema",
    "http.md": "HttpSection",
    "login.md": "config.schema_auth config.schema_login",
    "request-logs.md": "LoadSection",
    "faults.md": "FaultSection CampaignFaultSection DenialKeys DenySection",
    "walks.md": "WalkSection",
    "continuous.md": "StepSection CleanSection",
    "robustness.md": "ConstraintsSection RobustnessSection",
    "clouds.md": "ServerSection ProvisionSection",
    "openapi-campaigns.md": "openapi.schema",
    "search.md": "methods.search.schema",
    "stress.md": "control.schema MeterSection",
    "availability.md": "checkers.forecast.schema",
}
SCHEMA_FILES = [*(ROOT / "src").rglob("schema*.py"), ROOT / "src/shaketable/protocols/http/options.py"]
SCHEMAS = sorted(".".join(file.relative_to(ROOT / "src").with_suffix("").parts) for file in SCHEMA_FILES)
SECTIONS = [
    each
    for module in SCHEMAS
    for each in vars(import_module(module)).values()
    if isinstance(each, type) and issubclass(each, Section) and each.__module__ == module
]


def test_every_key_of_a_campaign_is_documented():
    missing = []
    for section in SECTIONS:
        owners = {section.__name__, section.__module__.removeprefix("shaketable.")}
        pages = ["campaigns.md", *(page for page, names in PAGE_OF.items() if owners & set(names.split()))]
        known = words_in_code(*(page for page in PAGES if page.name in pages))
        keys = [field.alias or name for name, field in section.model_fields.items()]
        missing += [f"{section.__name__}.{key}" for key in keys if key not in known]
    assert len(SECTIONS) > 30
    assert missing == []


def test_every_fault_type_is_documented():
    assert set(fault_type_names()) <= words_in_code(*ABOUT_FAULTS)


def test_every_key_of_a_fault_type_or_a_runtime_is_documented():
    sections = [options_class(kind) for contract in (FaultType, Runtime) for kind in all_kinds(contract).values()]
    keys = {key for section in (*sections, ProxySection) for key in keys_of(section)}
    pages = ("campaigns.md", "faults.md", "hosts.md", "containers.md", "kubernetes.md")
    assert keys - words_in_code(*(DOCS / page for page in pages)) == set()


def test_every_public_name_and_keyword_is_in_the_python_reference():
    methods = {name: each for name, each in vars(st.System).items() if callable(each) and name[0] != "_"}
    functions = [st.System, st.Env, st.Fault, st.run, st.walk, st.robustness, st.stress, st.replay, *methods.values()]
    parameters = [each for function in functions for each in inspect.signature(function).parameters.values()]
    keywords = {each.name for each in parameters if each.kind is each.KEYWORD_ONLY}
    assert {*st.__all__, *methods} - words_in_code(DOCS / "python.md") == set()
    assert keywords - words_in_code(DOCS / "python.md", DOCS / "scripts.md") == set()
