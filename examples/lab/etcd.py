"""A client that sends each call to one member of etcd, and goes on to the next member after a failure."""

import json
from base64 import b64decode, b64encode
from urllib.request import ProxyHandler, build_opener

import shaketable as st

system = st.System("etcd")
chosen = {"member": 0}


@system.session
def members(env):
    return [host.address for host in env.hosts.values()]


def ask(members, path, timeout_s, **fields):
    member, body = chosen["member"], json.dumps({name: b64encode(x.encode()).decode() for name, x in fields.items()})
    try:
        with build_opener(ProxyHandler({})).open(
            f"http://{members[member]}:2379/v3/{path}", body.encode(), timeout_s
        ) as reply:
            return json.load(reply)
    except OSError:
        if chosen["member"] == member:
            chosen["member"] = (member + 1) % len(members)
        raise


@system.operation(params={"key": st.Text()})
def put(members, key):
    ask(members, "kv/put", 0.25, key=key, value="x")


@system.operation
def keys(members):
    return [b64decode(each["key"]) for each in ask(members, "kv/range", 5, key="a", range_end="z").get("kvs", [])]
