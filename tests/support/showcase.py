"""A bot with something on every page. `python tests/support/showcase.py FOLDER` saves a screenshot of each."""

import base64
import json
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import httpx2
from fake_openai import FakeOpenAI, call
from mcp_rig import toy
from panel import DESKTOP, PHONE, QUICK, chromium, served, tab
from running import TOOLS, Home

CONFIG = """
[plugins.model]
use = "openai"
base_url = "{url}"
model = "fake"
prices = {{ input = 2.5, output = 10 }}

[plugins.abacus]
use = "./abacus.py"

[plugins.sandbox]
default = "allow"
rules = [{{ tool = "schedule_call", permission = "ask" }}]

[plugins.profiles]
interval_seconds = 0.2
update_after = 1

[plugins.mcp.servers.absent]
command = "no-such-program"

[agents.helper]
extends = "standard"
instructions = "You are a helpful member of this chat."
plugins = ["abacus", "knowledge", "profiles", "emotion", "mcp", "scheduler", "task_board", "pipelines", "metrics"]
"""
PIPELINE = """
name: newsletter
stages:
  gather: {inputs: {text: Gather the week's topics}}
  draft: {depends_on: [gather], inputs: {text: Draft it}}
  check: {depends_on: [gather], inputs: {text: Check the facts}}
  publish: {depends_on: [draft, check], inputs: {text: Publish it}}
"""
DOCUMENTS = {
    "Trail guide.md": "# Trail guide\nThe Ridge Trail starts at North Gate and ends at Mirror Lake.",
    "Mirror Lake.md": "# Mirror Lake\nIt freezes in January. The Ridge Trail and Pine Hut are near.",
    "Pine Hut.md": "# Pine Hut\nIt has twelve beds. Ask at North Gate for the key.",
}
SCRIPT = {
    "costs": (call("multiply", x=12, y=35), "Twelve beds at 35 each come to 420."),
    "Remind": (
        call("schedule_add", task="Book Pine Hut", cron="0 9 * * 1", reminder=True),
        "I will, each Monday at nine.",
    ),
    "to-do": (call("dispatch_task", task="Buy a map", todo=True), "It is on the list."),
    "Tomorrow": (
        call("schedule_call", task="Sum up", tool="multiply", arguments={"x": 2, "y": 3}, after_seconds=86400),
        "Done.",
    ),
}
PROFILE = {"summary": "Plans the group's hikes.", "traits": ["organised"], "interests": ["hiking", "maps"]}


def answer(request):
    if "outdated" in json.dumps(request.body):
        return json.dumps(PROFILE)
    last = request.text.strip().splitlines()[-2:]
    asks, says = next((pair for word, pair in SCRIPT.items() if word in str(last)), ("Gladly.", "Gladly."))
    return says if request.messages[-1]["role"] == "tool" else asks


def attached(name, data):
    return {"name": name, "data": base64.b64encode(data).decode()}


@contextmanager
def showcase(folder):
    (folder / "abacus.py").write_text(TOOLS)
    (folder / "newsletter.yaml").write_text(PIPELINE)
    (folder / "prompts").mkdir()
    (folder / "prompts" / "style.md").write_text("Answer in two sentences at most.\n")
    (folder / "skills" / "broken").mkdir(parents=True)
    (folder / "skills" / "broken" / "SKILL.md").write_text("")
    with (
        FakeOpenAI(default=answer) as model,
        Home(folder) as home,
        served(home, QUICK + toy() + CONFIG.format(url=model.url)) as panel,
    ):
        pipeline = home.start("pipeline", "run", "newsletter.yaml")
        panel.press("knowledge", "upload", [attached(name, text.encode()) for name, text in DOCUMENTS.items()])
        panel.press("memory", "add", text="The group hikes on the first Saturday of each month.")
        panel.press("skills", "install", name="split-bill")
        panel.say("Remind us to book the hut, I am so excited!", "Alice", room="planning")
        panel.say("Add a map to the to-do list", "Alice", room="planning")
        panel.say("Tomorrow, do the sums", "Bob", room="planning")
        panel.say("Is anyone up for the Ridge Trail on Saturday?", "Alice", mention=False)
        panel.say("Count me in, Alice", "Bob", mention=False)
        panel.say("helper, the hut costs 35 a bed. What is that for all twelve?", "Alice", mention=False)
        assert pipeline.wait(60) == 0
        panel.until(lambda: panel.rows("people") and panel.rows("emotion") and '"connecting"' not in panel.shown("mcp"))
        yield panel


def addresses(panel):
    """Of every page, and of the first thing that each list leads to."""
    pages = [page["name"] for page in panel.get("session")["pages"]]
    found = {name: name for name in (*pages, "playground", "setup", "settings")}
    found |= {f"settings-{name}": f"settings?tab={name}" for name in ("plugins", "general", "history")}
    found |= {f"settings-{name}": f"settings?plugin={name}" for name in ("model", "sandbox", "mcp", "telegram")}
    for name in ("chats", "traces", "memory", "knowledge", "people", "emotion", "prompts", "dispatched", "pipelines"):
        cells = (each for cell in panel.rows(name)[0] for each in (cell if isinstance(cell, list) else [cell]))
        query = next(each["query"] for each in cells if isinstance(each, dict) and each.get("type") == "goto")
        found[f"{name}-one"] = f"{name}?{httpx2.QueryParams(query)}"
    return found | {"knowledge-graph": "knowledge?graph=1"}


def visit(page, panel, address):
    page.goto("about:blank")
    page.goto(f"{panel.url}/#/{address}")
    page.locator("main .card, main .note").first.wait_for()


if __name__ == "__main__":
    looks = {"desktop": {"viewport": DESKTOP}, "phone": {"viewport": PHONE, "color_scheme": "dark", "locale": "zh-CN"}}
    with tempfile.TemporaryDirectory() as scratch, showcase(Path(scratch)) as panel, chromium() as browser:
        for look, how in looks.items():
            with tab(browser, panel.link, **how) as page:
                for name, address in addresses(panel).items():
                    visit(page, panel, address)
                    time.sleep(0.2)
                    page.screenshot(path=Path(sys.argv[1], f"{look}-{name}.png"))
