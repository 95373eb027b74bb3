"""Kills one run at a random moment, and looks for what it left behind. It runs inside a lab."""

import json
import os
import random
import signal
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from container_kills.victims import PodVictim, Victim, command_of, processes_with

SHAKETABLE = [sys.executable, "-m", "shaketable"]
LASTS_S = 2.0
_PATIENCE_S = 75.0
FAULTS: dict[str, dict[str, Any]] = {
    "freeze": {},
    "isolate": {},
    "crash": {},
    "cpu": {"cores": 1},
    "partition": {},
    "stop": {"grace": "1s"},
    "cap": {"open_files": 64},
    "bandwidth": {"rate": "1Mbit/s"},
    "memory": {"size": "16MiB"},
    "loss": {"share": "50%"},
    "disconnect": {"port": 80},
    "slow_disk": {"by": "100ms"},
    "disk_error": {},
    "delay": {"by": "100ms"},
    "delete": {},
    "evict": {},
}
ONLY_FOR_PODS = ("delete", "evict")


@dataclass
class Trial:
    """What to do to one run, and what came of it."""

    number: int
    station: str
    fault: str
    disturbance: str | None  # "restart" or "replace", which is done to the victim just before or after the kill.
    kills_watchdog: bool
    refusal: str = ""  # Why the run ended before it could be killed.
    was_in_effect: bool = False  # The victim showed the fault just before the kill.
    left: list[str] = field(default_factory=list)
    clean_after_s: float | None = None


def _last_of(look: Callable[[], list[str]]) -> list[str]:
    """Look until nothing is found or the time is up, and return what was found last."""
    give_up = time.monotonic() + _PATIENCE_S
    while (found := look()) and time.monotonic() < give_up:
        time.sleep(0.5)
    return found


def _campaign(trial: Trial, victim: Victim, address: str) -> dict[str, Any]:
    fault = {"type": trial.fault, "service": "web", "at": ["0.5s"], "lasts": f"{LASTS_S}s", **FAULTS[trial.fault]}
    services = victim.services()
    if trial.fault == "partition":
        fault["from"] = [victim.hosts()[1]]
    else:
        del services["peer"]
    return {
        "services": services,
        "operations": {"home": {"http": f"http://{address}/", "timeout": "500ms"}},
        "workload": {"home": {"rate": "5/s"}},
        "faults": [fault],
        "duration": "120s",
    }


def _traces_of_the_run(victim: Victim, state: Path, tag: str) -> list[str]:
    pids = {*processes_with(tag, "cmdline", "environ"), *processes_with(f"XDG_STATE_HOME={state}\0", "environ")}
    return [
        *(f"the helper {name}" for name in victim.helpers(tag)),
        *(f"the lease {path.name}" for path in state.glob("shaketable/ledger/*/lease-*")),
        *(f"the folder {path}" for path in Path("/var/tmp").glob(f"shaketable-{tag}*")),
        *(f"the process {command_of(pid)}" for pid in sorted(pids)),
    ]


def _wait_for_event(run: subprocess.Popen[bytes], history: Path, event: str) -> bool:
    while run.poll() is None:
        with suppress(OSError):
            if f'"event":"{event}"' in history.read_text():
                return True
        time.sleep(0.02)
    return False


def carry_out(trial: Trial, victim: Victim, folder: Path, chance: random.Random) -> None:
    """Fill in the trial's results."""
    if isinstance(victim, PodVictim) and victim.has_restarted():
        victim.replace()
    assert not _last_of(lambda: [] if victim.locate() else ["the victim is not running"])
    place, state, history = victim.locate(), folder / "state", folder / "run" / "history.jsonl"
    assert place
    victim.remember_sound_state()
    folder.mkdir(parents=True)
    (folder / "campaign.yaml").write_text(json.dumps(_campaign(trial, victim, place[1])))
    options: dict[str, Any] = {"cwd": folder, "env": {**os.environ, "XDG_STATE_HOME": str(state)}}
    with (folder / "output").open("w") as output:
        run = subprocess.Popen(
            [*SHAKETABLE, "run", "campaign.yaml", "--out", "run"], stdout=output, stderr=output, **options
        )
    # One kill in five comes while the run is still preparing. The others are spread from the injection to the undo.
    is_early = chance.random() < 0.2
    if not _wait_for_event(run, history, "run-started" if is_early else "fault-started"):
        trial.refusal = (folder / "output").read_text().strip() or "it ended"
        return
    tag = json.loads(history.read_text().partition("\n")[0])["tag"]
    time.sleep(chance.uniform(0, LASTS_S + 1))
    trial.was_in_effect = bool(victim.harm(place))
    _kill(trial, run, victim, state, disturb_first=chance.random() < 0.5)
    killed_at = time.monotonic()
    if trial.kills_watchdog:
        # Only the timers are left. They must heal the victim, but the rest is for `heal`.
        time.sleep(LASTS_S + 3)
        trial.left = [f"before heal, {each}" for each in _last_of(lambda: victim.harm(victim.locate()))]
        healed = subprocess.run([*SHAKETABLE, "heal"], capture_output=True, text=True, **options)
        if healed.returncode:
            trial.left.append(f"heal exited with {healed.returncode}: {healed.stdout}{healed.stderr}")
    trial.left += _last_of(lambda: _traces_of_the_run(victim, state, tag) or victim.harm(victim.locate()))
    trial.clean_after_s = round(time.monotonic() - killed_at, 1)


def _kill(trial: Trial, run: subprocess.Popen[bytes], victim: Victim, state: Path, *, disturb_first: bool) -> None:
    if trial.disturbance and disturb_first:
        getattr(victim, trial.disturbance)()
    if trial.kills_watchdog:
        ours = processes_with(f"XDG_STATE_HOME={state}\0", "environ")
        for pid in set(ours) & set(processes_with("leases.watchdog", "cmdline")):
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
    run.kill()
    if run.wait() != -signal.SIGKILL:
        trial.refusal = "it ended before the kill"
    if trial.disturbance and not disturb_first:
        getattr(victim, trial.disturbance)()
