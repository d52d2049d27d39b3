"""Pearson r of `hubbub emotion`, through the installed command: on EmoBank, and on a model-labelled Chinese set.

python tests/evals/measure_emotion.py DATA [--split dev] [--embeddings MODEL]... [--classifier MODEL]...
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import correlation

AXES = ("valence", "arousal", "dominance")
CHINESE = Path(__file__).with_name("emotion_zh.jsonl")


def config(plugin, model):
    place = str(Path(model).resolve()) if Path(model).is_dir() else model
    table = f"[plugins.{plugin}]\nmodel = {json.dumps(place)}\nthreads = 1\n" if plugin else ""
    return f'{table}[agents.a]\nextends = "standard"\nplugins = {["emotion", *[plugin] * bool(plugin)]}\n'


def appraised(texts, plugin, model):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "plugins.toml").write_text(config(plugin, model), "utf-8")
        command = [Path(sys.executable).with_name("hubbub"), "emotion", "--json", "-"]
        lines = "".join(" ".join(text.split()) + "\n" for text in texts)
        run = subprocess.run(command, input=lines, cwd=folder, stdout=subprocess.PIPE, encoding="utf-8", check=True)
    return [json.loads(line) for line in run.stdout.splitlines()]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--split", default="dev")
    parser.add_argument("--embeddings", action="append", default=[])
    parser.add_argument("--classifier", action="append", default=[])
    given = parser.parse_args()
    setups = [(plugin, model) for plugin in ("embeddings", "classifier") for model in getattr(given, plugin)]
    for plugin, model in [("", "default"), *setups]:
        for path in (given.data / f"{given.split}.jsonl", CHINESE):
            rows, start = [json.loads(line) for line in path.read_text("utf-8").splitlines()], time.perf_counter()
            found = appraised([row["text"] for row in rows], plugin, model)
            scores = (f"{a} {correlation([r[a] for r in rows], [f[a] for f in found]):.3f}" for a in AXES)
            print(model, path.name, f"n {len(rows)}", *scores, f"{time.perf_counter() - start:.1f} s", sep="  ")


if __name__ == "__main__":
    main()
