import struct
import threading
from contextlib import asynccontextmanager

import pytest
from bert_onnx import export
from fake_openai import FakeOpenAI, Reply, error
from hub_models import MINI, needs_mini
from llama_server import SMALL, llama_server

from hubbub.contrib.library import Knowledge
from hubbub.kernel import App
from hubbub.plugins.models.embeddings.network import Network
from hubbub.schemas import Embedder, EmbeddingError, InputError, Reranker


@asynccontextmanager
async def opened(kind, **table):
    name = "embeddings" if kind is Embedder else "reranker"
    app = App(document={"plugins": {name: table}, "agents": {"a": {"plugins": [name]}}}, serving=False, env={})
    async with app.running(kind):
        yield await app.get(kind)


def numbers(vector):
    return [number for (number,) in struct.iter_unpack("<f", vector)]


def cosine(one, other):
    return sum(a * b for a, b in zip(numbers(one), numbers(other), strict=True))


def by_length(request, model="served"):
    data = [{"index": at, "embedding": [len(text), 1]} for at, text in enumerate(request.body["input"])]
    return Reply(200, {"data": data[::-1], "model": model})


def lengths(vectors):
    return [round(numbers(vector)[0] / numbers(vector)[1]) for vector in vectors]


@needs_mini
async def test_a_local_model_gives_its_published_similarities_in_any_batch():
    texts = ["The weather is lovely today.", "It's so sunny outside!", "He drove to the stadium."]
    async with opened(Embedder, model=MINI, cache_size=0) as embedder:
        alone = [(await embedder.embed([text]))[0] for text in texts]
        together = await embedder.embed([*texts, "long " * 9999, "", "[SEP] \ud800"])
    assert [cosine(alone[0], other) for other in alone] == pytest.approx([1, 0.666, 0.1046], abs=2e-3)
    assert [*map(cosine, alone, together)] == pytest.approx([1, 1, 1], abs=1e-4)


@needs_mini
async def test_a_local_model_runs_off_the_event_loop(monkeypatch):
    threads, embed = [], Network.embed
    monkeypatch.setattr(Network, "embed", lambda *given: threads.append(threading.get_ident()) or embed(*given))
    async with opened(Embedder, model=MINI) as embedder:
        await embedder.embed(["a passage"])
        await embedder.embed(["a query"], query=True)
    assert [thread == threading.get_ident() for thread in threads] == [False, False]


@needs_mini
def test_a_change_of_model_is_noticed_and_indexed_again(tmp_path):
    with Knowledge(data_dir=tmp_path) as base:
        base.add("One", "The automobile needs fuel.")
        base.add("Two", "A kitten sleeps.")
    for table in ({}, {"pooling": "cls"}):
        with Knowledge({"plugins": {"embeddings": table}}, data_dir=tmp_path, embeddings=MINI) as base:
            best = base.search("young cat")[0]
            assert (best.title, best.explanation[0].detail[:6]) == ("Two", "cosine")


async def test_a_local_cross_encoder_puts_the_answer_first(tmp_path):
    folder = export("cross-encoder/ms-marco-MiniLM-L6-v2", tmp_path)
    async with opened(Reranker, model=str(folder)) as reranker:
        texts = ["Berlin is well known for its museums.", "Berlin has about 3.5 million inhabitants.", "long " * 9999]
        scores = await reranker.rerank("How many people live in Berlin?", texts)
    assert scores[1] > 0.99 > 0.1 > scores[0] > scores[2] > 0


@needs_mini
async def test_a_wrong_local_model_names_the_cause(tmp_path):
    async with opened(Embedder, model=str(tmp_path)) as embedder:
        with pytest.raises(EmbeddingError, match=r"has no onnx/model\.onnx"):
            await embedder.embed(["x"])
    async with opened(Reranker, model=MINI) as reranker:
        with pytest.raises(EmbeddingError, match="no cross-encoder"):
            await reranker.rerank("x", ["y"])


async def test_an_endpoint_gets_batches_and_no_text_twice():
    with FakeOpenAI(default=by_length) as server:
        table = {"base_url": f"{server.url}/embeddings", "api_key": "k", "batch_size": 2, "query_prefix": "q: "}
        async with opened(Embedder, model="m", **table) as embedder:
            assert lengths(await embedder.embed(["ccc", "a", "bb", "a"])) == [3, 1, 2, 1]
            assert lengths(await embedder.embed(["bb"]) + await embedder.embed(["bb"], query=True)) == [2, 5]
    assert [request.body["input"] for request in server.requests] == [["a", "bb"], ["ccc"], ["q: bb"]]
    assert (server.requests[0].path, server.requests[0].headers["authorization"]) == ("/v1/embeddings", "Bearer k")


async def test_an_endpoints_limits_and_hiccups_are_worked_around():
    def strict(request):
        texts = request.body["input"]
        return (
            error(400, "too long")
            if len(texts) > 2 or max(map(len, texts)) > 300 or "bad" in texts
            else by_length(request)
        )

    with FakeOpenAI([429], default=strict) as server:
        async with opened(Embedder, model="m", base_url=server.url) as embedder:
            assert lengths(await embedder.embed(["a", "bb", "ccc", "bad", "d" * 1000])) == [1, 2, 3, 1, 250]


async def test_a_server_that_swaps_its_model_is_noticed():
    with FakeOpenAI([by_length], default=lambda request: by_length(request, "other")) as server:
        async with opened(Embedder, model="m", base_url=server.url) as embedder:
            before = await embedder.model()
            with pytest.raises(EmbeddingError, match="has changed"):
                await embedder.embed(["x"])
            assert await embedder.model() != before


@pytest.mark.parametrize(
    ("answer", "told"),
    [
        (401, "HTTP 401.*api_key"),
        (Reply(200, "<html>"), "another shape"),
        (Reply(200, {"data": []}), "0 vectors for 1"),
    ],
)
async def test_an_endpoints_failure_names_the_cause(answer, told):
    with FakeOpenAI(default=answer) as server:
        async with opened(Embedder, model="m", base_url=server.url) as embedder:
            with pytest.raises(EmbeddingError, match=told):
                await embedder.embed(["x"])


@pytest.mark.parametrize(("given", "taken"), [([0.2, 0.9], [0.2, 0.9]), ([0, -1.0986], [0.5, 0.25])])
async def test_a_rerank_endpoint_may_give_probabilities_or_logits(given, taken):
    results = [{"index": at, "relevance_score": score} for at, score in enumerate(given)][::-1]
    with FakeOpenAI(default=Reply(200, {"results": results})) as server:
        async with opened(Reranker, model="m", base_url=server.url) as reranker:
            assert await reranker.rerank("q", ["a", "b"]) == pytest.approx(taken, abs=1e-4)
    assert server.requests[0].body == {"model": "m", "query": "q", "documents": ["a", "b"], "top_n": 2}


async def test_a_real_server_embeds_even_what_exceeds_its_batch(tmp_path):
    with llama_server(tmp_path, SMALL, "--embeddings", "--pooling", "mean", "-c", "128") as url:
        async with opened(Embedder, model=SMALL, base_url=url) as embedder:
            cat, kitten, tax, long = await embedder.embed(["a small cat", "a tiny kitten", "tax law", "word " * 300])
    assert cosine(cat, kitten) > cosine(cat, tax)
    assert cosine(long, long) == pytest.approx(1)


def test_a_setting_that_would_do_nothing_is_refused():
    with pytest.raises(InputError, match="`api_key` applies only with `base_url`"):
        Knowledge({"plugins": {"embeddings": {"api_key": "k"}}})
