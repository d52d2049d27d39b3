"""Fits the heads of `emotion` on EmoBank's training split, and writes them into the plugin.

python tests/evals/train_emotion.py DATA [--english MODEL] [--multilingual MODEL] [--validate]

A MODEL is a Hugging Face name or a folder. With --validate it writes nothing, and prints Pearson r over five folds
that keep each document's sentences together. The constants below were chosen by that.
"""

import argparse
import json
import zlib
from collections import Counter
from pathlib import Path

import msgspec
import numpy as np

from hubbub.plugins.models.embeddings.network import Network
from hubbub.plugins.models.embeddings.settings import LocalModel
from hubbub.plugins.social.emotion import weights
from hubbub.plugins.social.emotion.features import cue_features, word_features
from hubbub.plugins.social.emotion.reading import read

AXES = ("valence", "arousal", "dominance")
PENALTY = 3
LEAST_SENTENCES = 5
MOST_FEATURES = 6000
FOLDS = 5


def ridge(rows, ratings):
    """The weights of each feature, by conjugate gradients over the sparse rows."""
    names = {name: at for at, name in enumerate(sorted({name for row in rows for name in row}))}
    cells = [(at, names[name], value) for at, row in enumerate(rows) for name, value in row.items()]
    row_of, column_of, values = map(np.array, zip(*cells, strict=True))

    def transposed_times(vector):
        return np.bincount(column_of, values * vector[row_of], len(names))

    def solve(target):
        solution, residual = np.zeros(len(names)), transposed_times(target)
        direction = residual
        while (size := residual @ residual) > 1e-6:
            image = transposed_times(np.bincount(row_of, values * direction[column_of], len(rows)))
            image += PENALTY * direction
            step = size / (direction @ image)
            solution, residual = solution + step * direction, residual - step * image
            direction = residual + (residual @ residual) / size * direction
        return solution

    return dict(zip(names, np.column_stack([*map(solve, ratings.T)]), strict=True))


def only(rows, names):
    return [{name: value for name, value in row.items() if name in names} for row in rows]


def whole(numbers):
    return tuple(round(weights.UNIT * float(number)) for number in numbers)


def fit_words(readings, ratings):
    """The file stays small: the features that matter most are kept, and fitted again."""
    rows = [cue_features(reading) | word_features(reading) for reading in readings]
    counts = Counter(name for row in rows for name in row)
    first = ridge(only(rows, {name for name, count in counts.items() if count >= LEAST_SENTENCES}), ratings)
    worth = {name: np.abs(found) @ (2, 1, 1) * counts[name] ** 0.25 for name, found in first.items()}
    final = ridge(only(rows, {*sorted(worth, key=worth.get)[-MOST_FEATURES:]}), ratings)
    return weights.Head(features={name: whole(found) for name, found in final.items()})


def fit_vectors(readings, vectors, ratings, **about):
    rows = [*map(cue_features, readings)]
    names = sorted({name for row in rows for name in row})
    table = np.hstack([[[row.get(name, 0) for name in names] for row in rows], vectors])
    found = np.linalg.solve(table.T @ table + PENALTY * np.eye(table.shape[1]), table.T @ ratings)
    features = dict(zip(names, map(whole, found), strict=False))
    return weights.Head(features=features, vector=tuple(map(whole, found[len(names) :].T)), **about)


def embedded(model, texts):
    network = Network(LocalModel(model=model, threads=1), Path(), "the arguments")
    vectors = np.array(network.embed(texts, network.pooling))
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def document(row):
    """Each headline is one by itself."""
    return row["id"] if row["id"].startswith("SemEval") else row["id"].rsplit("_", 2)[0]


def validate(name, fit, rows, readings, vectors, ratings):
    folds, guesses = np.array([zlib.crc32(document(row).encode()) % FOLDS for row in rows]), np.zeros_like(ratings)
    for fold in range(FOLDS):
        head = fit(np.flatnonzero(folds != fold))
        for at in np.flatnonzero(folds == fold):
            guesses[at] = head.judge(cue_features(readings[at]) | word_features(readings[at]), vectors[at])[:3]
    print(name, *(f"{axis} {np.corrcoef(guesses[:, at], ratings[:, at])[0, 1]:.3f}" for at, axis in enumerate(AXES)))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--english", default=f"Xenova/{weights.EMBEDDERS[0]}")
    parser.add_argument("--multilingual", default=f"sentence-transformers/{weights.EMBEDDERS[1]}")
    parser.add_argument("--validate", action="store_true")
    given = parser.parse_args()
    rows = [json.loads(line) for line in (given.data / "train.jsonl").read_text("utf-8").splitlines()]
    readings = np.array([read(row["text"]) for row in rows])
    ratings = np.array([[row[axis] - 3 for axis in AXES] for row in rows])

    def finish(name, fit, vectors):
        if given.validate:
            return validate(name, fit, rows, readings, vectors, ratings)
        Path(weights.__file__).with_name(f"{name}.json").write_bytes(msgspec.json.encode(fit(slice(None))) + b"\n")

    def finish_embedder(name, model, multilingual):
        vectors = embedded(model, [*(reading.prose or "." for reading in readings), weights.PROBE])
        about = {"probe": whole(vectors[-1]), "multilingual": multilingual}
        finish(name, lambda part: fit_vectors(readings[part], vectors[:-1][part], ratings[part], **about), vectors)

    finish("words", lambda part: fit_words(readings[part], ratings[part]), [()] * len(rows))
    finish_embedder(weights.EMBEDDERS[0], given.english, multilingual=False)
    finish_embedder(weights.EMBEDDERS[1], given.multilingual, multilingual=True)


if __name__ == "__main__":
    main()
