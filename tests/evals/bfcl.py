"""Items of the Berkeley Function Calling Leaderboard, and how an answer to one is judged.

A folder holds one JSONL file for each category. A row has `id`, `messages`, `tools` and `answers`: for each expected
call, `{tool: {parameter: [acceptable values]}}`, where "" means that the parameter may be left out.
"""

import json
import random
import re
from pathlib import Path

TYPES = {
    **dict.fromkeys(("dict", "object"), (dict,)),
    **dict.fromkeys(("array", "tuple"), (list,)),
    **dict.fromkeys(("float", "number"), (int, float)),
    "integer": (int,),
    "string": (str,),
    "boolean": (bool,),
}


def sample(folder, each, seed):
    """Up to `each` items of every category."""
    items = []
    for path in sorted(Path(folder).glob("*.jsonl")):
        rows = [json.loads(line) for line in path.read_text("utf-8-sig").splitlines() if line.strip()]
        random.Random(seed).shuffle(rows)
        items += [row | {"category": path.stem} for row in rows[:each]]
    return items


def is_valid(call, tools):
    """It names a tool, and its arguments are declared, complete and of the right types. Shares no product code."""
    name, arguments = call
    return any(tool["name"] == name and _fits(arguments, tool["parameters"]) for tool in tools)


def is_right(calls, answers):
    """The expected calls and no others, in any order."""
    if len(calls) != len(answers) or not calls:
        return len(calls) == len(answers)
    [(name, wanted)] = answers[0].items()
    return any(
        call[0] == name and _matches(call[1], wanted) and is_right(calls[:i] + calls[i + 1 :], answers[1:])
        for i, call in enumerate(calls)
    )


def _fits(value, schema):
    if type(value) not in TYPES.get(schema.get("type"), (type(value),)):
        return False
    if isinstance(value, list):
        return all(_fits(item, schema.get("items", {})) for item in value)
    if isinstance(value, dict) and "properties" in schema:
        known = schema["properties"]
        complete = set(schema.get("required", ())) <= set(value)
        return complete and all(key in known and _fits(item, known[key]) for key, item in value.items())
    return value in schema.get("enum", [value])


def _matches(value, wanted):
    if isinstance(wanted, dict):
        return (
            isinstance(value, dict)
            and set(value) <= set(wanted)
            and all(
                any(_matches(value[key], choice) for choice in choices) if key in value else "" in choices
                for key, choices in ((k, v if isinstance(v, list) else [v]) for k, v in wanted.items())
            )
        )
    if isinstance(wanted, list):
        return isinstance(value, list) and len(value) == len(wanted) and all(map(_matches, value, wanted))
    if isinstance(wanted, str):
        return isinstance(value, str) and _loosely(value) == _loosely(wanted)
    return value == wanted and isinstance(value, bool) == isinstance(wanted, bool)


def _loosely(text):
    """The leaderboard ignores case, spaces and some punctuation."""
    return re.sub(r"[ ,./\-_*^]", "", text).lower().replace("'", '"')
