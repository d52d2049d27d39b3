# /// script
# requires-python = ">=3.11"
# dependencies = ["hubbub", "numpy", "scikit-learn>=1.6"]
# [tool.uv.sources]
# hubbub = { path = "../..", editable = true }
# ///
"""Fit the reply policy's scorer, and write its weights. Usage: uv run tests/evals/train_scorer.py TRAIN_FOLDER"""

import json
import sys

import irc
import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier

from hubbub.plugins.conversation.reply_policy.scorer import WEIGHTS
from hubbub.plugins.conversation.reply_policy.words import fold

CREDIT = {
    "data": "jkkummerfeld/irc-disentanglement at 82ed04f9627a45d0d6f2ec3c8683c88eb408a0d5: 36 of its training logs",
    "credit": "Kummerfeld, Gouravajhala, Peper, Athreya, Gunasekara, Ganhotra, Patel, Polymenakos, Lasecki (ACL 2019)",
    "licence": "CC BY 4.0, https://creativecommons.org/licenses/by/4.0/",
    "changes": "Only statistics fitted on the logs are here, and none of their text.",
}
SMALL_GROUP_WEIGHT = 0.25
# What holds in any room. The trees may not learn otherwise from the quirks of this one.
RISING = "to_bot names_bot nearly_names_bot bot_last_to bot_partner sender_last_to sender_partner answers topic you"
FALLING = "to_other names_other bot_distance bot_minutes answer_distance answer_minutes open_distance everyone"


def examples(folder):
    """(features, gold, weight): each log as it is, and as small groups in which nobody types names."""
    for seed, path in enumerate(irc.logs(folder)):
        rows = irc.read(path)
        scenes = {row["id"]: scene for row, scene in irc.scenes(rows)}
        for row, bot in irc.cases(rows):
            yield scenes[row["id"]].features(bot, [fold(bot)]), bot in row["gold"], 1
        for bot, row, scene in irc.small_groups(rows, seed):
            yield scene.features(bot, [fold(bot)]), bot in row["gold"], SMALL_GROUP_WEIGHT


def exported(nodes, names, index=0):
    node = nodes[index]
    if node["is_leaf"]:
        return round(float(node["value"]), 4)
    branches = (exported(nodes, names, node[side]) for side in ("left", "right"))
    return [names[node["feature_idx"]], round(float(node["num_threshold"]), 5), *branches]


def main(folder):
    features, gold, weights = zip(*examples(folder), strict=True)
    names, matrix = list(features[0]), np.array([list(row.values()) for row in features], dtype=float)
    model = HistGradientBoostingClassifier(
        max_iter=160,
        learning_rate=0.08,
        max_features=0.3,
        max_leaf_nodes=16,
        max_depth=6,
        min_samples_leaf=40,
        l2_regularization=5,
        monotonic_cst=[(name in RISING.split()) - (name in FALLING.split()) for name in names],
        early_stopping=False,
        random_state=0,
    ).fit(matrix, gold, sample_weight=weights)
    # scikit-learn has no public way to read these trees.
    trees = ",\n".join(json.dumps(exported(tree.nodes, names), separators=(",", ":")) for (tree,) in model._predictors)
    head = json.dumps(CREDIT | {"bias": round(model._baseline_prediction.item(), 4)}, indent=0).removesuffix("\n}")
    WEIGHTS.write_text(f'{head},\n"trees": [\n{trees}\n]\n}}\n')
    print(f"fitted {len(names)} features on {len(gold):,} examples, and wrote {WEIGHTS}")


if __name__ == "__main__":
    main(*sys.argv[1:])
