"""The part of OpenAI's chat API that is served. Other fields of a request are ignored."""

from typing import Annotated, Any, Literal, Self

from msgspec import Meta, Struct

from hubbub.schemas import Usage

FinishReason = Literal["stop", "length", "content_filter"]


class ImageUrl(Struct):
    url: Annotated[str, Meta(description="A data: URL. Nothing is downloaded.")]


class InputAudio(Struct):
    data: bytes
    format: str


class InputFile(Struct):
    file_data: Annotated[str, Meta(description="A data: URL, or base64.")]
    filename: str = ""


class TextPart(Struct, tag="text"):
    text: str


class RefusalPart(Struct, tag="refusal"):
    refusal: str


class ImagePart(Struct, tag="image_url"):
    image_url: ImageUrl | str


class AudioPart(Struct, tag="input_audio"):
    input_audio: InputAudio


class FilePart(Struct, tag="file"):
    file: InputFile


ContentPart = TextPart | RefusalPart | ImagePart | AudioPart | FilePart


class ChatMessage(Struct):
    role: Literal["system", "developer", "user", "assistant", "tool", "function"]
    content: str | list[ContentPart] | None = None


class JsonSchema(Struct):
    schema: dict[str, Any] | None = None


class ResponseFormat(Struct):
    type: Literal["text", "json_object", "json_schema"]
    json_schema: JsonSchema | None = None


class StreamOptions(Struct):
    include_usage: bool | None = None


class CompletionRequest(Struct):
    model: Annotated[str, Meta(description="An agent's name.")]
    messages: Annotated[list[ChatMessage], Meta(min_length=1, max_length=10_000)]
    stream: bool | None = None
    stream_options: StreamOptions | None = None
    response_format: ResponseFormat | None = None
    n: Literal[1] | None = None
    tool_choice: str | dict[str, Any] | None = None


class TokenDetails(Struct):
    cached_tokens: int


class Tokens(Struct):
    """Of all the model calls of a turn."""

    prompt_tokens: int
    completion_tokens: int
    total_tokens: int
    prompt_tokens_details: TokenDetails

    @classmethod
    def of(cls, usage: Usage) -> Self:
        total = usage.prompt_tokens + usage.completion_tokens
        return cls(usage.prompt_tokens, usage.completion_tokens, total, TokenDetails(usage.cached_tokens))


class Answer(Struct):
    content: str
    role: Literal["assistant"] = "assistant"
    refusal: None = None


class Choice(Struct):
    message: Answer
    finish_reason: FinishReason
    index: int = 0
    logprobs: None = None


class Completion(Struct, kw_only=True):
    id: str
    object: Literal["chat.completion"] = "chat.completion"
    created: int
    model: str
    choices: list[Choice]
    usage: Tokens


class Delta(Struct, omit_defaults=True):
    role: Literal["assistant"] | None = None
    content: str | None = None


class ChunkChoice(Struct):
    delta: Delta
    finish_reason: FinishReason | None = None
    index: int = 0


class CompletionChunk(Struct, kw_only=True):
    id: str
    object: Literal["chat.completion.chunk"] = "chat.completion.chunk"
    created: int
    model: str
    choices: list[ChunkChoice]
    usage: Tokens | None = None


class Model(Struct, kw_only=True):
    """An agent."""

    id: str
    object: Literal["model"] = "model"
    created: int
    owned_by: str = "hubbub"


class ModelList(Struct, kw_only=True):
    object: Literal["list"] = "list"
    data: list[Model]
