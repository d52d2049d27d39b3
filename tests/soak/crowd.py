"""People who keep chats busy through a fake QQ, a model that sometimes fails, and the account of what was answered."""

import itertools
import os
import re
from collections import Counter
from contextlib import suppress

import trio
from fake_openai import Reply, chunk, error
from trio_websocket import ConnectionClosed

MEMBERS = 400
PATIENCE_SECONDS = 90
FAULTS = [
    error(500),
    error(429, headers={"Retry-After": "0"}),
    Reply(200, [chunk({"content": "re"})], {"Content-Type": "text/event-stream"}, hang_up=True),
    Reply(200, "", hang_up=True),
]


class Crowd:
    def __init__(self, qq, model, dice, fault_share):
        self.answered = self.faults = 0
        self.repeats = Counter()
        """By the number of the connection whose end made the receipt unknown."""
        self.strays = []
        """Marks that were repeated although their connection stood."""
        self._qq, self._model, self._dice, self._fault_share = qq, model, dice, fault_share
        self._marks, self._open, self._last_on = itertools.count(1), {}, {}
        model.default = self._answer

    async def ask(self, group):
        """OneBot does not redeliver, so a message is sent again on each new connection.

        That hides no loss: the inbox drops a message that it has accepted once.
        """
        mark = f"#{next(self._marks)}"
        user = group * 100_000 + self._dice.randrange(MEMBERS)  # never the bot itself
        event = self._qq.message(f"what of {os.urandom(6).hex()}, {mark}?", user=user, group=group)
        done, pushed_on = self._open.setdefault(mark, trio.Event()), None
        with trio.move_on_after(PATIENCE_SECONDS):
            while not done.is_set():
                if pushed_on != self._qq.connections and self._qq.sockets:
                    pushed_on = self._qq.connections
                    with suppress(ConnectionClosed):
                        await self._qq.push(event)
                with trio.move_on_after(0.2):
                    await done.wait()
        assert done.is_set(), f"this was lost: {event}"

    async def listen(self):
        while True:
            await self._qq.until(lambda: self._qq.sent, PATIENCE_SECONDS)
            for sent in self._qq.sent:
                for mark in re.findall(r"#\d+", sent.text):
                    self._note(mark, self._qq.connections)
            for kept in (self._qq.sent, self._qq.calls, self._qq.name_calls, self._qq.history, self._model.requests):
                kept.clear()

    def _note(self, mark, connection):
        if (done := self._open.pop(mark, None)) is not None:
            self.answered += 1
            done.set()
        elif self._last_on[mark] < connection:
            self.repeats[self._last_on[mark]] += 1
        else:
            self.strays.append(mark)
        self._last_on[mark] = connection

    def _answer(self, request):
        if self._dice.random() < self._fault_share:
            self.faults += 1
            return self._dice.choice(FAULTS)
        if "member of this chat" not in request.messages[0]["content"]:
            return "[]"  # to an extraction or a summary
        asked = re.findall(r"#\d+", request.text)[-1:]
        return [{"content": " ".join(["re", *asked, os.urandom(12).hex()])}]
