"""The settings of `embeddings`, `reranker` and `classifier`."""

import re
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, NonNegativeInt, PositiveFloat, PositiveInt, SecretStr, model_validator

from hubbub.kernel import Settings
from hubbub.plugins.models.common.pasted import clean_key, clean_url


def _base(url: str) -> str:
    return re.sub(r"/(embeddings|rerank)(?=$|\?)", "", clean_url(url))


class LocalModel(Settings):
    model: str = Field(min_length=1)
    batch_size: PositiveInt = 32
    file: str | None = None
    max_tokens: int = Field(256, ge=16)
    threads: PositiveInt = 2


class Source(LocalModel):
    """A local model, or one on a server."""

    base_url: Annotated[str, AfterValidator(_base)] | None = None
    api_key: Annotated[SecretStr, AfterValidator(clean_key)] | None = None
    timeout_seconds: PositiveFloat = 60

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        local, remote = {"file", "max_tokens", "threads", "pooling"}, {"api_key", "timeout_seconds", "dimensions"}
        if stray := sorted(self.model_fields_set & (local if self.base_url else remote)):
            raise ValueError(f"`{stray[0]}` applies only {'without' if self.base_url else 'with'} `base_url`")
        if not self.model.strip() or (self.base_url and "model" not in self.model_fields_set):
            raise ValueError("`model` should name a model")
        return self


class EmbeddingsConfig(Source):
    model: str = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
    pooling: Literal["mean", "cls", "last"] | None = None
    dimensions: PositiveInt | None = None
    query_prefix: str = ""
    passage_prefix: str = ""
    cache_size: NonNegativeInt = 2000


class RerankerConfig(Source):
    model: str = "cross-encoder/mmarco-mMiniLMv2-L12-H384-v1"
    max_tokens: int = Field(384, ge=16)
