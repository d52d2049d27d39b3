"""The dashboard in Chromium, as an operator uses it."""

import re
import tomllib

import pytest
from fake_openai import FakeOpenAI, call, error
from panel import QUICK, TOKEN, chromium, served, tab
from playwright.sync_api import expect
from ports import free_port
from running import KEY, TOOLS, Home, model_environment

pytestmark = pytest.mark.slow

expect.set_options(timeout=30_000)

CONFIG = f"""# My bot
{QUICK}
[plugins.abacus]
use = "./abacus.py"

[agents.helper]
extends = "standard"
instructions = "Be brief."  # for now
plugins = ["abacus"]
"""
MARKUP = "<img src=x onerror=alert(1)><b>bold</b>"


@pytest.fixture(scope="module")
def browser():
    with chromium() as made:
        yield made


@pytest.fixture
def model():
    with FakeOpenAI() as server:
        yield server


@pytest.fixture
def panel(tmp_path, model):
    (tmp_path / "abacus.py").write_text(TOOLS)
    with Home(tmp_path, model_environment(model)) as home, served(home, CONFIG) as made:
        yield made


@pytest.fixture
def page(browser, panel):
    with tab(browser, panel.link) as made:
        yield made


def go(page, name):
    page.get_by_role("navigation").get_by_role("link", name=name, exact=True).click()
    expect(page.get_by_role("heading", level=1)).to_have_text(name)


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def say(page, person, text, *, mention=True):
    press(page, person)
    page.get_by_label("Mention").set_checked(mention)
    page.get_by_label("Message").fill(text)
    page.keyboard.press("Enter")


def test_first_run_from_no_model_to_a_chat(browser, tmp_path, model):
    model.default = lambda request: "Ahoy." if request.headers["authorization"] == f"Bearer {KEY}" else error(401)
    with Home(tmp_path) as home, served(home, QUICK) as panel, tab(browser, panel.link) as page:
        expect(page.get_by_role("heading", level=1)).to_have_text("First run")
        page.get_by_label("Provider").select_option("other")
        page.get_by_label("Address").fill(model.url)
        page.get_by_label("Model name").fill("fake")
        for key, outcome in [("sk-wrong-key", "✗"), (KEY, "✓ fake answered")]:
            page.get_by_label("API key").fill(key)
            press(page, "Test the connection")
            expect(page.locator(".note")).to_contain_text(outcome)
        assert not (tmp_path / ".env").exists()

        page.get_by_label("Platform").select_option("onebot")
        page.get_by_label("Where to listen").fill(str(port := free_port()))
        page.get_by_label("Your QQ number").fill("10001")
        page.get_by_role("button", name="Test the connection").last.click()
        expect(page.locator(".note").last).to_contain_text(f"✓ 127.0.0.1:{port} is free")

        page.get_by_label("Instructions").fill("Talk like a pirate.")
        press(page, "Start chatting")
        expect(page.get_by_role("dialog")).to_contain_text('+api_key = "${MODEL_API_KEY}"')
        press(page, "Save and apply")
        say(page, "Alice", "hello")
        expect(page.locator(".reply")).to_contain_text("Ahoy.")
        assert "Talk like a pirate." in model.requests[-1].messages[0]["content"]
        go(page, "Overview")
        expect(page.locator(".tile", has_text="onebot")).to_contain_text("not connected")
    agent = tomllib.loads(text := panel.file.read_text())["agents"]["assistant"]
    assert (agent["plugins"], agent["owners"]) == (["onebot"], ["onebot:10001"])
    assert KEY in (tmp_path / ".env").read_text()
    assert KEY not in text + panel.log


def test_the_playground_shows_bundling_reasons_and_markup_as_text(panel, page, model):
    panel.post("settings/save", panel.edit({"plugins.bundler.quiet_seconds": 2}))
    model.default = MARKUP
    go(page, "Playground")
    page.get_by_label("Add a person").fill("<i>Eve")
    page.keyboard.press("Enter")
    say(page, "Bob", "Alice, are we still on for lunch?", mention=False)
    say(page, "<i>Eve", "what about")
    expect(page.locator(".steps")).to_contain_text("waits for more from <i>Eve")
    say(page, "<i>Eve", MARKUP, mention=False)
    expect(page.locator(".reply:not(.draft)")).to_contain_text("bold")
    expect(page.locator(".said", has_text="lunch")).to_contain_text("No reply: it did not seem meant for me.")
    expect(page.locator(".said", has_text="what about")).to_contain_text("Answered: it mentioned me.")
    [request] = model.requests
    assert re.search("what about.*bold", request.text, re.DOTALL)
    for name, link in [("Chats", "playground:group"), ("Traces", "what about")]:
        go(page, name)
        page.get_by_role("link", name=link).click()
        expect(page.get_by_text("← Back")).to_be_visible()
        expect(page.locator("main")).to_contain_text(MARKUP)
        expect(page.locator("main img, main i")).to_have_count(0)


def test_a_settings_change_takes_effect_and_is_rolled_back(panel, page, model):
    before = panel.file.read_text()
    go(page, "Settings")
    page.get_by_label("instructions").fill("Be wordy.")
    page.get_by_role("link", name="Plugins", exact=True).click()
    page.get_by_role("switch", name="task_board").check()
    page.get_by_role("switch", name="memory").uncheck()
    page.get_by_role("link", name=re.compile("^sandbox")).click()
    page.get_by_label("approval_seconds").fill("-1")
    press(page, "Review and save")
    expect(page.get_by_role("alert")).to_contain_text("plugins.sandbox.approval_seconds: should be greater than 0")
    page.get_by_label("approval_seconds").fill("")
    press(page, "Review and save")
    expect(page.locator("dialog .added").first).to_have_text('+instructions = "Be wordy."  # for now')
    assert panel.file.read_text() == before
    page.keyboard.press("Enter")
    expect(page.get_by_role("status")).to_contain_text("Saved and applied.")
    lists = '"abacus", "task_board"]\nwithout = ["memory"]'
    assert panel.file.read_text() == before.replace("brief", "wordy").replace('"abacus"]', lists)

    panel.say("hello")
    tools = [tool["function"]["name"] for tool in model.requests[-1].body["tools"]]
    assert "Be wordy." in model.requests[-1].messages[0]["content"]
    assert ("dispatch_task" in tools, "memory_add" in tools) == (True, False)

    page.get_by_role("link", name="History").click()
    press(page, "Go back to before this")
    press(page, "Save and apply")
    expect(page.locator("tbody tr")).to_have_count(2)
    assert panel.file.read_text() == before


def test_an_approval_and_then_its_trace(panel, page, model):
    model.steps += [call("multiply", x=6, y=7), "It is 42.", call("multiply", x=1, y=1), "I may not."]
    go(page, "Approvals")
    panel.say("six times seven?", "Alice")
    expect(page.get_by_role("row").last).to_contain_text('multiply {"x": 6, "y": 7}')
    assert panel.home.products == []
    press(page, "Approve")
    expect(page.locator("main")).to_contain_text("No call waits for approval.")
    panel.until(lambda: "It is 42." in panel.replies())
    panel.say("one times one?", "Alice")
    press(page, "Deny")
    panel.until(lambda: "I may not." in panel.replies())
    assert panel.home.products == [42]

    page.get_by_role("link", name="audit log", exact=False).last.click()
    expect(page.get_by_role("row", name="approved")).to_contain_text("dashboard:admin")

    go(page, "Traces")
    page.get_by_role("link", name="six times seven?").click()
    step = page.locator(".waterfall details", has_text="tool: multiply")
    step.locator("summary").click()
    expect(step.locator("pre")).to_contain_text("42")
    expect(page.locator(".card", has_text="── system ──")).to_contain_text("Be brief.")
    press(page, "Replay")
    expect(page.locator(".note.good")).to_contain_text("identical")
    assert (panel.home.products, len(model.requests)) == ([42], 4)


def test_signing_in_by_keyboard_in_chinese(browser, panel):
    with tab(browser, f"{panel.url}/sign-in?code=1.old", locale="zh-CN") as page:
        expect(page.get_by_role("alert")).to_have_text("这个链接已过期。")
        page.keyboard.type(f"{TOKEN}\n")
        expect(page.get_by_role("heading", level=1)).to_have_text("快速开始")
        for key in ("Tab", "Tab", "Tab", "Enter"):
            page.keyboard.press(key)
        expect(page.get_by_role("heading", level=1)).to_have_text("概览")
        press(page, "退出")
        expect(page.get_by_label("令牌")).to_be_focused()
