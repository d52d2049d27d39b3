"""A work queue in JetStream. All of this runs on the asyncio thread."""

import asyncio
import hashlib
import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import msgspec
from nats.aio.client import Client
from nats.aio.msg import Msg
from nats.errors import ConnectionClosedError
from nats.js import api
from nats.js.errors import APIError, NotFoundError

from hubbub.schemas import BusRejected, BusUnavailable, Stream, encode

ACK_SECONDS = 1.5  # after this, what a dead consumer held is offered again
ANSWER_SECONDS = 3
PULL_SECONDS = 5
MAX_BATCH = 256
MAX_BATCH_BYTES = 16 * 2**20  # the server drops a client that has 64 MiB waiting
MAX_STREAM_BYTES = 512 * 2**20
_HEADER_BYTES = 91  # the server counts these towards max_payload, and nats-py does not
_PATIENCE, _PATIENCE_SECONDS = 60, 0.005
_TOO_LARGE, _NO_MESSAGE = 10054, 10037


class _Kept(msgspec.Struct):
    subject: str
    seq: int
    data: bytes = b""


class _Got(msgspec.Struct):
    message: _Kept | None = None
    error: dict[str, Any] | None = None


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


async def store(client: Client, subject: str, events: Sequence[tuple[str, bytes]]) -> None:
    """One at a time: with several in flight, a refused one would be overtaken."""
    if (size := max((len(data) for _, data in events), default=0) + _HEADER_BYTES) > client.max_payload:
        raise BusRejected(f"an event of {size:,} bytes is over the NATS server's max_payload, {client.max_payload:,}")
    for event_id, data in events:
        headers = {"Nats-Msg-Id": _digest(f"{subject} {event_id}")}
        answer = await client.request(subject, data, ANSWER_SECONDS, headers=headers)
        with suppress(msgspec.DecodeError):
            match msgspec.json.decode(answer.data):
                case {"error": {"err_code": code, "description": why}}:
                    raise (BusRejected if code == _TOO_LARGE else BusUnavailable)(f"JetStream refused {subject}: {why}")
                case {"stream": _, "seq": _}:
                    continue
        raise BusUnavailable(f"what answered on {subject} is not JetStream")


async def streams(client: Client, prefix: str) -> list[Stream]:
    return [
        Stream(
            subject=subject.removeprefix(prefix),
            waiting=info.state.messages,
            size=info.state.bytes,
            total=info.state.last_seq,
            replicas=info.config.num_replicas or 1,
        )
        for info in await client.jsm(timeout=ANSWER_SECONDS).streams_info()
        for subject in info.config.subjects or ()
        if subject.startswith(prefix)
    ]


class WorkQueue:
    def __init__(self, subject: str, replicas: int) -> None:
        self._subject, self._replicas = subject, replicas
        self._name = f"{re.sub('[^A-Za-z0-9]+', '_', subject)[:64].strip('_')}_{_digest(subject)[:8]}"
        self._floor = 0  # all up to this sequence number has been handled, by someone

    async def ensure(self, client: Client) -> None:
        """Create what is missing."""
        self._floor = 0
        manager = client.jsm(timeout=ANSWER_SECONDS)
        try:
            stream = (await manager.stream_info(self._name)).config
        except NotFoundError:
            await manager.add_stream(
                name=self._name,
                subjects=[self._subject],
                retention=api.RetentionPolicy.WORK_QUEUE,
                storage=api.StorageType.FILE,
                discard=api.DiscardPolicy.NEW,
                max_bytes=MAX_STREAM_BYTES,
                num_replicas=self._replicas,
            )
        else:
            if stream.num_replicas != self._replicas:
                await manager.update_stream(stream, num_replicas=self._replicas)
        try:
            await manager.consumer_info(self._name, self._name)
        except NotFoundError:
            await manager.add_consumer(self._name, durable_name=self._name, ack_wait=ACK_SECONDS)

    async def pull(self, client: Client) -> list[Msg]:
        """With both `no_wait` and `expires`, the server waits for a first message, but not for more."""
        limits = {"batch": MAX_BATCH, "max_bytes": max(MAX_BATCH_BYTES, 2 * client.max_payload)}
        request = encode(limits | {"no_wait": True, "expires": PULL_SECONDS * 10**9})
        inbox, batch = await client.subscribe(client.new_inbox()), list[Msg]()
        try:
            await client.publish(f"$JS.API.CONSUMER.MSG.NEXT.{self._name}.{self._name}", request, inbox.subject)
            while len(batch) < MAX_BATCH:
                async with asyncio.timeout(PULL_SECONDS + 1):
                    message = await inbox.next_msg(None)
                if message.reply:
                    batch.append(message)
                elif re.search("'40[48]'|MaxBytes", str(message.headers)):  # no more now, or no room for more
                    break
                else:
                    APIError.from_msg(message)
        except TimeoutError:
            if not batch:  # a batch that fills max_bytes exactly has no end mark
                raise
        finally:
            with suppress(ConnectionClosedError):
                await inbox.unsubscribe()
        return sorted(batch, key=lambda message: message.metadata.sequence.stream)

    async def in_order(self, client: Client, batch: Sequence[Msg]) -> list[tuple[str, bytes, Msg | None]]:
        """The batch, with each earlier message that is still unacknowledged put in its place.

        Another consumer has those, and may be slow or dead. After a short wait for it they are handled here too,
        so that none is overtaken. The stream drops what is acknowledged, so all that it still has is in doubt.
        """
        ordered: list[tuple[str, bytes, Msg | None]] = []
        floor, patience = self._floor, _PATIENCE
        for message in batch:
            while floor + 1 < (sequence := message.metadata.sequence.stream):
                if not (first := await self._first_after(client, floor)) or first.seq >= sequence:
                    break
                if (patience := patience - 1) >= 0:
                    await asyncio.sleep(_PATIENCE_SECONDS)
                else:
                    ordered.append((first.subject, first.data, None))
                    floor = first.seq
            ordered.append((message.subject, message.data, message))
            floor = max(floor, sequence)
        return ordered

    async def _first_after(self, client: Client, sequence: int) -> _Kept | None:
        """nats-py sends `next_by_subj` only with a direct get, which a replica that lags may answer."""
        request = encode({"seq": sequence + 1, "next_by_subj": self._subject})
        reply = await client.request(f"$JS.API.STREAM.MSG.GET.{self._name}", request, ANSWER_SECONDS)
        answer = msgspec.json.decode(reply.data, type=_Got)
        if answer.error and answer.error.get("err_code") != _NO_MESSAGE:
            APIError.from_error(answer.error)
        return answer.message

    async def settle(self, _: Client, verdicts: Sequence[tuple[Msg, bool]]) -> None:
        """Acknowledge the readable, and terminate the rest. Only on the connection that they came by."""
        for message, readable in verdicts:
            self._floor = max(self._floor, message.metadata.sequence.stream)
            if not readable:
                await message.term()
            elif message is verdicts[-1][0]:
                await message.ack_sync(ANSWER_SECONDS)
            else:
                await message.ack()
