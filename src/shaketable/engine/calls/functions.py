"""Calls one of the user's Python functions. Every method makes such calls through here."""

import inspect
import time
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

from msgspec import structs

from shaketable.core.description.actions import CallSpec, Function
from shaketable.engine.calls.answers import Answer, no_answer, raised, wrong_answer
from shaketable.engine.calls.sessions import Session
from shaketable.engine.calls.threads import Returned, SessionThread, on_user_loop
from shaketable.engine.hosts.deadline import deadline


async def call_function(
    function: Function,
    call_spec: CallSpec,
    session: Session,
    extra: Sequence[Any],
    arguments: Mapping[str, Any],
    *,
    may_block: bool = False,
) -> Answer:
    """Call the function and then its `expect`, on the session's thread and within the call's timeout.

    `extra` is passed by position, after the session. A caller whose event loop has nothing else to do can say
    `may_block`, and then waits without the loop. That nearly doubles the speed of a walk of a system in memory.
    """
    # A call that must queue behind another has to be cancellable, which a blocking one is not.
    run = _run_blocking if may_block and not session.worker.busy else _run
    ends = time.monotonic() + call_spec.timeout_s
    first = [session.value] if function.takes_session else []
    is_right, session.worker.last_request = True, None
    try:
        reply, error = await run(session.worker, partial(function.call, *first, *extra, **arguments), ends)
        if error is None and callable(call_spec.expect):
            is_right, error = await run(session.worker, partial(call_spec.expect, reply), ends)
    except TimeoutError:
        answer = no_answer(call_spec.timeout_s)
    else:
        if error is not None:
            answer = raised(error)
        elif is_right:
            answer = Answer("ok", reply=reply)
        else:
            answer = wrong_answer(reply)
    curl = session.worker.last_request
    return structs.replace(answer, curl=curl) if curl else answer


async def _run(thread: SessionThread, call: Callable[[], Any], ends: float) -> Returned:
    async with deadline(ends - time.monotonic()):
        return await thread.run(call)


async def _run_blocking(thread: SessionThread, call: Callable[[], Any], ends: float) -> Returned:
    returned = thread.run_blocking(call, ends - time.monotonic())
    if inspect.isawaitable(returned.value):
        async with deadline(ends - time.monotonic()):
            return await on_user_loop(lambda: returned.value)
    return returned
