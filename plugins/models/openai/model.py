"""One call to the server: its retries, its deadlines, and what it learns that the server will not take."""

import random
import ssl
from collections.abc import Callable
from contextlib import aclosing, suppress
from typing import Any

import httpx2
import msgspec
import openai
import trio

from hubbub.kernel import Instance, backoff
from hubbub.plugins.models.common import message_json, to_bytes, tool_json
from hubbub.plugins.models.openai.answer import Answer, BrokenAnswer, NotAnAnswer
from hubbub.plugins.models.openai.client import Client, read_some
from hubbub.plugins.models.openai.config import SAMPLING, Config
from hubbub.plugins.models.openai.endpoint import Endpoint
from hubbub.plugins.models.openai.failures import Refusal, explain, explain_fault, quoted, retry_after
from hubbub.plugins.models.openai.keys import LIMITED_SECONDS, REFUSED_SECONDS, KeyRing
from hubbub.schemas import Clock, ModelError, ModelProfile, ModelRequest, ModelResponse, ModelUnavailable, ToolsRefused

OPENAI_MODEL = "gpt-4o-mini"
ANSWER_TOKENS = 4096
MAX_RESPONSE_BYTES = 64 * 2**20  # a stream spends some 300 bytes on each token
MAX_RETRY_SECONDS = 10  # a longer wait is the caller's, who can suspend the turn
NAMING_SECONDS = 10
TAIL_SECONDS = 2  # for the usage and the end of the body, once the answer is whole

# Words that refuse a kind of `response_format` as such, and not one schema.
_NOT_AT_ALL = ("support", "unavailable", "unknown", "unrecognized", "not permitted", "must be one of", "should be '")


class _Listed(msgspec.Struct):
    id: str


class _Listing(msgspec.Struct):
    data: list[_Listed] | None


class OpenAIModel:
    def __init__(self, config: Config, instance: Instance, clock: Clock) -> None:
        self._config, self._clock, self._log = config, clock, instance.log
        self._endpoint = Endpoint(config, instance)
        self._client = Client(self._endpoint, instance)
        self._keys = KeyRing(self._endpoint.keys) if len(self._endpoint.keys) > 1 else None
        self._chat_url = self._endpoint.address("/chat/completions")  # the SDK would join a path anew for each call
        self._name = config.model or (OPENAI_MODEL if self._endpoint.url.hostname == "api.openai.com" else "")
        self._options = config.model_dump(include=SAMPLING, exclude_none=True) | {"stream": True} | config.extra_body
        if self._options["stream"]:
            self._options.setdefault("stream_options", {"include_usage": True})
        self._limit_field = "max_completion_tokens" if "max_completion_tokens" in self._options else "max_tokens"
        self._max_tokens: Any = self._options.get(self._limit_field)
        for field in ("max_tokens", "max_completion_tokens"):
            self._options.pop(field, None)
        self._takes_tools, self._takes_temperature = False, True
        self._formats = ["json_schema", "json_object"]  # of `response_format`, until the server refuses them
        self.profile = ModelProfile(
            context_tokens=config.context_tokens,
            answer_tokens=config.max_tokens or min(ANSWER_TOKENS, config.context_tokens // 4),
            outage_seconds=config.outage_seconds,
            times_out=True,
            name=instance.name,
            model=self._name,
            tool_calling=config.tool_calling,
            prices=config.prices.prices(),
            vision=config.vision,
        )

    async def find_name(self) -> None:
        """A failure is left for the call to meet, and to explain."""
        with suppress(Exception), trio.move_on_after(NAMING_SECONDS):
            self._name = self._name or await self._only_model()
            self.profile = msgspec.structs.replace(self.profile, model=self._name)

    async def aclose(self) -> None:
        await self._client.close()

    async def complete(self, request: ModelRequest, on_text: Callable[[str], None] | None = None) -> ModelResponse:
        failures = 0
        while True:
            answer = Answer([tool.name for tool in request.tools], on_text)
            try:
                return await self._attempt(request, answer)
            except ModelUnavailable as error:
                failures += 1
                if answer.shown or failures > self._config.retries or error.retry_after > MAX_RETRY_SECONDS:
                    raise
                delay = max(backoff(failures, most=MAX_RETRY_SECONDS), error.retry_after * random.uniform(1, 1.1))
                self._log.info("trying again", extra={"seconds": round(delay, 1), "error": error})
            await trio.sleep(delay)

    async def _attempt(self, request: ModelRequest, answer: Answer) -> ModelResponse:
        """Every way to fail becomes a `ModelError` here."""
        endpoint = self._endpoint
        try:
            self._name = self._name or await self._only_model()
            return await self._negotiate(request, answer)
        except Refusal as refusal:
            raise explain(refusal, endpoint, self._clock.now()) from None
        except (openai.APIConnectionError, httpx2.RequestError, ssl.SSLError) as fault:
            raise explain_fault(fault, endpoint) from None
        except trio.TooSlowError:
            raise ModelUnavailable(
                f"{endpoint.label} sent nothing new for {self._config.timeout_seconds:g} s. "
                f"If the model is that slow, raise {endpoint.setting('timeout_seconds')}."
            ) from None
        except (BrokenAnswer, RecursionError) as error:
            raise ModelUnavailable(f"{endpoint.label}: {error}.") from None
        except NotAnAnswer as error:
            raise ModelError(
                f"{endpoint.label} did not answer with a chat completion ({quoted(str(error), endpoint)}). "
                f"Check {endpoint.setting('base_url')}, which usually ends in /v1."
            ) from None

    async def _negotiate(self, request: ModelRequest, answer: Answer) -> ModelResponse:
        """Ask, and ask again without whatever optional part the server objects to."""
        formats = self._formats[:] if request.output_schema is not None else []
        while True:
            body = self._body(request, formats)
            try:
                response = await self._with_any_key(to_bytes(body), answer)
            except Refusal as refusal:
                if answer.started or not self._give_way(refusal, body, formats):
                    raise
            else:
                self._takes_tools |= "tools" in body  # so a later objection is to something else
                return response

    def _body(self, request: ModelRequest, formats: list[str]) -> dict[str, Any]:
        messages = [message_json(message) for message in request.messages]
        body: dict[str, Any] = {"model": self._name, "messages": messages, **self._options}
        if limits := [limit for limit in (self._max_tokens, request.max_tokens) if limit]:
            body[self._limit_field] = min(limits)
        if request.temperature is not None and self._takes_temperature:
            body["temperature"] = request.temperature
        if formats:
            body["response_format"] = {"type": formats[0]}
            if formats[0] == "json_schema":
                body["response_format"]["json_schema"] = {"name": "answer", "schema": request.output_schema}
        if request.tools:
            body["tools"] = [tool_json(tool) for tool in request.tools]
        else:  # servers refuse these two without tools
            body.pop("tool_choice", None)
            body.pop("parallel_tool_calls", None)
        return body

    def _give_way(self, refusal: Refusal, sent: dict[str, Any], formats: list[str]) -> bool:
        if "stream_options" in sent and refusal.objects_to("stream_options", "include_usage"):
            self._options.pop("stream_options", None)
        elif "max_tokens" in sent and refusal.objects_to("max_completion_tokens"):
            self._limit_field = "max_completion_tokens"
        elif sent.get("temperature") != self._options.get("temperature") and refusal.objects_to("temperature"):
            self._takes_temperature = False  # as with reasoning models, which have one fixed value
        elif formats and refusal.objects_to("response_format", "response format", "schema", "json_object", "grammar"):
            refused = formats.pop(0)
            if refusal.objects_to(*_NOT_AT_ALL) and not refusal.objects_to("invalid schema"):
                self._formats = [kind for kind in self._formats if kind != refused]
        elif "tools" in sent and not self._takes_tools and refusal.objects_to_tools:
            raise ToolsRefused(str(explain(refusal, self._endpoint, self._clock.now())))
        else:
            return False
        return True

    async def _with_any_key(self, body: bytes, answer: Answer) -> ModelResponse:
        if not self._keys:
            return await self._exchange(body, answer, {})
        limited = None
        for _ in self._endpoint.keys:
            key = self._keys.take()
            try:
                return await self._exchange(body, answer, {"headers": {"authorization": f"Bearer {key}"}})
            except Refusal as refusal:
                if answer.started or not (refusal.blames_the_key or refusal.status == 429):
                    raise
                last, pause = refusal, retry_after(refusal.headers, self._clock.now()) or LIMITED_SECONDS
            if last.blames_the_key:
                self._log.warning("the server refuses a key", extra={"number": self._endpoint.keys.index(key) + 1})
            else:
                limited = last
            if not self._keys.rest(key, REFUSED_SECONDS if last.blames_the_key else pause):
                break
        raise limited or last  # a key that is only rate limited makes this worth waiting for

    async def _exchange(self, body: bytes, answer: Answer, options: openai.RequestOptions) -> ModelResponse:
        patience, size = self._config.timeout_seconds, 0
        try:
            with trio.fail_after(patience) as scope:
                response = await self._client.post(
                    self._chat_url, content=body, cast_to=httpx2.Response, stream=True, options=options
                )
                async with aclosing(response.aiter_bytes()) as pieces:
                    async for piece in pieces:  # to the very end, or the connection cannot be used again
                        if (size := size + len(piece)) > MAX_RESPONSE_BYTES:
                            raise ModelError(
                                f"{self._endpoint.label} sent more than {MAX_RESPONSE_BYTES >> 20} MiB. "
                                f"Set {self._endpoint.setting('max_tokens')}."
                            )
                        before = answer.progress
                        answer.feed(piece)
                        if answer.progress != before:
                            answer.signal_life()
                            scope.relative_deadline = min(patience, TAIL_SECONDS) if answer.finished else patience
        except (trio.TooSlowError, httpx2.RequestError):
            if not answer.finished:
                raise
        result = answer.end()
        return result if result.model else msgspec.structs.replace(result, model=self._name)

    async def _only_model(self) -> str:
        label, setting = self._endpoint.label, self._endpoint.setting
        with trio.fail_after(self._config.timeout_seconds):
            response = await self._client.get(self._endpoint.address("/models"), cast_to=httpx2.Response, stream=True)
            body = await read_some(response, MAX_RESPONSE_BYTES)
        try:
            names = sorted({model.id for model in msgspec.json.decode(body, type=_Listing).data or ()})
        except (msgspec.DecodeError, UnicodeDecodeError):
            raise ModelError(
                f"{label} does not list its models. Set {setting('model')}, and check {setting('base_url')}."
            ) from None
        if len(names) != 1:
            listed = quoted(", ".join(names), self._endpoint) or "none"
            raise ModelError(f"Set {setting('model')}. The models at {label} are: {listed}.")
        return names[0]
