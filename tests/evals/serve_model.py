"""Serve SmolLM3-3B on a loopback port, at temperature 0 and with thinking off, until Ctrl-C. It prints its base URL.

The first run downloads 6 GB of weights, and keeps a 4-bit GGUF of 1.9 GB in the user's cache folder.
"""

import argparse
import os
import re
import subprocess
import sys
import threading
from contextlib import contextmanager, suppress
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1] / "support"))

from hub_models import SMOL, fetched
from ports import free_port

CONTEXT_TOKENS = 8192
ANSWER_TOKENS = 600  # a small model can repeat itself without end


def model_file():
    import gguf
    from filelock import FileLock
    from llama_server import write_gguf

    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "hubbub"
    cache.mkdir(parents=True, exist_ok=True)
    path = cache / "SmolLM3-3B-Q4_0.gguf"
    with FileLock(path.with_suffix(".lock")):
        if not path.exists():
            print(f"Making {path}. This is done once.", file=sys.stderr)
            folder = fetched(SMOL)
            # The tags mark what is trained on, and llama.cpp's Jinja does not know them.
            template = re.sub(r"{% (end)?generation %}", "", (folder / "chat_template.jinja").read_text("utf-8"))
            partial, four_bits = path.with_suffix(".partial"), gguf.GGMLQuantizationType.Q4_0
            write_gguf(folder, partial, pre_tokenizer="smaug-bpe", template=template, matrices=four_bits)
            partial.replace(path)
    return path


def start(path, port, threads):
    """The server runs in threads of its own, for as long as the result is kept."""
    import xllamacpp

    settings = xllamacpp.CommonParams()
    settings.model.path = str(path)
    settings.model_alias = {SMOL}
    settings.hostnames = ["127.0.0.1"]
    settings.port = port
    settings.n_parallel = 1
    settings.n_ctx = CONTEXT_TOKENS
    settings.n_predict = ANSWER_TOKENS
    settings.sampling.temp = 0
    settings.use_jinja = True
    settings.enable_reasoning = 0
    settings.default_template_kwargs = {"enable_thinking": "false"}
    settings.verbosity = 1  # errors alone
    for each in (settings.cpuparams, settings.cpuparams_batch):
        each.n_threads = threads
    return xllamacpp.Server(settings)


@contextmanager
def served():
    """Yields the base URL of a server in a process of its own, which ends with this one."""
    command = [sys.executable, __file__, "--until-eof"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as server:
        try:
            if not (url := next((line.strip() for line in server.stdout if line.startswith("http://")), None)):
                raise RuntimeError(f"{SMOL} could not be served: the cause is on standard error")
            yield url
        finally:
            server.kill()


def main():
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--port", type=int, help="by default, a free one")
    parser.add_argument("--threads", type=int, default=min(cores, 8))
    parser.add_argument("--until-eof", action="store_true", help="stop when standard input closes")
    options = parser.parse_args()
    path = model_file()
    port = options.port or free_port()
    _server = start(path, port, options.threads)
    print(f"http://127.0.0.1:{port}/v1", flush=True)
    with suppress(KeyboardInterrupt):
        sys.stdin.read() if options.until_eof else threading.Event().wait()


if __name__ == "__main__":
    main()
