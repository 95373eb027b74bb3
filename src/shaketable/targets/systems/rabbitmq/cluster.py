"""Checks the cluster and the account, and creates and removes the run's queue."""

import asyncio
import secrets
import shlex
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import replace

from pika.exceptions import AMQPError, ChannelClosedByBroker

from shaketable.core.errors import InputError
from shaketable.targets.systems.base import Cluster, ClusterUnhealthy
from shaketable.targets.systems.rabbitmq.amqp import AmqpConnection, PublishReturned, is_missing_queue
from shaketable.targets.systems.rabbitmq.settings import RabbitMQSettings, queue_name

_DEADLINE_S = 15.0
_ACCESS_REFUSED = 403


def check_health(cluster: Cluster[RabbitMQSettings]) -> None:
    for host in cluster.addresses:
        _on_node(cluster, host)


def survey(cluster: Cluster[RabbitMQSettings]) -> None:
    """Use a queue that does not exist in each way that the run will. The broker checks the right before the queue."""
    queue = queue_name(cluster.settings, f"st-{secrets.token_hex(5)}")
    host = next(iter(cluster.addresses))

    async def publish(connection: AmqpConnection) -> None:
        with suppress(PublishReturned):
            await connection.publish(queue, b"")

    async def get(connection: AmqpConnection) -> None:
        try:
            await connection.get(queue)
        except ChannelClosedByBroker as error:
            if not is_missing_queue(error):
                raise

    confirming = replace(cluster, settings=cluster.settings.model_copy(update={"confirms": True}))
    try:
        for action in (lambda connection: connection.delete(queue), publish, get):
            _on_node(confirming, host, action)
    except ClusterUnhealthy as error:
        raise InputError(f"{error}. Check that RabbitMQ runs there, and that the setting `port` is right.") from error


def versions(cluster: Cluster[RabbitMQSettings], host: str) -> dict[str, str]:
    found = {}

    async def note_version(connection: AmqpConnection) -> None:
        found["RabbitMQ"] = connection.server_version

    _on_node(cluster, host, note_version)
    return found


def create(cluster: Cluster[RabbitMQSettings], tag: str) -> None:
    settings = cluster.settings
    arguments: dict[str, str | int] = {"x-queue-type": "quorum" if settings.queue == "quorum" else "classic"}
    if settings.classic_version:
        arguments["x-queue-version"] = settings.classic_version
    host = next(iter(cluster.addresses))
    _on_node(cluster, host, lambda connection: connection.declare(queue_name(settings, tag), arguments))


def remove(cluster: Cluster[RabbitMQSettings], tag: str) -> None:
    """Ask every node, because each side of a split cluster has its own list of queues."""
    for host in cluster.addresses:
        _on_node(cluster, host, lambda connection: connection.delete(queue_name(cluster.settings, tag)))


def _on_node(
    cluster: Cluster[RabbitMQSettings], host: str, action: Callable[[AmqpConnection], Awaitable[None]] | None = None
) -> None:
    """Connect to a node and act. Raises InputError if the account is refused, and otherwise ClusterUnhealthy."""
    settings = cluster.settings

    async def connect_and_act() -> None:
        connection = AmqpConnection(settings, cluster.addresses[host])
        try:
            async with asyncio.timeout(_DEADLINE_S):
                await connection.open()
                if action:
                    await action(connection)
                await connection.close()
        finally:
            connection.abort()
            await asyncio.sleep(0)  # pika closes the socket in the loop's next turn.

    try:
        asyncio.run(connect_and_act())
    except (AMQPError, OSError) as error:
        if refusal := _refusal(error, settings):
            raise InputError(f"RabbitMQ on {host} {refusal}") from error
        raise ClusterUnhealthy(f"RabbitMQ on {host} does not serve port {settings.port}: {error!r}") from error


def _refusal(error: Exception, settings: RabbitMQSettings) -> str | None:
    """What the broker refused and how to allow it, if this error is about the account."""
    grant = shlex.join(
        ["rabbitmqctl", "set_permissions", "-p", settings.vhost, settings.user, "^st-", "^amq[.]default$", "^st-"]
    )
    if isinstance(error, ChannelClosedByBroker) and error.reply_code == _ACCESS_REFUSED:
        return f"says: {error.reply_text}. Give the account these rights or more: {grant}"
    # While it connects, pika keeps only the text of the broker's answer.
    if "ACCESS_REFUSED" in repr(error):
        return (
            f"refused the login of '{settings.user}'. Correct the settings `user` and `password`. "
            "The account guest works only over loopback."
        )
    if "NOT_ALLOWED" in repr(error):
        return (
            f"does not let '{settings.user}' use the virtual host '{settings.vhost}'. Correct `vhost`, or run: {grant}"
        )
    return None
