"""A lane's messages that are admitted and have no turn yet, and the bundles that they form."""

from collections.abc import Callable, Sequence

import trio
from msgspec.structs import replace

from hubbub.schemas import Bundler, Clock, Cut, Message, Verdict


class Waiting:
    def __init__(self, bundler: Bundler | None, clock: Clock) -> None:
        self.messages: list[Message] = []
        self.granted: Verdict | None = None
        """The verdict of a turn that starts again. It holds for the next bundle."""
        self.restarts = 0
        self._joined = 0  # so many at the head belong together, whatever the bundler says
        self._bundler, self._clock = bundler, clock
        self._news = trio.Event()

    def stir(self) -> None:
        self._news.set()

    def remove(self, gone: Sequence[Message]) -> None:
        positions = {message.position for message in gone}
        if any(message.position in positions for message in self.messages[: self._joined]):
            self.granted, self._joined = None, 0
        self.messages = [message for message in self.messages if message.position not in positions]

    def take(self, bundle: Sequence[Message]) -> None:
        self.restarts = self.restarts if self.granted else 0
        self.remove(bundle)

    def put_back(self, bundle: Sequence[Message], verdict: Verdict | None, with_next: int) -> None:
        self.messages[:0] = bundle
        self.granted, self._joined = verdict, min(len(bundle) + with_next, len(self.messages))
        self.restarts += 1

    def continues(self, burst: Sequence[Message], message: Message) -> bool:
        return self._cut([*burst, message], len(burst)).count > len(burst)

    async def bundle(self, on_wait: Callable[[Message], None], *, early: bool) -> list[Message]:
        """The next bundle, once it is ready. It stays here until it is taken."""
        while self.messages:
            on_wait(self.messages[-1])
            cut = self._cut(self.messages, self._joined)
            if not await self._news_before(cut.ready_at if early else max(cut.ready_at, cut.closes_at)):
                return self.messages[: cut.count]
        return []

    def leads(self, bundle: Sequence[Message]) -> bool:
        """Whether a bundle is still here, with no edit or recall."""
        return self.messages[: len(bundle)] == bundle

    async def closes_as(self, bundle: Sequence[Message]) -> bool:
        """Wait out a bundle's window. False if it changes meanwhile."""
        while self.leads(bundle) and (cut := self._cut(self.messages, self._joined)).count == len(bundle):
            if not await self._news_before(cut.closes_at):
                return True
        return False

    def _cut(self, messages: Sequence[Message], joined: int) -> Cut:
        if not self._bundler:
            return Cut(count=max(joined, 1), ready_at=0)
        if (cut := self._bundler.cut(messages)).count >= joined:
            return cut
        rest = self._bundler.cut(messages[joined - 1 :])
        return replace(rest, count=joined - 1 + rest.count)

    async def _news_before(self, time: float) -> bool:
        """False if the time has come already. Otherwise wait for it or for news, after which all must be cut anew."""
        if (pause := time - self._clock.now()) <= 0:
            return False
        self._news = trio.Event()
        with trio.move_on_after(pause):
            await self._news.wait()
        return True
