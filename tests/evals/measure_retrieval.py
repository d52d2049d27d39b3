"""Recall of `history search` and `knowledge search`, through the installed command and with no chat model.

python tests/evals/measure_retrieval.py FOLDER [--embeddings MODEL] [--sets locomo hotpotqa musique cmrc2018]

FOLDER has `memory/` (LoCoMo) and `retrieval/`. Each question's recall is the share of its evidence in the top k.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from datetime import datetime
from itertools import groupby
from pathlib import Path
from statistics import mean

HUBBUB = Path(sys.executable).with_name("hubbub")
SETS = ("locomo", "hotpotqa", "musique", "cmrc2018")


def rows(path):
    return [json.loads(line) for line in path.read_text("utf-8").splitlines()]


def hubbub(home, *arguments, lines=()):
    typed = "".join(f"{' '.join(line.split())}\n" for line in lines)
    done = subprocess.run(
        [HUBBUB, *map(str, arguments), "--json"], cwd=home, input=typed, encoding="utf-8", stdout=-1, check=True
    )
    return [json.loads(line) for line in done.stdout.splitlines()]


def recalls(results, evidence):
    return [
        len({hit["id"] for hit in hits} & {*gold}) / len(gold) for hits, gold in zip(results, evidence, strict=True)
    ]


def log_line(turn, bare):
    line = {"id": turn["id"], "sender": turn["speaker"], "text": turn["text"]}
    if not bare:
        line["time"] = datetime.strptime(turn["date"], "%I:%M %p on %d %B, %Y").isoformat()
        line["text"] += f" [{turn['image_caption']}]" if turn["image_caption"] else ""
    return json.dumps(line)


def locomo(home, folder, bare):
    scores, questions = [], rows(folder / "questions.jsonl")
    for chat, turns in groupby(rows(folder / "turns.jsonl"), key=lambda turn: turn["conversation"]):
        hubbub(home, "history", "import", "-", "--chat", chat, lines=[log_line(turn, bare) for turn in turns])
        asked = [one for one in questions if one["conversation"] == chat and one["evidence"]]
        found = hubbub(
            home, "history", "search", "-", "--chat", chat, "--top", 10, lines=[q["question"] for q in asked]
        )
        scores += recalls(found, [one["evidence"] for one in asked])
    return scores


def passages(home, folder):
    hubbub(home, "knowledge", "add", folder / "corpus.jsonl")
    asked = rows(folder / "queries.jsonl")
    found = hubbub(home, "knowledge", "search", "-", "--top", 5, lines=[one["question"] for one in asked])
    return recalls(found, [one["gold"] for one in asked])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--embeddings", metavar="MODEL")
    parser.add_argument("--sets", nargs="+", choices=SETS, default=SETS)
    parser.add_argument("--bare", action="store_true", help="Import LoCoMo without its dates and image captions.")
    options = parser.parse_args()
    plugins = ["knowledge", *["embeddings"] * bool(options.embeddings)]
    config = f'[agents.a]\nextends = "standard"\nplugins = {json.dumps(plugins)}\n'
    config += f"[plugins.embeddings]\nmodel = {json.dumps(options.embeddings)}\n" * bool(options.embeddings)
    data = options.folder.resolve()
    for name in options.sets:
        with tempfile.TemporaryDirectory() as home:
            Path(home, "plugins.toml").write_text(config)
            is_chat = name == "locomo"
            scores = (
                locomo(home, data / "memory", options.bare) if is_chat else passages(home, data / "retrieval" / name)
            )
        print(
            f"{name}: recall@{10 if is_chat else 5} {100 * mean(scores):.1f} over {len(scores):,} questions", flush=True
        )


if __name__ == "__main__":
    main()
