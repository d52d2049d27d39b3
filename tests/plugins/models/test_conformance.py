"""`openai` and `scripted` under the conformance suite for models."""

import math
import threading

import pytest
from fake_openai import FakeOpenAI, Reply, Stream, chunk, error

from hubbub.contrib.testing import Provider
from hubbub.contrib.testing.models import ModelSuite, Script
from hubbub.schemas import (
    ModelError,
    ModelMessage,
    ModelRequest,
    ModelResponse,
    ModelUnavailable,
    RequestTooLong,
    ToolCall,
    ToolSpec,
)


def delta(index, piece):
    if isinstance(piece, str):
        return {"content": piece}
    function = {"name": piece.name, "arguments": piece.arguments}
    return {"tool_calls": [{"index": index, "id": piece.id, "type": "function", "function": function}]}


def message(sent):
    calls = tuple(ToolCall(id=call["id"], **call["function"]) for call in sent.get("tool_calls", ()))
    return ModelMessage(
        role=sent["role"], content=sent["content"] or "", tool_calls=calls, tool_call_id=sent.get("tool_call_id", "")
    )


class OverHttp(Script):
    def __init__(self, server):
        self.server = server

    def answer(self, *pieces, ending="stop"):
        deltas = [delta(index, piece) for index, piece in enumerate(pieces)]
        if ending == "break":
            self.server.script(Reply(body=[*map(chunk, deltas)], hang_up=True))
        elif ending == "stall":
            self.server.script([*deltas, threading.Event()])
        else:
            self.server.script(Stream(deltas, "length" if ending == "length" else None))

    def fail(self, failure):
        too_long = error(400, "Too much.", code="context_length_exceeded")
        self.server.default = {"down": 503, "too_long": too_long, "refused": 401}[failure]

    def received(self):
        body = self.server.requests[-1].body
        tools = tuple(ToolSpec(**tool["function"]) for tool in body.get("tools", ()))
        return ModelRequest(messages=tuple(map(message, body["messages"])), tools=tools)


class TestOpenAI(ModelSuite):
    @pytest.fixture
    def script(self):
        with FakeOpenAI() as server:
            yield OverHttp(server)

    @pytest.fixture
    def provider(self, script, tmp_path):
        return Provider({"use": "openai", "base_url": script.server.url, "model": "fake", "retries": 1}, tmp_path)


class InProcess(Script):
    def __init__(self, model):
        self.model = model

    def answer(self, *pieces, ending="stop"):
        if ending == "length":
            cut = ModelMessage(role="assistant", content="".join(pieces))
            self.model.script(ModelResponse(message=cut, truncated=True))
        else:
            self.model.script([*pieces, *{"stop": [], "stall": [math.inf], "break": [ModelUnavailable("cut")]}[ending]])

    def fail(self, failure):
        kinds = {"down": ModelUnavailable, "too_long": RequestTooLong, "refused": ModelError}
        self.model.otherwise = kinds[failure](failure)

    def received(self):
        return self.model.requests[-1]


class TestScripted(ModelSuite):
    @pytest.fixture
    def script(self, model):
        return InProcess(model)

    @pytest.fixture
    def provider(self, tmp_path):
        return Provider({"use": "scripted"}, tmp_path)
