"""One AMQP connection with one channel, on pika's asyncio adapter.

pika's blocking adapter cannot give a call a deadline, and sends no heartbeats while its session is idle.
"""

import asyncio
from collections.abc import Callable
from typing import Any

import pika
from pika.adapters.asyncio_connection import AsyncioConnection
from pika.exceptions import AMQPConnectionError, ChannelClosedByBroker, ChannelClosedByClient, ConnectionClosedByClient

from shaketable.targets.systems.rabbitmq.settings import RabbitMQSettings


class PublishReturned(Exception):
    """The broker had no queue for a message, and sent it back."""


class PublishNacked(Exception):
    """The broker takes no responsibility for a message. It may deliver it all the same."""


class AmqpConnection:
    """Sends one request at a time, and never reconnects. After an error or a cancelled request, call `abort`."""

    def __init__(self, settings: RabbitMQSettings, address: str) -> None:
        self._settings, self._address = settings, address
        self._connection: Any = None
        self._channel: Any = None
        self._reply: asyncio.Future[Any] | None = None

    @property
    def is_open(self) -> bool:
        return self._channel is not None and bool(self._channel.is_open)

    @property
    def server_version(self) -> str:
        return str(self._connection.server_properties["version"])

    async def open(self) -> None:
        settings = self._settings
        credentials = pika.PlainCredentials(settings.user, settings.password)
        parameters = pika.ConnectionParameters(self._address, settings.port, settings.vhost, credentials)

        def connect() -> None:
            self._connection = AsyncioConnection(parameters, self._answer, self._fail, self._fail)

        await self._request(connect)
        await self._open_channel()

    async def _open_channel(self) -> None:
        self._channel = await self._request(lambda: self._connection.channel(on_open_callback=self._answer))
        self._channel.add_on_close_callback(self._channel_closed)
        self._channel.add_on_return_callback(lambda channel, *_: self._fail(channel, PublishReturned()))
        self._channel.add_callback(lambda _: self._answer(None), [pika.spec.Basic.GetEmpty], one_shot=False)
        if self._settings.confirms:
            await self._request(lambda: self._channel.confirm_delivery(self._answer, callback=self._answer))

    async def replace_channel(self) -> None:
        """Close the channel, which gives up its unacknowledged deliveries, and open another."""
        await self._request(self._channel.close)
        await self._open_channel()

    async def declare(self, queue: str, arguments: dict[str, Any]) -> None:
        await self._request(
            lambda: self._channel.queue_declare(queue, durable=True, arguments=arguments, callback=self._answer)
        )

    async def look_up(self, queue: str) -> None:
        """Raise ChannelClosedByBroker unless the queue exists and can be reached."""
        await self._request(lambda: self._channel.queue_declare(queue, passive=True, callback=self._answer))

    async def delete(self, queue: str) -> None:
        await self._request(lambda: self._channel.queue_delete(queue, callback=self._answer))

    async def publish(self, queue: str, body: bytes) -> None:
        """Use the default exchange. Without `mandatory`, the broker would confirm a message that it drops."""
        properties = pika.BasicProperties(delivery_mode=2 if self._settings.persistent else 1)

        def send() -> None:
            self._channel.basic_publish("", queue, body, properties, mandatory=True)

        if not self._settings.confirms:
            send()
            return
        confirmation = await self._request(send)
        if not isinstance(confirmation.method, pika.spec.Basic.Ack):
            raise PublishNacked("the broker answered with basic.nack")

    async def get(self, queue: str) -> tuple[Any, bytes] | None:
        """Fetch a message without acknowledging it. Returns its `Basic.GetOk` and its body, or None."""

        def delivered(_channel: Any, method: Any, _properties: Any, body: bytes) -> None:
            self._answer((method, body))

        delivery: tuple[Any, bytes] | None = await self._request(lambda: self._channel.basic_get(queue, delivered))
        return delivery

    def acknowledge(self, delivery_tag: int) -> None:
        self._channel.basic_ack(delivery_tag)

    def requeue(self, delivery_tag: int) -> None:
        self._channel.basic_reject(delivery_tag, requeue=True)

    async def close(self) -> None:
        """Close in good order, so that the broker has seen every acknowledgement."""
        await self._request(self._connection.close)

    def abort(self) -> None:
        """Drop the socket. pika's own `close` would wait for an answer from a node that may be frozen."""
        connection, self._connection, self._channel = self._connection, None, None
        if connection is not None and not connection.is_closed:
            connection._terminate_stream(AMQPConnectionError("the client gave up"))

    async def _request(self, send: Callable[[], object]) -> Any:
        self._reply = asyncio.get_running_loop().create_future()
        send()
        return await self._reply

    def _answer(self, value: Any) -> None:
        if self._reply and not self._reply.done():
            self._reply.set_result(value)

    def _fail(self, _source: Any, error: BaseException) -> None:
        if isinstance(error, ConnectionClosedByClient):
            self._answer(None)
        elif self._reply and not self._reply.done():
            self._reply.set_exception(error)

    def _channel_closed(self, channel: Any, reason: BaseException) -> None:
        if not isinstance(reason, ChannelClosedByClient):
            self._fail(channel, reason)
        elif self._connection is not None and self._connection.is_open:
            self._answer(None)


def is_missing_queue(error: BaseException) -> bool:
    """Whether the broker knows no such queue. It also answers 404 for a classic queue whose node is down."""
    return isinstance(error, ChannelClosedByBroker) and error.reply_text.startswith("NOT_FOUND - no queue ")
