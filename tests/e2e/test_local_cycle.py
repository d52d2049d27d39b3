"""All five phases on a real model, however weak its answers."""

import json
from importlib.util import find_spec

import pytest
from running import Home

pytestmark = pytest.mark.slow

CONFIG = """
[plugins.model]
use = "local"
model = "HuggingFaceTB/SmolLM2-135M-Instruct"
max_tokens = 128
[plugins.brain]
strategy = "full"
max_replans = 0
[plugins.tool_protocol]
repairs = 0
"""


@pytest.mark.timeout(900)
@pytest.mark.skipif(not find_spec("mistralrs"), reason="the extra `local` is not installed")
def test_a_full_cycle_ends_cleanly_on_the_local_model(tmp_path):
    (tmp_path / "plugins.toml").write_text(CONFIG)
    with Home(tmp_path) as home:
        process = home.start("ask", "--json", "What is the capital of France?")
        output, log = process.communicate(timeout=800)
    assert "Traceback" not in log
    result = json.loads(output)
    assert result["termination_reason"] in ("completed", "length", "max_replans"), result["error"]
    assert result["final_answer"]
    assert None not in result["cognition"].values()
