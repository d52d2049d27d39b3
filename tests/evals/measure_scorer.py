"""Measure the reply policy's scorer. Usage: .venv/bin/python tests/evals/measure_scorer.py DEV_FOLDER"""

import json
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import irc

from hubbub.plugins.conversation.reply_policy.scorer import score
from hubbub.plugins.conversation.reply_policy.settings import Rules
from hubbub.plugins.conversation.reply_policy.words import fold


def simulated(path, nicks):
    """`addressed` by message and nick, from the installed command with its default settings."""
    command = [Path(sys.executable).with_name("hubbub"), "simulate", path.absolute(), "--json"]
    with tempfile.TemporaryDirectory() as empty:
        output = subprocess.check_output([*command, *(f"--as={nick}" for nick in nicks)], cwd=empty)
    return {(row["id"], row["as"]): row["addressed"] for row in map(json.loads, output.splitlines())}


def main(folder):
    scorer, mentions, small, seconds, threshold = [], [], [], 0, Rules().threshold
    for seed, path in enumerate(irc.logs(folder)):
        rows = irc.read(path)
        addressed = simulated(path, irc.bots(rows))
        for row, bot in irc.cases(rows):
            scorer.append((addressed[row["id"], bot], bot in row["gold"]))
            mentions.append((re.search(rf"(?<!\w){re.escape(bot)}(?!\w)", row["text"], re.I), bot in row["gold"]))
        for bot, row, scene in irc.small_groups(rows, seed):
            start = time.process_time()
            small.append((score(scene, bot, [fold(bot)]) >= threshold, bot in row["gold"]))
            seconds += time.process_time() - start
    print(f"scorer          {irc.figures(scorer)}")
    print(f"mentions alone  {irc.figures(mentions)}")
    print(f"without names   {irc.figures(small)}")
    print(f"{seconds / len(small) * 1e6:.0f} µs a score, features included")


if __name__ == "__main__":
    main(*sys.argv[1:])
