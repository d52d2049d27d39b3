"""Generating with mistralrs. Every call here blocks."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import mistralrs

from hubbub.plugins.models.common import tool_json
from hubbub.plugins.models.local.prompt import plain_messages
from hubbub.plugins.models.local.protocol import Setup
from hubbub.schemas import (
    InputError,
    ModelError,
    ModelMessage,
    ModelRequest,
    ModelResponse,
    RequestTooLong,
    ToolCall,
    Usage,
)

# Left free to, a small model spends its tokens on white space. `lenient` skips the keywords that the grammar lacks.
_LAYOUT = {"x-guidance": {"whitespace_flexible": False, "item_separator": ", ", "key_separator": ": ", "lenient": True}}


class Engine:
    def __init__(self, setup: Setup, folder: Path) -> None:
        self._setup = setup
        quantisation = None if setup.quantisation.lower() == "none" else setup.quantisation
        try:
            template, self._special_tokens = _read_tokenizer(folder)
            which: Any = mistralrs.Which.Plain(model_id=str(folder))
            self._runner = mistralrs.Runner(which, in_situ_quant=quantisation, token_source="none", prefix_cache_n=4)
        except BaseException as error:  # a panic in Rust is not an Exception
            key = "quantisation" if "ISQ" in str(error) else "model"
            reason = str(error).partition("\n")[0].rstrip(".")
            raise InputError(f"Could not load {setup.model}: {reason}. Check `{key}` in {setup.table}.") from None
        if not template:
            raise InputError(f"{setup.model} has no chat template. Set `model` in {setup.table} to a chat model.")
        self._template_takes_tools = bool(re.search(r"\btools\b", template))
        self.context_tokens = min(setup.context_tokens, self._runner.max_sequence_length() or setup.context_tokens)

    def generate(self, request: ModelRequest) -> Iterator[str | ModelResponse]:
        """Each piece of the text, and then the whole response."""
        text, held, calls = "", "", list[ToolCall]()
        try:
            chunks: Any = self._runner.send_chat_completion_request(self._translate(request))
            for chunk in chunks:
                choice = chunk.choices[0]
                calls += [
                    ToolCall(id=call.id, name=call.function.name, arguments=call.function.arguments)
                    for call in choice.delta.tool_calls or ()
                ]
                piece, held = _hold_opening_tag(held + (choice.delta.content or ""))
                if choice.finish_reason and not calls:
                    piece += held
                if piece:
                    text += piece
                    yield piece
        except ValueError as error:
            if "sequence length" in str(error):
                raise self._too_long() from None
            raise ModelError(f"{self._setup.model} failed: {error}") from None
        yield ModelResponse(
            message=ModelMessage(role="assistant", content=text, tool_calls=tuple(calls)),
            truncated=choice.finish_reason == "length",
            usage=Usage(prompt_tokens=chunk.usage.prompt_tokens, completion_tokens=chunk.usage.completion_tokens),
            model=self._setup.model,
        )

    def _translate(self, request: ModelRequest) -> mistralrs.ChatCompletionRequest:
        tools = request.tools if self._setup.tools else ()
        messages = plain_messages(request.messages, () if self._template_takes_tools else tools, self._special_tokens)
        prompt = "\n".join(message["content"] for message in messages)
        if prompt and len(self._runner.tokenize_text(prompt, False, None)) > self.context_tokens:
            raise self._too_long()
        grammar = None if request.output_schema is None else json.dumps(request.output_schema | _LAYOUT)
        return mistralrs.ChatCompletionRequest(
            model="default",
            messages=messages,
            stream=True,
            max_tokens=min(request.max_tokens or self._setup.max_tokens, self._setup.max_tokens),
            grammar=grammar,
            grammar_type="json_schema" if grammar else None,
            temperature=self._setup.temperature if request.temperature is None else request.temperature,
            tool_schemas=[json.dumps(tool_json(tool)) for tool in tools] or None,
            tool_choice=mistralrs.ToolChoice.Auto if tools else None,
        )

    def _too_long(self) -> RequestTooLong:
        return RequestTooLong(
            f"The prompt is longer than {self.context_tokens} tokens. See `context_tokens` in {self._setup.table}."
        )


def _hold_opening_tag(text: str) -> tuple[str, str]:
    """Split off an ending that may begin a tool call: the engine parses the call, but lets its tag through."""
    before, bracket, after = text.rpartition("<")
    return (before, bracket + after) if bracket and "tool_call>".startswith(after.rstrip()) else (text, "")


def _read_tokenizer(folder: Path) -> tuple[str, list[str]]:
    """The chat template, as its source, and the special tokens."""
    path = folder / "tokenizer_config.json"
    config = json.loads(path.read_bytes()) if path.exists() else {}
    template = "".join(path.read_text("utf-8") for path in folder.glob("chat_template.*"))
    added = config.get("added_tokens_decoder", {}).values()
    return template or str(config.get("chat_template") or ""), [t["content"] for t in added if t.get("special")]
