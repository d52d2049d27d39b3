"""Attachments in the store, and on the bus."""

import hashlib
import random

import pytest
from media_chat import MediaChat
from recall import config

from hubbub.contrib.testing import open_bot
from hubbub.plugins.adapters.common.transfers import Transfers
from hubbub.plugins.storage.attachments.blobs import CHUNKS
from hubbub.schemas import CHUNK_BYTES, AttachmentError, Bus, File, Store, Upload, Uploaded


def storing(settings=""):
    return open_bot(config(f"[plugins.attachments]\n{settings}\n", ["attachments"]), chat=MediaChat())


@pytest.mark.parametrize("size", [0, 1, CHUNK_BYTES, 2 * CHUNK_BYTES + 1])
async def test_content_is_found_by_its_hash_after_a_restart_and_by_its_own_adapter_alone(mock_clock, size):
    data = random.Random(size).randbytes(size)
    async with storing() as bot:
        digests = {await bot.chat.transfers.store(data, "ann") for _ in range(2)}
        assert digests == {hashlib.sha256(data).hexdigest()}
        await bot.restart()
        file = File(hash=digests.pop())
        assert await bot.chat.transfers.read(file) == data
        with pytest.raises(AttachmentError, match="expired, or was erased"):
            await Transfers(await bot.app.get(Bus), "adapter.other").read(file)


async def test_it_expires(mock_clock):
    async with storing("keep_days = 1") as bot:
        file = File(hash=await bot.chat.transfers.store(b"x", "ann"))
        await bot.restart(downtime=86_401)
        with pytest.raises(AttachmentError, match="expired"):
            await bot.chat.transfers.read(file)
        await (store := await bot.app.get(Store)).sweep(bot.clock.now())
        assert not await store.scan(CHUNKS)


async def test_nothing_stays_of_one_that_is_refused_half_way(mock_clock):
    async with storing(f"max_bytes = {2 * CHUNK_BYTES}") as bot:
        with pytest.raises(AttachmentError, match="larger than"):
            await bot.chat.transfers.store(bytes(3 * CHUNK_BYTES), "ann")
        assert not await (await bot.app.get(Store)).scan(CHUNKS)


async def test_it_can_be_read_while_the_same_content_takes_its_place(mock_clock, monkeypatch):
    async with storing() as bot:
        digest, store = await bot.chat.transfers.store(b"x", "ann"), await bot.app.get(Store)

        async def overtaken(table, key):
            monkeypatch.undo()
            await bot.chat.transfers.store(b"x", "bob")
            return await store.get(table, key)

        get = store.get
        monkeypatch.setattr(store, "get", lambda t, k, **how: overtaken(t, k) if t is CHUNKS else get(t, k, **how))
        assert await bot.chat.transfers.read(File(hash=digest)) == b"x"


async def test_the_oldest_make_room(mock_clock):
    async with storing("max_total_bytes = 350") as bot:
        files = []
        for number in range(5):
            files.append(File(hash=await bot.chat.transfers.store(bytes([number]) * 100, "ann")))
            await bot.restart(downtime=1) if number == 2 else await bot.advance(1)
        assert [(await bot.chat.transfers.read(file))[0] for file in files[2:]] == [2, 3, 4]
        for file in files[:2]:
            with pytest.raises(AttachmentError):
                await bot.chat.transfers.read(file)
        with pytest.raises(AttachmentError, match="limit of 350 bytes"):
            await bot.chat.transfers.store(bytes(351), "ann")


async def test_a_repeated_chunk_is_harmless_and_a_missing_one_is_named(mock_clock):
    async with storing() as bot:
        bus = await bot.app.get(Bus)

        async def upload(name, offset, data, last):
            chunk = Upload(upload_id=name, offset=offset, data=data, last=last)
            return await bus.request("adapter.chat.upload", chunk, Uploaded, 5)

        answers = [await upload("a", *chunk) for chunk in [(0, b"ab", False)] * 2 + [(2, b"c", True)] * 2]
        assert [answer.hash for answer in answers] == ["", "", *[hashlib.sha256(b"abc").hexdigest()] * 2]
        assert await bot.chat.transfers.read(File(hash=answers[-1].hash)) == b"abc"
        assert (await upload("b", 5, b"x", True)).error == "the upload has no chunk at 0"


async def test_without_the_plugin_an_adapter_is_told_so(mock_clock):
    async with open_bot(config() + 'without = ["media"]', chat=MediaChat()) as bot:
        with pytest.raises(AttachmentError, match="`media` enabled"):
            await bot.chat.transfers.store(b"x", "ann")
