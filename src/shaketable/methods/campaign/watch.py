"""The command `watch`, which runs a campaign again and again.

Each round is `shaketable run` in a process of its own, so it reads the campaign anew.
"""

import ctypes
import signal
import subprocess
import sys
import threading
import time
from argparse import Namespace
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from cronsim import CronSim, CronSimError
from dateutil.tz import tzlocal

from shaketable.checkers.regression.baseline import baseline_of
from shaketable.core.errors import input_error
from shaketable.core.printable import one_line
from shaketable.core.units import parse_duration
from shaketable.engine.leases.ledger import entries
from shaketable.engine.stopping import Signals
from shaketable.launch import exit_status
from shaketable.launch.execution import choose_seed
from shaketable.launch.heal import heal_runs
from shaketable.launch.options import count, parsed
from shaketable.launch.terminal import say
from shaketable.launch.workers import Spread
from shaketable.methods.campaign.api import campaign_task
from shaketable.methods.campaign.exporter import Exporter
from shaketable.methods.campaign.series import Series

_POLL_S = 60.0
_ON_CHANGE_TIMEOUT_S = 60
_PR_SET_PDEATHSIG = 1


def watch(options: Namespace) -> int:
    every_s, rounds = parsed("--every", parse_duration, options.every), count("--rounds", options.rounds)
    if (every_s and options.cron) or not (every_s or options.cron or options.on_change or rounds):
        raise input_error("It is not clear when to run.", "Give --every or --cron, --on-change, or --rounds.")
    try:
        if options.cron:
            next_cron_time(options.cron, datetime.now(UTC))
    except (CronSimError, StopIteration) as error:
        raise input_error(
            f"'{options.cron}' is not a cron schedule: {error}.", "Write one such as '0 3 * * *'."
        ) from None
    spread = Spread(options.jobs, options.cluster)
    task = campaign_task(options.file, dict(options.settings), cycles=options.cycles, spread=spread)
    choose_seed(task.campaign, options.seed)
    baseline_of(options.baseline)
    series = Series(options.out)
    with Exporter(series, options.listen) as exporter, series.locked() as lock, Signals() as signals:
        controller = _Controller(options, series, exporter, lock, every_s)
        with signals.listeners.subscribed(controller.stop):
            status = controller.run_rounds(rounds)
    if signals.received and status not in (exit_status.NOT_HEALED, exit_status.DEFECT):
        return 128 + signals.received
    return status


def next_cron_time(schedule: str, now: datetime) -> datetime:
    """The schedule's next time after `now`, by the local clock with its summer time."""
    times = (each.astimezone(UTC) for each in CronSim(schedule, now.astimezone(tzlocal())))
    # In an hour that repeats, a fixed time of day is given as its first occurrence, which may be past.
    return next(each for each in times if each > now)


class _Controller:
    """Starts each round when it is due, until the series is complete or a signal arrives."""

    def __init__(
        self, options: Namespace, series: Series, exporter: Exporter, lock: int, every_s: float | None
    ) -> None:
        self._options, self._series, self._exporter, self._lock = options, series, exporter, lock
        self._every_s = every_s or (_POLL_S if options.on_change else 0)
        self._stopping = threading.Event()
        self._run: subprocess.Popen[bytes] | None = None

    def stop(self) -> None:
        """End the current round, and start no other."""
        self._stopping.set()
        if self._run:
            self._run.terminate()

    def run_rounds(self, rounds: int | None) -> int:
        """Run until the series has this many rounds, and return the exit status. A cut-off round is resumed."""
        last = self._series.last()
        if last and any(entry.tag == last.header.tag for entry in entries()):
            heal_runs(last.header.tag)
        self._exporter.update()
        tried_at = last.started_at if last else None
        while not self._stopping.is_set():
            number = 1
            if last:
                number = last.number if last.was_cut_off else last.number + 1
            if rounds and number > rounds:
                break
            if last and last.was_cut_off:
                label, more = last.header.label, ["--resume", str(last.folder)]
            else:
                if not self._wait(tried_at):
                    break
                tried_at, label, more = datetime.now(UTC), self._version(), []
                if self._options.on_change and label in (None, last.header.label if last else None):
                    continue
            status = self._round(number, label, more)
            before, last = last, self._series.last()
            self._exporter.update()
            if status in (exit_status.NOT_HEALED, exit_status.DEFECT) or self._exporter.was_not_cleaned:
                say("The system may not be as it was, so there will be no more rounds.")
                return status
            # A host may be out of reach for a while. With no schedule to wait for, trying again would only spin.
            if last == before and (more or rounds or last is None) and not self._stopping.is_set():
                return status
        return self._exporter.status

    def _wait(self, tried_at: datetime | None) -> bool:
        """Wait until the next round is due. Returns False if a signal came first."""
        due = now = datetime.now().astimezone()
        if self._options.cron:
            due = next_cron_time(self._options.cron, now)
        elif tried_at:
            due = tried_at + timedelta(seconds=self._every_s)
        if due > now and not self._options.on_change:
            say(f"The next round is at {due.astimezone():%Y-%m-%d %H:%M:%S}.")
        while (left_s := due.timestamp() - time.time()) > 0 and not self._stopping.is_set():
            time.sleep(min(left_s, 0.2))
        return not self._stopping.is_set()

    def _version(self) -> str | None:
        """What the --on-change command prints, or None if there is no such command or it fails."""
        if not self._options.on_change:
            return None
        command = ["timeout", "-s", "KILL", str(_ON_CHANGE_TIMEOUT_S), "sh", "-c", self._options.on_change]
        done = subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace", check=False
        )
        if done.returncode or not done.stdout.strip():
            say(f"warning: --on-change gave no version (exit {done.returncode}): {one_line(done.stderr)[:200]}")
            return None
        return one_line(done.stdout)[:2000]

    def _round(self, number: int, label: str | None, more: list[str]) -> int:
        """Run one round, and return its exit status."""
        options = self._options
        words = [sys.executable, "-m", "shaketable", "run", f"--out={self._series.folder_for(number)}", *more]
        words += [f"--set={name}={value}" for name, value in options.settings]
        words += [f"--baseline={each}" for each in options.baseline]
        words += ["--verbose"] if options.verbose else []
        passed = {key: getattr(options, key) for key in ("cycles", "seed", "jobs", "cluster")} | {"label": label}
        words += [f"--{key}={value}" for key, value in passed.items() if value is not None]
        say(f"\n== Round {number}{f': {label}' if label else ''} ==")
        with suppress(OSError):
            # If the controller is killed, its run heals and ends too.
            self._run = subprocess.Popen(
                [*words, "--", str(options.file)],
                pass_fds=[self._lock],
                preexec_fn=lambda: ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGTERM),
            )
        if self._stopping.is_set():
            self.stop()
        return self._run.wait() if self._run else exit_status.DEFECT
