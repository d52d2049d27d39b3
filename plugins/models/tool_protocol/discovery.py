"""Finding out whether a server takes `tools`, for `tool_calling = "auto"`, and remembering that and more."""

from dataclasses import dataclass, field
from typing import Any, Literal

import trio

from hubbub.kernel import Instance
from hubbub.plugins.common.spans import DAY
from hubbub.plugins.models.tool_protocol.settings import Config
from hubbub.plugins.models.tool_protocol.writing import prompt
from hubbub.schemas import (
    Batch,
    Clock,
    Denied,
    Model,
    ModelError,
    ModelMessage,
    ModelProfile,
    ModelRequest,
    ModelResponse,
    Namespace,
    Store,
    StoreError,
    Table,
    ToolSpec,
    ToolsRefused,
    Usage,
    Value,
    encode,
)

MAX_DOUBTS = 20
PROBE_SECONDS = 60
PROBE_PAUSE_SECONDS = 3600  # after one that failed
PROBE_WORDS = 200
PROBE_TOOL = "confirm_tools"


class Finding(Value, frozen=True, kw_only=True):
    takes_tools: bool
    at: float


NAMESPACE = Namespace("tool_protocol")
FINDINGS = Table(NAMESPACE.name, "findings", Finding)
HABITS = Table(NAMESPACE.name, "habits", bool)  # whether the model starts in its reasoning


@dataclass
class _Server:
    finding: Finding | None = None
    doubts: int = 0
    next_probe: float = 0
    probing: trio.Lock = field(default_factory=trio.Lock)


class Discovery:
    def __init__(self, config: Config, instance: Instance, store: Store | None, clock: Clock) -> None:
        self._store, self._clock, self._log = store, clock, instance.log
        self._lasts = config.remember_days * DAY
        self._servers: dict[tuple[str, str], _Server] = {}

    async def takes_tools(self, profile: ModelProfile) -> bool | None:
        if (key := _key(profile)) not in self._servers:
            stored = await self._store.get(FINDINGS, key) if self._store else None
            self._servers.setdefault(key, _Server(stored.value if stored else None))
        finding = self._servers[key].finding
        return finding.takes_tools if finding and self._clock.now() < finding.at + self._lasts else None

    async def note(self, profile: ModelProfile, *, takes_tools: bool, reason: str = "") -> None:
        if await self.takes_tools(profile) == takes_tools:
            return
        finding = Finding(takes_tools=takes_tools, at=self._clock.now())
        self._servers[_key(profile)] = _Server(finding)
        if not takes_tools:
            extra = {"model": profile.name, "reason": reason}
            self._log.warning("the server takes no tools, so they now go in the prompt", extra=extra)
        await self._keep(FINDINGS, profile, finding)

    async def starts_in_reasoning(self, profile: ModelProfile) -> bool | None:
        stored = await self._store.get(HABITS, _key(profile)) if self._store else None
        return stored.value if stored else None

    async def note_habit(self, profile: ModelProfile, *, starts_in_reasoning: bool) -> None:
        await self._keep(HABITS, profile, starts_in_reasoning)

    async def _keep(self, table: Table[Any], profile: ModelProfile, value: object) -> None:
        if self._store:
            batch = Batch()
            batch.put(table, _key(profile), value, expires=self._clock.now() + self._lasts)
            try:
                await self._store.commit(batch, durable=False)
            except StoreError as error:
                self._log.warning("could not store what was found out about the model", extra={"error": error})

    async def review(self, model: Model, sent: ModelRequest, response: ModelResponse) -> Usage:
        """Look for signs that the tools of a native request were dropped. Returns what a probe cost, if any."""
        profile = model.profile
        if await self.takes_tools(profile) is not None:
            return Usage()
        if response.message.tool_calls:
            await self.note(profile, takes_tools=True)
            return Usage()
        server, sign = self._servers[_key(profile)], _sign(sent, response.usage.prompt_tokens)
        server.doubts = 0 if sign == "counted" else server.doubts + 1
        if sign != "missing" and server.doubts < MAX_DOUBTS:
            return Usage()
        async with server.probing:
            if await self.takes_tools(profile) is not None or self._clock.now() < server.next_probe:
                return Usage()
            server.next_probe = self._clock.now() + PROBE_PAUSE_SECONDS
            return await self._probe(model)

    async def _probe(self, model: Model) -> Usage:
        """A tiny request with one long tool. A server that counts few tokens and makes no call has left it out."""
        description = prompt("probe", padding=" ".join(map(str, range(PROBE_WORDS))))
        request = ModelRequest(
            messages=(ModelMessage(role="user", content="Call the tool that you were given."),),
            tools=(
                ToolSpec(name=PROBE_TOOL, description=description, parameters={"type": "object", "properties": {}}),
            ),
            stage="probe",
            max_tokens=48,
        )
        try:
            with trio.fail_after(PROBE_SECONDS):
                response = await model.complete(request)
        except ToolsRefused as error:
            await self.note(model.profile, takes_tools=False, reason=str(error))
            return Usage()
        except (ModelError, Denied, trio.TooSlowError) as error:  # the answer in hand still stands
            self._log.info("could not probe the model", extra={"model": model.profile.name, "error": error})
            return Usage()
        message, counted = response.message, response.usage.prompt_tokens
        seen = bool(message.tool_calls) or PROBE_TOOL.encode() in encode(message) or counted >= PROBE_WORDS
        await self.note(model.profile, takes_tools=seen, reason="it drops them silently")
        return response.usage


def _key(profile: ModelProfile) -> tuple[str, str]:
    return profile.name, profile.model


def _sign(sent: ModelRequest, prompt_tokens: int) -> Literal["counted", "missing", "unclear"]:
    """What the reported tokens say of the tools. Text takes three to five characters a token, and tools up to eight."""
    text = sum(len(message.content) for message in sent.messages)
    data = sum(len(message.content.encode()) for message in sent.messages)
    framing, tools = 6 * len(sent.messages), len(encode(sent.tools).decode()) / 8
    if prompt_tokens < text / 7 or not prompt_tokens:  # it does not even cover the messages
        return "unclear"
    if prompt_tokens < text / 4 + framing + tools:
        return "missing"
    return "counted" if prompt_tokens > data / 3 + framing + tools else "unclear"
