"""What the starters of real services share: a process in a folder of its own, and a plain client."""

import json
import os
import shutil
import signal
import subprocess
import tempfile
import urllib.request
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.error import HTTPError

from support.bench import free_port, wait_until

DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


class RealService:
    """A subclass starts its program in `start`, and sets `tokens` to each user's Authorization header."""

    base_path = spec_path = ""

    def __init__(self, program, folder):
        self.program, self.folder, self.log = program, folder, folder / "server.log"
        self.port, self.process, self.tokens = free_port(), None, {}
        self.origin = f"http://127.0.0.1:{self.port}"
        self.url, self.spec_url = self.origin + self.base_path, self.origin + self.spec_path
        self.launch_options = {"cwd": folder, "env": {"HOME": str(folder), "PATH": os.environ["PATH"]}}

    @classmethod
    @contextmanager
    def serving(cls, program):
        # The server may run as another user, who cannot enter a test's own temporary folder.
        service = cls(program, Path(tempfile.mkdtemp(prefix="shaketable-service-", dir="/tmp")))
        try:
            service.start()
            service.add_first_data()
            yield service
        finally:
            service.stop()
            shutil.rmtree(service.folder)

    def headers(self, user="alice"):
        return {"Authorization": self.tokens[user]} if self.tokens else {}

    def call(self, method, path, body=None, user="alice"):
        data = None if body is None else json.dumps(body).encode()
        headers = {"Content-Type": "application/json", **self.headers(user)}
        with DIRECT.open(urllib.request.Request(self.url + path, data, headers, method=method), timeout=60) as reply:
            return json.loads(reply.read() or "null")

    def read(self, path, method="GET", body=None):
        """The reply, or the status of a refusal."""
        try:
            return self.call(method, path, body)
        except HTTPError as refusal:
            refusal.close()
            return refusal.code

    def command(self, *arguments):
        done = subprocess.run([self.program, *arguments], capture_output=True, text=True, **self.launch_options)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def launch(self, *arguments):
        with self.log.open("ab") as log:
            streams = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
            self.process = subprocess.Popen(
                [self.program, *arguments], start_new_session=True, **streams, **self.launch_options
            )
        wait_until(self.answers, within_s=120, every_s=0.1)

    def answers(self):
        assert self.process.poll() is None, self.log.read_text()
        with suppress(OSError), DIRECT.open(self.spec_url, timeout=60) as reply:
            self.spec = json.load(reply)
            return True
        return False

    def stop(self):
        if self.process:
            with suppress(ProcessLookupError):
                os.killpg(self.process.pid, signal.SIGKILL)
            self.process.wait()
