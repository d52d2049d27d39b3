"""The addressee task on the IRC logs of Kummerfeld et al. (ACL 2019), as JSONL with each line's `parents`."""

import json
import random
import re
from collections import Counter
from pathlib import Path

from hubbub.plugins.conversation.reply_policy.features import Scene
from hubbub.plugins.conversation.reply_policy.lines import WINDOW, Transcript
from hubbub.plugins.conversation.reply_policy.words import fold


def logs(folder):
    if not (paths := sorted(Path(folder).glob("*.jsonl"))):
        raise SystemExit(f"{folder} holds no .jsonl logs")
    return paths


def read(path):
    """A log's messages, each with `gold`: the senders of its parents, or None if it is not annotated."""
    rows = [json.loads(line) for line in path.read_text("utf-8").split("\n") if line]
    senders, minutes, last = {row["id"]: row["sender"] for row in rows}, 0, None
    for row in rows:
        now = int(row["time"][:2]) * 60 + int(row["time"][3:])
        minutes, last = minutes + (0 if last is None else (now - last) % 720), now
        row["seconds"] = minutes * 60
        row["gold"] = None if row["parents"] is None else {senders.get(parent) for parent in row["parents"]}
    return [row for row in rows if not row["system"]]


def bots(rows):
    """Everyone with 8 annotated messages takes a turn as the bot."""
    counts = Counter(row["sender"] for row in rows if row["gold"] is not None)
    return sorted(sender for sender, count in counts.items() if count >= 8)


def cases(rows):
    """Each (message, bot) to decide: the bot wrote one of the 50 messages before it."""
    chosen = set(bots(rows))
    for index, row in enumerate(rows):
        if row["gold"] is not None:
            present = {earlier["sender"] for earlier in rows[max(index - WINDOW, 0) : index]}
            yield from ((row, bot) for bot in sorted(present & chosen - {row["sender"]}))


def scenes(rows, bot=None):
    """Each annotated message with its scene. The lines of `bot` say whom they answer, as a live agent's do."""
    transcript = Transcript({})
    for row in rows:
        to = (row["gold"] or set()) - {None} if row["sender"] == bot else ()
        line = transcript.read(row["sender"], row["text"], row["seconds"], to)
        if row["gold"] is not None:
            yield row, Scene(transcript.lines, line)
        transcript.add(line, row["sender"])


def small_groups(rows, seed):
    """For each bot, the log as a small group where nobody types names: (bot, message, scene).

    It keeps the bot's conversations and a fifth of the others, and drops each opening "nick:".
    """
    nicks, chance = {fold(row["sender"]) for row in rows}, random.Random(seed)
    rows, thread = [row for row in rows if row["gold"] is not None], {}
    for row in rows:
        thread[row["id"]] = next((thread[parent] for parent in row["parents"] if parent in thread), row["id"])
    bare = [row | {"text": _without_nick(row["text"], nicks)} for row in rows]
    for bot in bots(rows):
        kept = {thread[row["id"]] for row in rows if row["sender"] == bot}
        kept |= {root for root in sorted(set(thread.values())) if chance.random() < 0.2}
        for row, scene in scenes([row for row in bare if thread[row["id"]] in kept], bot):
            if row["sender"] != bot and bot in scene.spoke:
                yield bot, row, scene


def _without_nick(text, nicks):
    found = re.match(r"([^\s:,]+)[\s:,]+", text)
    return text[found.end() :] if found and fold(found[1]) in nicks else text


def figures(pairs):
    """Precision, recall and F1 of (said, gold) pairs, as a line."""
    counts = Counter((bool(said), bool(gold)) for said, gold in pairs)
    hit, false, missed = counts[True, True], counts[True, False], counts[False, True]
    precision, recall = 100 * hit / max(hit + false, 1), 100 * hit / max(hit + missed, 1)
    f1 = 200 * hit / max(2 * hit + false + missed, 1)
    return f"precision {precision:.1f}  recall {recall:.1f}  F1 {f1:.1f}  ({counts.total():,} decisions)"
