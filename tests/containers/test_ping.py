"""`ping` against real servers, with their drivers and without, and the writes that `stores` makes of it."""

import signal
import socket
import threading

import pytest
from support.bench import free_port, need_program, state_of, wait_until

from shaketable.config.campaign import read_campaign
from shaketable.core.errors import InputWarning
from shaketable.core.kinds.protocol import CallRequest
from shaketable.targets.systems import ping
from shaketable.targets.systems.stores.clients import client_of

SERVERS = {
    "redis": "redis-server --bind 127.0.0.1 --port {port} --requirepass right",
    "nats": "nats-server --addr 127.0.0.1 --port {port} --auth right --jetstream --store_dir .",
    "etcd": "etcd --listen-client-urls http://127.0.0.1:{port} --advertise-client-urls http://127.0.0.1:{port} "
    "--listen-peer-urls http://127.0.0.1:{other}",
}


def answers(timeout_s=10, **keys):
    try:
        ping.PingClient().call(CallRequest(ping.PingSection.model_validate(keys), {}, timeout_s))
    except Exception:
        return False
    return True


@pytest.mark.parametrize("has_driver", [True, False])
@pytest.mark.parametrize("system", SERVERS)
def test_a_server_answers_and_keeps_writes_until_it_is_frozen(bench, monkeypatch, system, has_driver):
    monkeypatch.setattr(ping, "has_driver", lambda _: has_driver)
    port = free_port()
    program, *arguments = SERVERS[system].format(port=port, other=free_port()).split()
    server = bench.spawn([need_program(program), *arguments])
    wait_until(lambda: answers(system=system, port=port, password="right"), 60, 0.1)
    if has_driver and system != "etcd":
        assert not answers(system=system, port=port, password="wrong")
    if has_driver:
        store = client_of(ping.PingSection.model_validate({"system": system, "port": port, "password": "right"}), 10)
        assert store.read() == []
        store.write("one")
        store.write("two")
        assert store.read() == store.read() == ["one", "two"]

    server.send_signal(signal.SIGSTOP)
    wait_until(lambda: state_of(server.pid) == "frozen")
    socket.create_connection(("127.0.0.1", port)).close()  # A `tcp` probe would pass.
    assert not answers(0.3, system=system, port=port, password="right")


@pytest.mark.parametrize(
    ("replies", "is_up"),
    [
        ([b"", b""], False),
        ([b"HTTP/1.1 503 No\r\n"], False),
        ([b"HTTP/1.1 404 No\r\n"], True),
        ([b"", b"ERROR\r\n"], True),
    ],
)
def test_any_reply_counts_but_a_server_error(replies, is_up):
    def serve():
        for reply in replies:
            with listener.accept()[0] as connection:
                connection.recv(100)
                connection.sendall(reply)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=serve, daemon=True).start()
        assert answers(port=listener.getsockname()[1]) == is_up


def test_a_missing_driver_gives_a_warning(bench, monkeypatch):
    monkeypatch.setattr(ping, "has_driver", lambda _: False)
    with pytest.warns(InputWarning, match=r"psycopg is missing.*\[postgresql\]"):
        read_campaign(bench.write("checks: {db: {ping: {system: postgresql, port: 5432}}}"), {})
