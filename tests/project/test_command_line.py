"""The commands agree with each other, and with the functions."""

import argparse
import inspect

import pytest

import shaketable as st
from shaketable.cli.arguments import parse, parser
from shaketable.cli.main import dispatch

COMMANDS = next(each for each in parser()._actions if isinstance(each, argparse._SubParsersAction)).choices
IDLE = "operations: {home: {run: [echo, '{{n}}'], params: {n: {integer: [1, 9]}}}}\nworkload: {home: {rate: 10/s}}\n"
IDLE += "duration: 200ms\n"
# A function takes a mapping where an option is repeated.
KEYWORDS = {"input": "inputs", "target": "targets", "limit": "limits", "files": "file", "run": "source"}
ONLY_AN_OPTION = {"walk": {"interactive"}, "replay": {"seed"}}
ONLY_A_KEYWORD = {"stress": {"command"}, "replay": {"steps", "timeout", "scenario", "bind"}}


@pytest.mark.parametrize("name", ["run", "walk", "robustness", "stress", "replay", "search", "verify"])
def test_a_function_takes_the_options_of_its_command(name):
    options = {KEYWORDS.get(each.dest, each.dest) for each in COMMANDS[name]._actions} - {"help", "json", "verbose"}
    keywords = set(inspect.signature(getattr(st, name)).parameters)
    assert options - keywords <= ONLY_AN_OPTION.get(name, set())
    assert keywords - options <= ONLY_A_KEYWORD.get(name, set())


def test_an_option_has_help_and_one_form_in_every_command():
    forms = {}
    for name, command in COMMANDS.items():
        assert command.format_help().startswith(f"usage: shaketable {name}")
        for action in command._actions:
            assert action.help, (name, action.dest)
            for flag in action.option_strings:
                forms.setdefault(flag, set()).add((action.dest, action.type, action.metavar))
    # `graph --out` is a file, `availability` has its own --label and --from, and only `run` takes several scenarios.
    assert {flag for flag, own in forms.items() if len(own) > 1} == {"--out", "--label", "--from", "--scenario"}


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("wlak", "There is no command 'wlak'. Did you mean 'walk'?"),
        ("run", "`shaketable run` needs FILE. See `shaketable run --help`."),
        ("run x --duration 5s", "`shaketable run` does not take '--duration'. See `shaketable run --help`."),
        ("walk x --step=4", "`shaketable walk` does not take '--step'. Did you mean --steps?"),
        ("walk x --steps many", "--steps: 'many' is not a whole number. Give one such as 10."),
        ("plan x --mode inpt", "There is no mode 'inpt'. Did you mean 'input'?"),
        ("check x --set fast", "--set: 'fast' is not NAME=VALUE. See `shaketable check --help`."),
    ],
)
def test_a_slip_gets_its_cause_and_a_remedy(line, message):
    with pytest.raises(st.InputError) as raised:
        parse(line.split())
    assert str(raised.value) == message


@pytest.mark.parametrize(
    ("line", "start"),
    [
        ("run practice", "`practice` is the name of a system"),
        ("stress campaign.yaml --input home.rate=1..9 --target p99=1s", "--input: The rate 1 has no unit."),
        ("watch campaign.yaml --out series --rounds 1 --jobs 0", "--jobs: 0 is not a whole number from 1 to 256."),
    ],
)
def test_bad_input_is_named_as_it_was_typed(bench, line, start):
    bench.write(IDLE)
    with pytest.raises(st.InputError) as raised:
        dispatch(line.split())
    assert str(raised.value).startswith(start)


def test_no_command_shows_the_help(bench):
    done = bench.cli()
    assert done.returncode == 2
    assert done.stdout == ""
    assert "shaketable demo" in done.stderr


def test_the_help_lists_each_command_once_under_a_task_and_fits_a_screen():
    top = parser()
    lines = top.format_help().splitlines()
    assert sorted(line.split()[0] for line in lines if line.startswith("  ")) == sorted(top.purposes)
    assert "From plug-ins:" not in lines
    assert len(lines) <= 30
    assert max(map(len, lines)) <= 80


def test_watch_gives_its_options_to_the_round(bench, monkeypatch):
    rounds = []

    def start(words, **_):
        rounds.append(parse(words[3:]))
        raise OSError

    monkeypatch.setattr("shaketable.methods.campaign.watch.subprocess.Popen", start)
    bench.write(f"{IDLE}independent: true")
    dispatch(["watch", "campaign.yaml", "--out", "series", "--rounds", "1", "--seed", "0", "--jobs", "2"])
    assert [(each.command, each.seed, each.jobs, each.cluster) for each in rounds] == [("run", 0, 2, None)]
