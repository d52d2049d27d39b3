import re

import pytest
from surface import ROOT

from hubbub.kernel import App

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def examples(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text("utf-8"), re.DOTALL | re.MULTILINE)


@pytest.mark.parametrize("page", ["README.md", "docs/config.md"])
def test_the_example_config_loads(page, tmp_path):
    (tmp_path / "dice.py").write_text(examples("README.md", "python")[0])
    (tmp_path / "plugins.toml").write_text(examples(page, "toml")[0])
    app = App(tmp_path / "plugins.toml", env={"ONEBOT_TOKEN": "a-long-token", "OPENAI_API_KEY": "a-long-key"})
    assert "helper" in app.agents


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`\n]+`", "", page.read_text("utf-8"), flags=re.DOTALL)
    links = re.findall(r"\]\((?!https?:)([^)#]+)", prose)
    assert [link for link in links if not (page.parent / link).exists()] == []
