"""Looks at a NATS cluster as a whole: its health and the run's rights. Also makes and removes the run's stream."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Any

from nats.aio.client import Client
from nats.errors import Error
from nats.js.api import AckPolicy, ConsumerConfig, StorageType
from nats.js.errors import APIError, NotFoundError, ServiceUnavailableError

from shaketable.core.errors import input_error
from shaketable.targets.systems.base import Cluster, ClusterUnhealthy
from shaketable.targets.systems.nats.client import QUEUE_CONSUMER
from shaketable.targets.systems.nats.connecting import NATS_ERRORS, connect, disconnect
from shaketable.targets.systems.nats.settings import NatsSettings

_TIMEOUT_S = 5.0
_REDELIVER_AFTER_S = 2.0
_NOT_ENABLED_FOR_ACCOUNT = 10039
_CREATE_WITHIN_S = 20.0
# JetStream's codes for: no suitable peers, temporarily unavailable, and insufficient resources.
_MAY_PASS = (10005, 10008, 10023)
_RIGHTS = "Allow the user to publish to `$JS.API.>`, `$JS.ACK.>` and `shaketable.>`, and to subscribe to `_INBOX.>`."
# Messages to these change nothing, and need the same rights as the run's own.
_TRIED_SUBJECTS = (
    "shaketable.survey.log",
    "$JS.ACK.st-survey.queue.1.1.1.1.1",
    "$JS.API.INFO",
    "$JS.API.STREAM.INFO.st-survey",
    "$JS.API.CONSUMER.INFO.st-survey.queue",
    "$JS.API.STREAM.CREATE.st-survey",
    "$JS.API.STREAM.DELETE.st-survey",
    "$JS.API.CONSUMER.CREATE.st-survey",
    "$JS.API.CONSUMER.MSG.NEXT.st-survey.queue",
)


@asynccontextmanager
async def _connected(settings: NatsSettings, address: str) -> AsyncIterator[Client]:
    try:
        connection = await connect(settings, address, _TIMEOUT_S)
    except Error as error:
        if "authorization violation" in str(error).lower():
            remedy = "Check the settings `user` and `password`, or `token`."
            raise input_error(f"NATS at {address} refused the credentials.", remedy) from None
        raise
    try:
        yield connection
    finally:
        await disconnect(connection)


async def check_health(cluster: Cluster[NatsSettings]) -> None:
    """A server answers this request only while its cluster has a leader for its metadata."""
    for host, address in cluster.addresses.items():
        try:
            async with _connected(cluster.settings, address) as connection:
                await connection.jetstream(timeout=1).account_info()
        except NATS_ERRORS as error:
            raise ClusterUnhealthy(f"JetStream does not answer on {host}: {_reason(error)}") from None


async def survey(cluster: Cluster[NatsSettings]) -> dict[str, Any]:
    ca = cluster.settings.ca
    # The stream may be removed later, by a process that runs in another folder.
    if ca and not (Path(ca).is_absolute() and Path(ca).is_file()):
        cause = f"The setting `ca` is '{ca}', which is not the absolute path of a file."
        raise input_error(cause, "Give that of a PEM file.")
    versions = []
    for address in cluster.addresses.values():
        async with _connected(cluster.settings, address) as connection:
            await _try_rights(connection)
            await _require_jetstream(connection)
            version = connection.connected_server_version
            versions.append((version.major, version.minor))
    return {"oldest_version": min(versions)}


async def versions(cluster: Cluster[NatsSettings], host: str) -> dict[str, str]:
    async with _connected(cluster.settings, cluster.addresses[host]) as connection:
        version = connection.connected_server_version
        return {"NATS": f"{version.major}.{version.minor}.{version.patch}"}


async def _try_rights(connection: Client) -> None:
    """The server reports a missing right with an error of its own, which comes before its answer to a flush."""
    await connection.subscribe(connection.new_inbox())
    for subject in _TRIED_SUBJECTS:
        await connection.publish(subject, b"?")
    with suppress(*NATS_ERRORS):
        # The library's first flush overtakes the messages that it has buffered.
        await connection.flush(int(_TIMEOUT_S))
        await connection.flush(int(_TIMEOUT_S))
    if connection.last_error:
        raise input_error(f"The NATS user lacks a right: {connection.last_error}.", _RIGHTS)


async def _require_jetstream(connection: Client) -> None:
    try:
        await connection.jetstream(timeout=_TIMEOUT_S).account_info()
    except ServiceUnavailableError as error:
        if error.err_code in (None, _NOT_ENABLED_FOR_ACCOUNT):
            remedy = "Enable `jetstream` on each server, and for this user's account."
            raise input_error("JetStream is not enabled for this NATS user.", remedy) from None
        raise


async def create(cluster: Cluster[NatsSettings], tag: str) -> None:
    """A cluster that has just started may not yet know which servers have room, so this tries for a while."""
    give_up = time.monotonic() + _CREATE_WITHIN_S
    while True:
        try:
            await _add_stream_and_consumer(cluster, tag)
            return
        except NATS_ERRORS as error:
            is_final = isinstance(error, APIError) and error.err_code not in _MAY_PASS
            if is_final or time.monotonic() > give_up:
                remedy = (
                    "Check the settings `replicas` and `storage` against the limits of the cluster and the account."
                )
                raise input_error(f"NATS did not create the run's stream: {_reason(error)}.", remedy) from None
        await asyncio.sleep(0.5)


async def _add_stream_and_consumer(cluster: Cluster[NatsSettings], tag: str) -> None:
    settings = cluster.settings
    queue = ConsumerConfig(
        durable_name=QUEUE_CONSUMER,
        filter_subject=f"shaketable.{tag}.queue.*",
        ack_policy=AckPolicy.EXPLICIT,
        ack_wait=_REDELIVER_AFTER_S,
    )
    async with _connected(settings, next(iter(cluster.addresses.values()))) as connection:
        jetstream = connection.jetstream(timeout=_TIMEOUT_S)
        await jetstream.add_stream(
            name=tag,
            subjects=[f"shaketable.{tag}.>"],
            storage=StorageType(settings.storage),
            num_replicas=settings.replicas_on(len(cluster.addresses)),
        )
        await jetstream.add_consumer(tag, queue)


async def remove(cluster: Cluster[NatsSettings], tag: str) -> None:
    """Any server will do. The stream's consumers go with it."""
    problems = []
    for host, address in cluster.addresses.items():
        try:
            async with _connected(cluster.settings, address) as connection:
                await connection.jetstream(timeout=_TIMEOUT_S).delete_stream(tag)
        except NotFoundError:
            return
        except NATS_ERRORS as error:
            problems.append(f"{host}: {_reason(error)}")
        else:
            return
    raise ClusterUnhealthy(f"No server deleted the run's stream ({'; '.join(problems)})")


def _reason(error: Exception) -> str:
    return str(error.description if isinstance(error, APIError) else error) or "timeout"
