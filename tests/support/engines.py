"""Runs commands in a lab with a container engine, which many tests share."""

import os
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

from shaketable.targets.lab.engine import engine_lab, why_no_engine
from shaketable.targets.lab.lab import children_beside
from support.bench import SHAKETABLE, need
from support.images import RECIPES


class SharedLab:
    """Each command runs in the lab, in the test's working folder."""

    def __init__(self, lab):
        self.lab = lab
        self._loaded = set()

    def start(self, *words, env=None, **options):
        """Start a command, with `env` added to its environment. A signal to the result reaches the command itself."""
        # A bench has a ledger of its own, and finds its processes by this variable.
        ledger = {name: value for name, value in os.environ.items() if name == "XDG_STATE_HOME"}
        environment = self.lab.environment() | ledger | (env or {})
        with children_beside(self.lab.pid):
            return subprocess.Popen([*self.lab.prefix, *map(str, words)], env=environment, text=True, **options)

    def run(self, *words, stdin=None, timeout=150, **options):
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        with self.start(*words, **pipes, **options) as process:
            try:
                printed, errors = process.communicate(stdin, timeout)
            finally:
                process.kill()
        return subprocess.CompletedProcess(words, process.returncode, printed, errors)

    def sh(self, script, *, check=True, **options):
        """Run a script that stops at its first failure, and return what it printed."""
        done = self.run("sh", "-ec" if check else "-c", script, **options)
        assert not (check and done.returncode), f"{script}\n{done.stdout}{done.stderr}"
        return done.stdout

    def shaketable(self, *words, **options):
        return self.run(*SHAKETABLE, *words, **options)

    def need_images(self, *names):
        """Load images of `support.images`, each once."""
        for name in sorted(set(names) - self._loaded):
            with tempfile.TemporaryDirectory(dir=self.lab.folder) as scratch:
                self.lab.load(RECIPES[name](Path(scratch)))
            self._loaded.add(name)


@contextmanager
def shared_lab(kind):
    need(why_no_engine(kind) is None, f"a lab: {why_no_engine(kind)}")
    with engine_lab(kind) as lab:
        yield SharedLab(lab)
