"""The practice cloud, described as a user would describe their own system."""

import json
import time
import uuid
from collections import Counter
from collections.abc import Iterator
from contextlib import closing, suppress
from http.client import HTTPConnection
from typing import Any
from urllib.parse import quote, urlsplit

from shaketable.system.errors import Refused
from shaketable.system.parameters import Choice, Integer, Resource, Text
from shaketable.system.system import Env, System
from shaketable.targets.practice.rules import LEAST_RAM_MB, MOST_RAM_MB, PASSWORD, QUOTA

_BUSY = ("PLACING", "BUILD", "DELETING")
_SETTLE_S = 3.0

system = System("practice cloud")


class User:
    def __init__(self, url: str) -> None:
        self._address = urlsplit(url).netloc
        self.name = f"user-{uuid.uuid4().hex[:8]}"
        self.token = ""
        self.server_id = "none"
        self.booted: list[str] = []

    def call(self, method: str, path: str, **body: Any) -> Any:
        with closing(HTTPConnection(self._address, timeout=10)) as connection:
            connection.request(method, path, json.dumps(body).encode() if body else None, {"X-Token": self.token})
            response = connection.getresponse()
            reply = json.load(response)
        if response.status >= 400:
            raise (Refused if response.status < 500 else RuntimeError)(f"HTTP {response.status}: {reply['error']}")
        return reply

    def act(self, server_id: str, action: str, **body: Any) -> str:
        return str(self.call("POST", f"/servers/{quote(str(server_id), safe='')}/{action}", **body)["id"])

    def status(self, server_id: str) -> str:
        return next((str(each["status"]) for each in self.call("GET", "/servers") if each["id"] == server_id), "GONE")

    def end_phase(self, action: str, succeed: bool, wanted: str, **body: Any) -> None:
        """A phase that is meant to end badly may be refused, or may leave the server in a bad state."""
        try:
            self.act(self.server_id, action, **body)
        except Refused:
            if succeed:
                raise
            return
        give_up = time.monotonic() + _SETTLE_S
        while (status := self.status(self.server_id)) in _BUSY and time.monotonic() < give_up:
            time.sleep(0.02)
        assert (status == wanted) == succeed, f"the server is {status}"


@system.session
def user(env: Env) -> Iterator[User]:
    session = User(env.settings["url"])
    yield session
    with suppress(Refused, OSError):
        for server in session.call("GET", "/servers"):
            with suppress(Refused):
                session.act(server["id"], "delete")


@system.phase("authentication")
def authenticate(user: User, *, succeed: bool) -> None:
    with suppress(*([] if succeed else [Refused])):
        user.token = log_in(user, PASSWORD if succeed else "wrong")


@system.phase("submission")
def submit_one(user: User, *, succeed: bool) -> None:
    with suppress(*([] if succeed else [Refused])):
        user.server_id = user.call("POST", "/servers", name="phased", ram_mb=512 if succeed else 0)["id"]


@system.phase("placement")
def place_it(user: User, *, succeed: bool) -> None:
    user.end_phase("place", succeed, "PLACED", zone="main" if succeed else "empty")


@system.phase("provisioning")
def provision_it(user: User, *, succeed: bool) -> None:
    user.end_phase("provision", succeed, "ACTIVE", image="linux" if succeed else "corrupt")


@system.phase("operational")
def use_it(user: User, *, succeed: bool) -> None:
    user.end_phase("resize", succeed, "ACTIVE", ram_mb=1024 if succeed else 0)


@system.phase("deprovisioning")
def delete_it(user: User, *, succeed: bool) -> None:
    user.end_phase("delete" if succeed else "place", succeed, "GONE")


_SERVER = Resource(lambda user: user.server_id)
_RAM_MB = Integer(LEAST_RAM_MB, MOST_RAM_MB)


@system.operation(params={"password": Choice(PASSWORD)}, phase="authentication", role="user", load="low")
def log_in(user: User, password: str) -> str:
    return str(user.call("POST", "/tokens", user=user.name, password=password)["token"])


@system.operation(phase="submission", role="user", load="low")
def list_servers(user: User) -> Any:
    return user.call("GET", "/servers")


@system.operation(
    params={"name": Text(1, 64), "ram_mb": Integer(LEAST_RAM_MB, 1024)},
    timeout="2s",
    phase="submission",
    role="user",
    load="high",
)
def boot(user: User, name: str, ram_mb: int) -> str:
    if user.booted:  # One at a time, so that a long workload stays within its quota.
        user.act(user.booted.pop(), "delete")
    user.booted.append(user.call("POST", "/servers", name=name, ram_mb=ram_mb, image="linux")["id"])
    return user.booted[-1]


@boot.until(within="3s", every="50ms")
def is_active(user: User, server_id: str) -> bool:
    status = user.status(server_id)
    assert status == "ACTIVE", f"the server is {status}"
    return True


@system.operation(params={"server_id": _SERVER}, phase="placement")
def place(user: User, server_id: str) -> str:
    return user.act(server_id, "place")


@system.operation(params={"server_id": _SERVER}, phase="provisioning")
def provision(user: User, server_id: str) -> str:
    return user.act(server_id, "provision")


@system.operation(params={"server_id": _SERVER, "ram_mb": _RAM_MB}, phase="operational", role="user", load="low")
def resize(user: User, server_id: str, ram_mb: int) -> str:
    return user.act(server_id, "resize", ram_mb=ram_mb)


@system.operation(params={"server_id": _SERVER}, phase="deprovisioning")
def delete(user: User, server_id: str) -> str:
    return user.act(server_id, "delete")


@system.operation(role="admin", load="low")
def inventory(user: User) -> Any:
    return user.call("GET", "/inventory")


@system.check
def no_server_is_stuck(user: User) -> None:
    give_up = time.monotonic() + _SETTLE_S
    while busy := [each["status"] for each in inventory(user)["servers"] if each["status"] in _BUSY]:
        assert time.monotonic() < give_up, f"stuck for good: {len(busy)} in {busy[0]}"
        time.sleep(0.05)


@system.check
def books_balance(user: User) -> None:
    found = inventory(user)
    for host in found["hosts"]:
        placed_mb = sum(each["ram_mb"] for each in found["servers"] if each["host"] == host["name"])
        assert host["used_mb"] == placed_mb, f"{host['name']} counts {host['used_mb']} MB, and holds {placed_mb}"
    owners = Counter(each["user"] for each in found["servers"] if each["status"] != "DELETING")
    assert max(owners.values(), default=0) <= QUOTA, "a user is over quota"
