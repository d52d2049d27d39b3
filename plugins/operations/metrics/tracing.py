"""Spans for turns, model calls and tool calls, in OpenTelemetry's GenAI conventions. They hold nobody's words."""

from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Mapping
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass
from importlib.metadata import version

import trio
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from opentelemetry.trace import Span, SpanKind, StatusCode, Tracer

from hubbub.kernel import middleware
from hubbub.plugins.operations.metrics.settings import Config
from hubbub.schemas import MODEL_CALL, TOOL_CALL, TURN, ModelCall, ModelResponse, Outcome, ToolRequest, ToolResult, Turn

FLUSH_SECONDS = 3


@dataclass(frozen=True)
class Spans:
    tracer: Tracer

    @contextmanager
    def of(
        self,
        operation: str,
        subject: str,
        attributes: Mapping[str, str | float | None],
        kind: SpanKind = SpanKind.INTERNAL,
    ) -> Iterator[Span]:
        """An exception leaves its class alone, since its text may quote a chat."""
        given = {f"gen_ai.{name}": value for name, value in attributes.items() if value is not None}
        with self.tracer.start_as_current_span(
            f"{operation} {subject}",
            kind=kind,
            attributes={"gen_ai.operation.name": operation, **given},
            record_exception=False,
            set_status_on_exception=False,
        ) as span:
            try:
                yield span
            except Exception as error:
                _failed(span, type(error).__name__)
                raise


def _failed(span: Span, kind: str) -> None:
    span.set_attribute("error.type", kind)
    span.set_status(StatusCode.ERROR)


@asynccontextmanager
async def open_spans(config: Config) -> AsyncIterator[Spans]:
    provider = TracerProvider(resource=Resource.create({"service.name": config.service_name}), shutdown_on_exit=False)
    provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter(config.traces_url, headers=config.headers)))
    try:
        yield Spans(provider.get_tracer("hubbub", version("hubbub")))
    finally:
        with trio.move_on_after(FLUSH_SECONDS, shield=True):
            await trio.to_thread.run_sync(provider.shutdown, abandon_on_cancel=True)


@middleware(TURN, "observe")
async def trace_turn(turn: Turn, call_next: Callable[[Turn], Awaitable[Outcome]], spans: Spans) -> Outcome:
    """A turn that suspends has a span for each stretch in which it ran."""
    about = {"provider.name": "hubbub", "agent.name": turn.agent, "conversation.id": turn.chat.scope.id}
    with spans.of("invoke_agent", turn.agent, about) as span:
        span.set_attribute("hubbub.turn.id", turn.id)
        if (outcome := await call_next(turn)).status == "FAILED":
            _failed(span, outcome.reason)
        return outcome


@middleware(MODEL_CALL, "observe")
async def trace_model(
    call: ModelCall, call_next: Callable[[ModelCall], Awaitable[ModelResponse]], spans: Spans
) -> ModelResponse:
    model, request = call.model.model or call.model.name, call.request
    about = {
        "provider.name": call.model.name,
        "request.model": model,
        "request.max_tokens": request.max_tokens,
        "request.temperature": request.temperature,
        "conversation.id": call.turn.chat.scope.id if call.turn else None,
    }
    with spans.of("chat", model, about, SpanKind.CLIENT) as span:
        response = await call_next(call)
        ending = "length" if response.truncated else "tool_calls" if response.message.tool_calls else "stop"
        span.set_attributes(
            {
                "hubbub.stage": request.stage,
                "gen_ai.response.model": response.model or model,
                "gen_ai.response.finish_reasons": [ending],
                "gen_ai.usage.input_tokens": response.usage.prompt_tokens,
                "gen_ai.usage.output_tokens": response.usage.completion_tokens,
                "gen_ai.usage.cache_read.input_tokens": response.usage.cached_tokens,
            }
        )
        return response


@middleware(TOOL_CALL, "observe")
async def trace_tool(
    request: ToolRequest, call_next: Callable[[ToolRequest], Awaitable[ToolResult]], spans: Spans
) -> ToolResult:
    name = request.tool.spec.name
    with spans.of("execute_tool", name, {"tool.name": name, "tool.type": "function"}) as span:
        if (result := await call_next(request)).status != "ok":
            _failed(span, result.status)
        return result
