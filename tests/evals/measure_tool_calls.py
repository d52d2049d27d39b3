"""Measure `tool_protocol` beside a plain baseline, with the `local` plugin or on any OpenAI-compatible server.

The baseline has the schemas in its prompt, and `json.loads` reads its answer. See bfcl.py for the data.
"""

import argparse
import json
import os
import sys
import tempfile
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from pathlib import Path

import bfcl
import trio

from hubbub.kernel import App
from hubbub.plugins.models.local.plugin import TRIAL_MODEL
from hubbub.schemas import Model, ModelMessage, ModelRequest, ToolProtocol, ToolSpec

BASELINE = """You can call these functions:
{}
Answer with nothing but a JSON list of calls, as in [{{"name": "function_name", "arguments": {{"argument": "value"}}}}].
If no function fits, answer []."""


@dataclass
class Counted:
    model: Model
    responses: list = field(default_factory=list)

    @property
    def profile(self):
        return self.model.profile

    async def complete(self, request, on_text=None):
        self.responses.append(await self.model.complete(request, on_text))
        return self.responses[-1]


async def baseline(model, _, item):
    """The calls, and whether the answer was lost: neither calls nor a decision to make none."""
    system = ModelMessage(role="system", content=BASELINE.format(json.dumps(item["tools"], ensure_ascii=False)))
    response = await model.complete(ModelRequest(messages=(system, *messages_of(item))))
    try:
        value = json.loads(response.message.content)
        return [(call["name"], call["arguments"]) for call in (value if isinstance(value, list) else [value])], False
    except (ValueError, TypeError, KeyError):
        return [], True


async def hubbub(model, protocol, item):
    tools = tuple(ToolSpec(**{key: tool[key] for key in ToolSpec.__struct_fields__}) for tool in item["tools"])
    response = await protocol.complete(model, ModelRequest(messages=messages_of(item), tools=tools))
    calls = [(call.name, json.loads(call.arguments)) for call in response.message.tool_calls]
    return calls, not calls and len(model.responses) > 1


def messages_of(item):
    return tuple(ModelMessage(role=message["role"], content=message["content"]) for message in item["messages"])


def config(options):
    model = {"use": "local", "model": options.model or TRIAL_MODEL}
    if options.url:
        model = {"use": "openai", "model": options.model, "base_url": options.url, "timeout_seconds": 600}
        model |= {"api_key": "${EVAL_API_KEY}"} if os.environ.get("EVAL_API_KEY") else {}
    model |= {"tool_calling": options.mode, "temperature": 0, "context_tokens": 8192, "max_tokens": options.max_tokens}
    lines = ["[plugins.model]", *(f"{key} = {json.dumps(value)}" for key, value in model.items())]
    if options.unguided:
        lines += ["[plugins.tool_protocol]", 'quirks = [{ models = ["*"], guided = false }]']
    return "\n".join([*lines, "[agents.eval]", 'plugins = ["model", "tool_protocol"]'])


async def measure(way, model, protocol, items):
    """Prints a line for each item on standard error, and returns the counts by category."""
    counts = defaultdict(Counter)
    for item in items:
        calls, lost = await way(counted := Counted(model), protocol, item)
        right = bfcl.is_right(calls, item["answers"])
        for category in (item["category"], "all"):
            counts[category].update(
                items=1,
                right=right,
                calls=len(calls) + (lost and bool(item["answers"])),  # a lost answer counts as one invalid call
                valid=sum(bfcl.is_valid(call, item["tools"]) for call in calls),
                requests=len(counted.responses),
            )
        raw = [response.message.content for response in counted.responses]
        row = {"way": way.__name__, "id": item["id"], "right": right, "calls": calls, "raw": raw}
        print(json.dumps(row, ensure_ascii=False), file=sys.stderr, flush=True)
    return counts


async def main(options, items):
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "plugins.toml")).write_text(config(options), "utf-8")
        app = App(path)
        async with app.running(Model, ToolProtocol):
            model, protocol = await app.get(Model), await app.get(ToolProtocol, "eval")
            for way in (way for way in (baseline, hubbub) if options.only in (None, way.__name__)):
                counts = await measure(way, model, protocol, items)
                for category, n in sorted(counts.items(), key=lambda pair: pair[0] == "all"):
                    print(
                        f"{way.__name__:9} {category:14} right {share(n['right'], n['items'])}  "
                        f"valid calls {share(n['valid'], n['calls'])}  requests {n['requests']}",
                        flush=True,
                    )


def share(part, whole):
    return f"{part:3}/{whole:<3} {f'{part / whole:.0%}' if whole else '-':>4}"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", help="with a JSONL file for each category")
    parser.add_argument("--each", type=int, help="items of each category (default: all)")
    parser.add_argument("--seed", type=int, default=0, help="of the sample")
    parser.add_argument("--url", help="an OpenAI-compatible server, with its key in EVAL_API_KEY (default: `local`)")
    parser.add_argument("--model", default="")
    parser.add_argument("--mode", choices=("auto", "native", "text", "json"), default="auto")
    parser.add_argument("--max-tokens", type=int, default=320)
    parser.add_argument("--unguided", action="store_true", help="turn the quirk `guided` off")
    parser.add_argument("--only", choices=("baseline", "hubbub"))
    given = parser.parse_args()
    if not (sample := bfcl.sample(given.folder, given.each, given.seed)):
        parser.error(f"{given.folder} has no items in *.jsonl files")
    trio.run(main, given, sample)
