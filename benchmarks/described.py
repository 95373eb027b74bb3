"""The two benchmark systems, described for Shaketable as a user would."""

from dataclasses import dataclass, field

import broker_bugs
import disk_bugs

import shaketable as st


def _refusing(error, call, *arguments):
    try:
        return call(*arguments)
    except error as no:
        raise st.Refused(str(no)) from None


def disk_system(bugs=()):
    system = st.System("disk", state=disk_bugs.Model)
    system.session(lambda: disk_bugs.Disk(bugs))
    slot = {"slot": st.Integer(1, 4)}

    def add(name, params):
        @system.operation(name=name, params=params)
        def call(disk, **arguments):
            _refusing(disk_bugs.DiskError, getattr(disk, name), *arguments.values())

        @call.model
        def _(state, **arguments):
            st.require(arguments["slot"] in state.slots(name) if "slot" in arguments else state.enabled(name))
            state.apply(name, *arguments.values())

    add("label", {"kind": st.Choice(*disk_bugs.LABELS)})
    add("add", {"size": st.Choice(*disk_bugs.SIZES)})
    add("delete", slot)
    add("mkfs", {**slot, "fstype": st.Choice(*disk_bugs.FSTYPES)})
    add("mount", slot)
    add("umount", slot)

    @system.check
    def disk_agrees(disk, state):
        assert disk.observe() == state.observe()

    return system


@dataclass
class Messages:
    queues: dict[str, list[str]] = field(default_factory=lambda: {name: [] for name in broker_bugs.QUEUES})
    open: dict[st.Ref, tuple[str, str]] = field(default_factory=dict)
    paused: set[str] = field(default_factory=set)


def broker_system(bugs=()):
    system = st.System("broker", state=Messages)
    system.session(lambda: broker_bugs.Broker(bugs))
    queue, tag = {"queue": st.Choice(*broker_bugs.QUEUES)}, {"tag": lambda state: state.open}

    def operation(params):
        def register(model):
            @system.operation(name=model.__name__, params=params)
            def call(broker, **arguments):
                return _refusing(broker_bugs.BrokerError, getattr(broker, model.__name__), *arguments.values())

            call.model(model)

        return register

    @operation({**queue, "body": st.Choice(*broker_bugs.BODIES)})
    def publish(state, queue, body):
        held = len(state.queues[queue]) + sum(each[0] == queue for each in state.open.values())
        st.require(held < broker_bugs.CAPACITY)
        state.queues[queue].append(body)

    @operation(queue)
    def fetch(state, queue, *, result):
        st.require(state.queues[queue] and queue not in state.paused)
        state.open[result] = (queue, state.queues[queue].pop(0))

    @operation(tag)
    def ack(state, tag):
        del state.open[tag]

    @operation(tag)
    def reject(state, tag):
        queue, body = state.open.pop(tag)
        state.queues[queue].append(body)

    @operation(queue)
    def purge(state, queue):
        count, state.queues[queue] = len(state.queues[queue]), []
        return count

    @operation(queue)
    def pause(state, queue):
        st.require(queue not in state.paused)
        state.paused.add(queue)

    @operation(queue)
    def resume(state, queue):
        st.require(queue in state.paused)
        state.paused.remove(queue)

    @operation({})
    def restart(state):
        for queue, body in state.open.values():
            state.queues[queue].append(body)
        state.open, state.paused = {}, set()

    @system.check
    def broker_agrees(broker, state):
        assert broker.observe() == (state.queues, list(state.open.values()))
        assert list(broker.open) == [each.value for each in state.open]

    return system
