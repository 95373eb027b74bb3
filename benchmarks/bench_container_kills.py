"""What a run on containers or pods leaves behind when it is killed at a random moment. It needs root.

It starts a Docker lab and then a Kubernetes lab, and runs itself in each with `--stations`.
"""

import argparse
import json
import os
import random
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from pathlib import Path
from typing import Any

from container_kills.trial import FAULTS, ONLY_FOR_PODS, SHAKETABLE, Trial, carry_out
from container_kills.victims import ContainerVictim, PodVictim, Victim
from verdicts import against, finish

# Faults reach a container from the engine's host or through a helper, and a pod through a helper.
LABS = {"--docker": ["host", "helper"], "--kubernetes": ["pod"]}


def plan(station: str, numbers: range, faults: list[str]) -> list[Trial]:
    """Take the fault types in turn. Every third trial disturbs the victim, and every fourth kills the watchdog."""
    faults = [each for each in faults if station == "pod" or each not in ONLY_FOR_PODS]
    trials = []
    for number in numbers:
        rounds, position = divmod(number, len(faults))
        turn = position + rounds  # It shifts with each round, so that a type meets each combination.
        disturbance = ("restart", "replace")[turn // 3 % 2] if turn % 3 == 1 else None
        trials.append(Trial(number, station, faults[position], disturbance, kills_watchdog=turn % 4 == 1))
    return trials


def kill_runs(trials: list[Trial], folder: Path, seed: int) -> None:
    """Carry out trials of one station in turn, and print a line of JSON for each."""
    station = trials[0].station
    name = f"kills-{station}-{os.getpid()}"
    victim: Victim = PodVictim(name) if station == "pod" else ContainerVictim(name, by_helper=station == "helper")
    try:
        victim.create()
        for trial in trials:
            title = f"{station}-{trial.number}"
            carry_out(trial, victim, folder / title, random.Random(f"{seed} {title}"))
            sys.stdout.write(json.dumps(asdict(trial)) + "\n")
            sys.stdout.flush()
            if trial.left:
                victim.remove()
                victim.create()
    finally:
        victim.remove()


def in_a_lab(arguments: argparse.Namespace) -> None:
    if "SHAKETABLE_LAB" not in os.environ:
        sys.exit("--stations works only in `shaketable lab --docker` or `--kubernetes`.")
    numbers = range(arguments.first, arguments.first + arguments.kills)
    plans = [plan(station, numbers, arguments.faults) for station in arguments.stations]
    with ThreadPoolExecutor() as threads:
        list(threads.map(lambda trials: kill_runs(trials, arguments.out, arguments.seed), plans))


def in_new_labs(arguments: argparse.Namespace) -> list[dict[str, Any]]:
    results = []
    for option, stations in LABS.items():
        again = [sys.executable, __file__, f"--out={arguments.out}", f"--seed={arguments.seed}"]
        again += [f"--first={arguments.first}", f"--kills={arguments.kills}", "--faults", *arguments.faults]
        command = [*SHAKETABLE, "lab", option, "--", *again, "--stations", *stations]
        printed = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout
        results += [json.loads(line) for line in printed.splitlines() if line.startswith("{")]
    return results


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=37, help="how many runs to start for each kind of station")
    parser.add_argument("--first", type=int, default=0, help="the number of the first trial")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--faults", nargs="+", choices=FAULTS, default=list(FAULTS))
    parser.add_argument("--stations", nargs="+", choices=["host", "helper", "pod"], help="use the present lab")
    parser.add_argument("--out", type=Path, help="where to keep each trial's campaign, output, run folder and ledger")
    arguments = parser.parse_args()
    arguments.out = (arguments.out or Path(tempfile.mkdtemp(prefix="container-kills-"))).absolute()
    if arguments.stations:
        in_a_lab(arguments)
        return
    results = in_new_labs(arguments)
    kills = [each for each in results if not each["refusal"]]
    for each in results:
        if each["refusal"] or each["left"]:
            print(f"{arguments.out}/{each['station']}-{each['number']}:", each["refusal"] or each["left"])
    for key in ("was_in_effect", "disturbance", "kills_watchdog"):
        print(f"{key}: {sum(bool(each[key]) for each in kills)} of {len(kills)} kills")
    left = sum(bool(each["left"]) for each in kills)
    against("kills that left anything", f"{left} of {len(kills)}", "none", not left)
    # A kernel without netem refuses `delay`. Any other run that could not be killed is a trial that proved nothing.
    unkilled = [each for each in results if each["refusal"] and "netem" not in each["refusal"]]
    against("runs that ended before their kill", str(len(unkilled)), "none", bool(kills) and not unkilled)
    finish()


if __name__ == "__main__":
    main()
