"""A transformer in ONNX form, with its tokenizer. Everything here blocks."""

import hashlib
import json
import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # read when it is imported
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")

import numpy as np
import onnxruntime  # type: ignore[import-untyped]
import tokenizers

from hubbub.plugins.models.common.hub import model_folder
from hubbub.plugins.models.embeddings.settings import LocalModel
from hubbub.schemas import InputError

BATCH_TOKENS = 1024  # on a CPU, larger batches only cost memory
MOST_CHARACTERS = 12  # in a token, so that no time goes on text that would be cut

_FILES = ("onnx/model.onnx", "model.onnx")
_POOLINGS = {"cls": "pooling_mode_cls_token", "last": "pooling_mode_lasttoken"}


class Network:
    def __init__(self, config: LocalModel, base: Path, table: str) -> None:
        names = (config.file,) if config.file else _FILES

        def missing(folder: Path) -> str:
            has_graph = any((folder / name).is_file() for name in names)
            return names[0] if not has_graph else "" if (folder / "tokenizer.json").is_file() else "tokenizer.json"

        needed = ["tokenizer.json", "config.json", "1_Pooling/config.json", *names, *(f"{name}_data" for name in names)]
        folder = model_folder(config.model, base, f"`model` in {table}", needed, missing)
        if lacks := missing(folder):
            raise InputError(f"{config.model} has no {lacks}. Set `model` in {table} to an ONNX export, or set `file`.")
        graph = next(folder / name for name in names if (folder / name).is_file())
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = config.threads, 4
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        self._session = onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])
        self._declared = _settings(folder / "config.json")
        positions = self._declared.get("max_position_embeddings", 512)
        self._most = min(config.max_tokens, positions - 2)  # RoBERTa's first two are reserved
        tokenizer = tokenizers.Tokenizer.from_file(str(folder / "tokenizer.json"))
        tokenizer.padding, tokenizer.truncation = None, tokenizers.Truncation(max_length=self._most)
        self._tokenizer, self._batch_size = tokenizer.compile(), config.batch_size
        declared = _settings(folder / "1_Pooling" / "config.json")
        self.pooling = next((name for name, key in _POOLINGS.items() if declared.get(key)), "mean")
        self.fingerprint = _fingerprint(graph)

    def embed(self, texts: Sequence[str], pooling: str) -> list[list[float]]:
        def pooled(output: Any, length: int) -> Any:
            if output.ndim == 1:
                return output
            return (
                output[0] if pooling == "cls" else output[length - 1] if pooling == "last" else output[:length].mean(0)
            )

        return self._run([*map(self._cut, texts)], lambda output, length: pooled(output, length).tolist())

    def score(self, query: str, texts: Sequence[str]) -> list[float]:
        """Logits."""

        def logit(output: Any, _: int) -> float:
            if output.size > 2:
                raise ValueError("it gives vectors, so it is no cross-encoder")
            return float(output.item() if output.size == 1 else output[1] - output[0])

        return self._run([(self._cut(query), self._cut(text)) for text in texts], logit)

    def classify(self, texts: Sequence[str]) -> list[dict[str, float]]:
        """The probability of each label. A model that may give several labels at once rates each by itself."""
        names = self._declared.get("id2label", {})
        several = self._declared.get("problem_type") == "multi_label_classification"

        def probabilities(logits: Any, _: int) -> dict[str, float]:
            if logits.ndim != 1 or (names and len(names) != len(logits)):
                raise ValueError("it gives no score for each label, so it is no sequence classifier")
            odds = np.exp(logits - logits.max())
            shares = (1 + np.tanh(logits / 2)) / 2 if several or len(logits) == 1 else odds / odds.sum()
            return {names.get(str(at), f"LABEL_{at}"): float(share) for at, share in enumerate(shares)}

        return self._run([*map(self._cut, texts)], probabilities)

    def _cut(self, text: str) -> str:
        return text[: self._most * MOST_CHARACTERS]

    def _run(self, inputs: Sequence[str | tuple[str, str]], read: Callable[[Any, int], Any]) -> list[Any]:
        """Texts of like length share a batch, so that little of it is padding."""
        encodings = [self._tokenizer.encode(each, encode_special_tokens=True) for each in inputs]
        waiting, results = sorted(range(len(inputs)), key=lambda place: -len(encodings[place])), dict[int, Any]()
        while waiting:
            width = len(encodings[waiting[0]])
            count = min(max(BATCH_TOKENS // width, 1), self._batch_size)
            batch, waiting = waiting[:count], waiting[count:]
            ids, kinds, mask = np.zeros((3, len(batch), width), np.int64)
            for row, encoding in enumerate(encodings[place] for place in batch):
                length = len(encoding)
                ids[row, :length], kinds[row, :length], mask[row, :length] = encoding.ids, encoding.type_ids, 1
            feed = {"input_ids": ids, "token_type_ids": kinds, "attention_mask": mask}
            outputs = self._session.run(None, {each.name: feed[each.name] for each in self._session.get_inputs()})
            results |= {place: read(outputs[0][row], len(encodings[place])) for row, place in enumerate(batch)}
        return [results[place] for place in range(len(inputs))]


def _settings(path: Path) -> dict[str, Any]:
    return dict(json.loads(path.read_bytes())) if path.is_file() else {}


def _fingerprint(graph: Path) -> str:
    """From samples of the weights, so it is the same for a copy, and quick for gigabytes."""
    digest = hashlib.blake2b(digest_size=8)
    for path in filter(Path.is_file, (graph, Path(f"{graph}_data"))):
        with path.open("rb") as file:
            for start in range(0, size := path.stat().st_size, size // 64 + 1):
                file.seek(start)
                digest.update(file.read(4096))
    return digest.hexdigest()
