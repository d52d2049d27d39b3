"""Play everyday group scenes to the standard agent on a real model, and count those that go right.

Without a URL, it serves SmolLM3-3B itself. The key, if the server needs one, is OPENAI_API_KEY. See docs/evals.md.
"""

import argparse
import os
import sys
from contextlib import ExitStack
from pathlib import Path

from scene_format import SETS, load
from scene_meter import Meter
from scene_player import play


def line(result):
    scene, why = result.scene, f"{result.fault}; " if result.fault else ""
    cost = f"{result.calls} calls, {result.request_bytes:,} bytes, {result.seconds:.0f} s"
    return f"{'FAIL' if result.fault else 'ok':4} {scene.name}: {why}{cost}; {[each[:300] for each in result.words]}"


def totals(results):
    groups = {
        value: [result for result in results if getattr(result.scene, key) == value]
        for key in ("set", "language", "kind")
        for value in sorted({getattr(result.scene, key) for result in results})
    }
    yield f"{'':9} {'right':>8} {'':>4} {'calls':>6} {'request bytes':>14} {'seconds':>8}"
    for name, some in (groups | {"all": results}).items():
        right = sum(not result.fault for result in some)
        calls, size, seconds = (sum(getattr(r, key) for r in some) for key in ("calls", "request_bytes", "seconds"))
        yield f"{name:9} {f'{right}/{len(some)}':>8} {right / len(some):4.0%} {calls:6} {size:14,} {seconds:8.0f}"


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", help="play only the scenes whose names start with one of these")
    parser.add_argument("--url", default=os.environ.get("OPENAI_BASE_URL"), help="an OpenAI-compatible base URL")
    parser.add_argument("--model", default=os.environ.get("HUBBUB_MODEL"), help="needless if the server has one")
    parser.add_argument("--set", choices=[*SETS, "all"], default="tune")
    parser.add_argument("--language", choices=["en", "zh"])
    parser.add_argument("--log", type=Path, help="write each request and its answer here, as JSONL")
    parser.add_argument("--timeout", type=float, default=1800, help="real seconds for one scene")
    options = parser.parse_intermixed_args(arguments)

    scenes = [scene for name in SETS if options.set in (name, "all") for scene in load(name)]
    scenes = [scene for scene in scenes if options.language in (None, scene.language)]
    for prefix in options.names:
        if not any(scene.name.startswith(prefix) for scene in scenes):
            parser.error(f"no scene of the set `{options.set}` starts with `{prefix}`")
    scenes = [scene for scene in scenes if scene.name.startswith(tuple(options.names or [""]))]
    scenes.sort(key=lambda scene: (scene.kind == "task", scene.language))  # like prompts together, for the cache

    with ExitStack() as stack:
        if not options.url:
            from serve_model import served

            options.url, options.model = stack.enter_context(served()), None
        env = {"OPENAI_BASE_URL": options.url, "HUBBUB_MODEL": options.model}
        env |= {name: os.environ.get(name) for name in ("OPENAI_API_KEY", "SSL_CERT_FILE")}
        meter, results = Meter(options.log and stack.enter_context(options.log.open("w", encoding="utf-8"))), []
        for scene in scenes:
            results.append(play(scene, {name: value for name, value in env.items() if value}, meter, options.timeout))
            print(line(results[-1]), flush=True)
    print("", *totals(results), sep="\n")
    return int(any(result.fault for result in results))


if __name__ == "__main__":
    sys.exit(main())
