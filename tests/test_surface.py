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
