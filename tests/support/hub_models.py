"""The real models that tests read from the Hugging Face cache. Run as a script, it downloads them: 7.3 GB."""

from contextlib import suppress
from pathlib import Path

import pytest
from huggingface_hub import snapshot_download

MINI = "Xenova/all-MiniLM-L6-v2"
SMOL = "HuggingFaceTB/SmolLM3-3B"
MODELS = (
    MINI,
    SMOL,
    "HuggingFaceTB/SmolLM2-135M-Instruct",
    "cross-encoder/ms-marco-MiniLM-L6-v2",
    "distilbert/distilbert-base-uncased-finetuned-sst-2-english",
    "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
)
MISSING = "needs Hugging Face models"


def _files(name):
    """Those without which it cannot be used. A download that was cut short leaves some of them."""
    if name == SMOL:
        return ["chat_template.jinja", *(f"model-0000{shard}-of-00002.safetensors" for shard in (1, 2))]
    return ["onnx/model.onnx" if name == MINI else "model.safetensors"]


def download(name, **options):
    files = ["config.json", "tokenizer.json", "tokenizer_config.json", *_files(name)]
    return Path(snapshot_download(name, allow_patterns=files, **options))


def _cached(name):
    with suppress(OSError):
        folder = download(name, local_files_only=True)
        if all((folder / file).exists() for file in _files(name)):
            return folder
    return None


def fetched(name):
    """Its folder. The network is used only if the cache lacks it."""
    return _cached(name) or download(name)


def model_folder(name):
    """Skips the test if the model is not in the cache: on a slow line, a download would outlast its time limit."""
    return _cached(name) or pytest.skip(MISSING)


needs_mini = pytest.mark.skipif(not _cached(MINI), reason=MISSING)

if __name__ == "__main__":
    for model in MODELS:
        fetched(model)
