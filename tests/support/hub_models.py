"""The real models that tests read from the Hugging Face cache. Run as a script, it downloads them: 1.2 GB."""

from contextlib import suppress
from pathlib import Path

import pytest
from huggingface_hub import snapshot_download

MINI = "Xenova/all-MiniLM-L6-v2"
MODELS = (
    MINI,
    "HuggingFaceTB/SmolLM2-135M-Instruct",
    "cross-encoder/ms-marco-MiniLM-L6-v2",
    "distilbert/distilbert-base-uncased-finetuned-sst-2-english",
    "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
)
MISSING = "needs Hugging Face models"


def _weights(name):
    return "onnx/model.onnx" if name == MINI else "model.safetensors"


def download(name, **options):
    files = ["config.json", "tokenizer.json", "tokenizer_config.json", _weights(name)]
    return Path(snapshot_download(name, allow_patterns=files, **options))


def _cached(name):
    with suppress(OSError):
        if ((folder := download(name, local_files_only=True)) / _weights(name)).exists():
            return folder
    return None


def model_folder(name):
    """Skips the test if the model is not in the cache: on a slow line, a download would outlast its time limit."""
    return _cached(name) or pytest.skip(MISSING)


needs_mini = pytest.mark.skipif(not _cached(MINI), reason=MISSING)

if __name__ == "__main__":
    for model in MODELS:
        _cached(model) or download(model)
