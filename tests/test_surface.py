import re

import pytest
import surface

GENERATED = surface.generated()


@pytest.mark.parametrize("path", GENERATED, ids=lambda path: path.name)
def test_the_public_surface_changes_only_on_purpose(path):
    advice = "A release only adds to this. If the change is meant, run `python tests/support/surface.py`."
    assert GENERATED[path].splitlines() == path.read_text("utf-8").splitlines(), advice


def test_every_setting_and_command_is_in_the_docs():
    docs = "".join(page.read_text("utf-8") for page in (surface.ROOT / "docs").glob("*.md"))
    quoted = set(re.findall(r"[\w-]+", " ".join(re.findall(r"```.*?```|`[^`\n]+`", docs, re.DOTALL))))
    names = {re.split(r"[./ ]", line.split(" = ")[0])[-1] for line in (*surface.config(), *surface.commands())}
    assert {name for name in names if name not in quoted and name.upper() not in quoted} == set()


def test_the_references_hold_what_the_source_says():
    hooks, services, events, settings = (
        GENERATED[surface.ROOT / "docs" / "reference" / f"{name}.md"]
        for name in ("hooks", "services", "events", "settings")
    )
    assert "| `TOOL_CALL` | `ToolRequest` | `ToolResult` |" in hooks
    assert "### `Store`\n\nBuilt in: " in services
    assert "`async sweep(now: float) -> None` Delete what has expired." in services
    assert "Emitted on `turn.<agent>.<state>`" in events
    assert '| `rules[].permission` | `"allow"`, `"ask"`, `"deny"` | required |' in settings
    installed = [point.name for point in surface.entry_points("hubbub.plugins")]
    assert re.findall(r"^## `(.+)`", settings, re.MULTILINE) == installed
