"""Redis, spoken to over a plain socket. The more keys it stores, the more work each request is."""

import socket

import shaketable as st

system = st.System("redis")
STORE = """
local have, wanted = redis.call('dbsize'), tonumber(ARGV[1])
for key = have + 1, wanted do redis.call('setrange', key, 200000, 'x') end
for key = wanted + 1, have do redis.call('del', key) end
"""
HASH = "for _ = 1, redis.call('dbsize') * ARGV[1] do redis.sha1hex('some text') end"
cost = {"rounds": 5}


class Client:
    def __init__(self, connection):
        self.connection, self.replies = connection, connection.makefile("rb")

    def ask(self, *words):
        encoded = [str(word).encode() for word in words]
        self.connection.sendall(b"*%d\r\n" % len(words) + b"".join(b"$%d\r\n%s\r\n" % (len(w), w) for w in encoded))
        reply = self.replies.readline()
        assert reply[:1] in (b"+", b":", b"$"), reply
        return reply[1:].strip()


@system.session
def client(env):
    with socket.create_connection(("127.0.0.1", env.settings["port"])) as connection:
        yield Client(connection)


@system.operation(params={"keys": st.Integer(10, 3000)})
def store(redis, keys):
    redis.ask("eval", STORE, 0, keys)
    redis.ask("memory", "purge")


@system.operation
def work(redis):
    redis.ask("eval", HASH, 0, cost["rounds"])


@system.operation
def triple_the_cost():
    cost["rounds"] *= 3
