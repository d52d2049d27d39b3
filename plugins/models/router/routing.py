"""Going down a stage's chain until a model answers."""

from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager

import trio
from msgspec.structs import replace

from hubbub.kernel import Agent, Instance
from hubbub.plugins.models.router.handover import Successor, signed
from hubbub.plugins.models.router.pool import Pool, Station
from hubbub.plugins.models.router.settings import Config
from hubbub.schemas import (
    InputError,
    MalformedOutput,
    Model,
    ModelError,
    ModelProfile,
    ModelResponse,
    ModelUnavailable,
    RequestTooLong,
    Router,
    ToolsRefused,
)

Call = Callable[[Model], Awaitable[ModelResponse]]


class ChainRouter(Router):
    def __init__(self, config: Config, instance: Instance, agent: Agent, models: Sequence[Model], pool: Pool) -> None:
        self._config, self._log, self._stations = config, instance.log, pool.stations
        self._models = {model.profile.name: model for model in models}
        if not models or len(self._models) < len(models) or any(n not in self._models for _, n in config.names()):
            raise InputError(
                "`router` needs models, each with its instance's name as `profile.name`. Fix their plugin."
            )
        # Services come in the order of the first agent that lists them, which need not be this one's.
        listed = iter(name for name in agent.plugins if name in self._models)
        self._default = config.default or tuple(next(listed) if n in agent.plugins else n for n in self._models)
        self._chains = config.stages | config.custom_stages
        for name, most in config.concurrency.items():
            slots = self._stations[name].slots
            slots.total_tokens = min(slots.total_tokens, most)

    def profile(self, stage: str) -> ModelProfile:
        profiles = [self._models[name].profile for name in self._chain(stage)]
        window = min(profile.context_tokens for profile in profiles)
        return replace(
            profiles[0],
            context_tokens=window,
            answer_tokens=window - min(profile.context_tokens - profile.answer_tokens for profile in profiles),
            tools=all(profile.tools for profile in profiles),
            vision=all(profile.vision for profile in profiles),
            outage_seconds=max(profile.outage_seconds for profile in profiles),
        )

    async def route(self, stage: str, call: Call) -> ModelResponse:
        untried, errors = self._chain(stage), dict[str, ModelError]()
        while untried:
            # A resting model is the last resort: trying it is better than giving no answer.
            name = next((name for name in untried if not self._stations[name].resting(stage)), untried[0])
            others = [other for other in untried if other != name]
            try:
                if response := await self._try(name, stage, call, others):
                    return response
            except ModelError as error:
                untried, errors[name] = others, error
                if others:
                    self._log.warning("a model failed; trying the next", extra={"model": name, "error": error})
        raise _summary(errors)

    def _chain(self, stage: str) -> list[str]:
        return list(dict.fromkeys(self._chains.get(stage, self._default)))

    async def _try(self, name: str, stage: str, call: Call, others: Sequence[str]) -> ModelResponse | None:
        """None if the model went down while this call was in its queue, and another is up."""
        station, model, ticket = self._stations[name], self._models[name], object()
        _check_open(name, station)
        with trio.move_on_after(self._config.queue_seconds) as waiting:
            await station.slots.acquire_on_behalf_of(ticket)
        if waiting.cancelled_caught:
            remedy = f"Raise `concurrency.{name}` or `queue_seconds` of the router."
            raise ModelUnavailable(f"`{name}` was busy for {self._config.queue_seconds:g} s. {remedy}")
        try:
            _check_open(name, station)
            if station.resting(stage) and not all(self._stations[other].resting(stage) for other in others):
                return None
            with self._watching(station, stage):
                return await call(model) if len(self._models) == 1 else signed(await call(Successor(model)), name)
        finally:
            station.slots.release_on_behalf_of(ticket)

    @contextmanager
    def _watching(self, station: Station, stage: str) -> Iterator[None]:
        """Note in the model's health how a call ends."""
        (reachable, fit), rest = station.health(stage), self._config.rest_seconds
        began, deadline = trio.current_time(), trio.current_effective_deadline()
        trials = [health for health in (reachable, fit) if health.suspect and not health.on_trial]
        for health in trials:
            health.on_trial = True
        try:
            yield
        except ModelUnavailable as error:
            reachable.fail(began, 0 if error.retry_after else rest)  # its server knows best
            station.closed_until = max(station.closed_until, trio.current_time() + error.retry_after)
            raise
        except (RequestTooLong, ToolsRefused, MalformedOutput):
            reachable.failures = 0
            raise
        except ModelError:
            fit.fail(began, rest)
            raise
        except trio.Cancelled:
            if began < deadline <= trio.current_time():  # its caller gave up before its own time-out, as the gate does
                fit.fail(began, rest)
            raise
        else:
            reachable.failures = fit.failures = 0
        finally:
            for health in trials:
                health.on_trial = False


def _check_open(name: str, station: Station) -> None:
    if (left := station.closed_until - trio.current_time()) > 0:
        raise ModelUnavailable(f"`{name}` asked to be left alone for {left:.0f} s more.", left)


def _summary(errors: Mapping[str, ModelError]) -> ModelError:
    """Of the kind whose remedy is the quickest: a shorter request can be answered now, and an outage later."""
    if len(errors) == 1:
        return next(iter(errors.values()))
    text = " ".join(["No model answered.", *(f"[{name}] {error}" for name, error in errors.items())])
    if any(isinstance(error, RequestTooLong) for error in errors.values()):
        return RequestTooLong(text)
    if waits := [error.retry_after for error in errors.values() if isinstance(error, ModelUnavailable)]:
        return ModelUnavailable(text, min(waits))
    answers = [error.text for error in errors.values() if isinstance(error, MalformedOutput)]
    return MalformedOutput(text, answers[0]) if answers else ModelError(text)
