"""Each built-in page, on one bot that has something on all of them."""

import json

import pytest
from panel import PHONE, chromium, tab
from showcase import addresses, attached, showcase, visit

from hubbub.plugins.common.paging import ROWS

ALL_NAMED = "controls => controls.every(each => each.labels.length || each.ariaLabel)"


@pytest.fixture(scope="module")
def panel(tmp_path_factory):
    with showcase(tmp_path_factory.mktemp("showcase")) as made:
        yield made


def parts(value, kind):
    """Those of a type, however deep they lie."""
    inner = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    own = [value] if isinstance(value, dict) and value.get("type") == kind else []
    return own + [found for each in inner for found in parts(each, kind)]


def button(panel, page, action, **query):
    """The values of the first such button."""
    return next(act["values"] for act in parts(panel.get(f"pages/{page}", **query), "act") if act["action"] == action)


def refusal(panel, page, action, **values):
    return panel.http.post(f"/api/pages/{page}", json={"action": action, "values": values}).json()["error"]["message"]


def test_every_page_fits_a_phone_and_raises_no_error(panel):
    with chromium() as browser, tab(browser, panel.link, viewport=PHONE) as page:
        for name, address in addresses(panel).items():
            visit(page, panel, address)
            assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"], name
            assert not page.locator(".note.bad").count(), name
            assert page.locator("input, select, textarea").evaluate_all(ALL_NAMED), name


def test_the_overview_counts_what_happened(panel):
    for span in ("hour", "day", "month"):
        charts = {chart["title"]["en"]: chart for chart in parts(panel.get("pages/overview", span=span), "chart")}
        assert [*charts] == ["Messages", "Latency", "Tokens", "Cost", "Errors"]
        sums = {
            title: [sum(filter(None, each["values"])) for each in chart["series"]] for title, chart in charts.items()
        }
        assert sums["Messages"][1] == 2
        assert sums["Cost"][0] == pytest.approx((sums["Tokens"][0] * 2.5 + sums["Tokens"][1] * 10) / 1e6)
        assert min(*sums["Latency"], *sums["Cost"]) > 0


@pytest.mark.parametrize(
    "query", [{"after": "x"}, {"edit": '["other"]'}, {"chat": "[]"}, {"from": "-1"}, {"before": "٣"}, {"turn": "\0"}]
)
def test_a_damaged_address_gets_a_clear_answer(panel, query):
    for page in panel.get("session")["pages"]:
        assert panel.http.get(f"/api/pages/{page['name']}", params=query).status_code in (200, 400), page


def test_memories_are_added_paged_searched_edited_and_deleted(panel):
    for number in range(ROWS + 5):
        panel.press("memory", "add", text=f"Locker {number} is blue", scope="user", whose="playground:Bob")
    [first] = parts(panel.get("pages/memory", q="locker"), "listing")
    assert (len(first["rows"]), len(panel.rows("memory", q="locker", **first["more"]))) == (ROWS, 5)
    which = button(panel, "memory", "delete", q="LOCKER 54 bob")
    panel.press("memory", "save", text="Locker 54 is red", **which)
    assert [row[0] for row in panel.rows("memory", q="locker 54")] == ["Locker 54 is red"]
    panel.press("memory", "delete", **which)
    assert not panel.rows("memory", q="locker 54")
    assert "ADAPTER:ID" in refusal(panel, "memory", "add", text="x", scope="chat", whose="900")
    assert "none for every chat" in refusal(panel, "memory", "add", text="x", whose="onebot:900")


def test_documents_are_uploaded_found_edited_and_deleted(panel):
    files = [
        attached("../茶.txt", "龙井茶产于杭州西湖。".encode("gb18030")),
        attached("x.exe", b"MZ"),
        attached("y.pdf", b"no"),
    ]
    faults = [
        note["text"] for note in panel.press("knowledge", "upload", files, scope="role", whose="owner")["widgets"]
    ]
    assert [fault.partition(":")[0] for fault in faults] == ["x.exe", "y.pdf"]
    assert "西湖" in panel.shown("knowledge", q="龙井")
    which = button(panel, "knowledge", "save", document="upload:茶.txt")
    panel.press("knowledge", "save", title="Tea", text="Oolong comes from Fujian.", **which)
    assert "changed since" in refusal(panel, "knowledge", "save", title="Tea", text="Stale.", **which)
    assert "the role owner" in panel.shown("knowledge", document="upload:茶.txt")
    for action, found in [("delete", False), ("restore", True), ("delete", False), ("delete", False)]:
        panel.press("knowledge", action, id="upload:茶.txt")
        assert ("Fujian" in panel.shown("knowledge", q="oolong")) == found
    assert len(panel.rows("knowledge")) == 3


def test_the_graph_links_documents_by_their_names(panel):
    [graph] = parts(panel.get("pages/knowledge", graph=1, name="North Gate"), "diagram")
    assert {edge["source"] for edge in graph["edges"] if edge["target"] == "north gate"} == {
        "#upload:Trail guide.md",
        "#upload:Pine Hut.md",
    }


def test_a_profile_is_edited_and_a_curve_is_shown(panel):
    which = button(panel, "people", "delete", q="playground:Alice")
    panel.press("people", "save", summary="Leads.", traits="organised\nwitty", **which)
    assert panel.rows("people", q="playground:Alice")[0][2] == "Leads. · witty; organised"
    [curve] = parts(panel.get("pages/emotion", key=which["key"].replace("group", "planning")), "chart")
    assert max(curve["series"][0]["values"]) > 0.6
    for page in ("people", "emotion"):
        panel.press(page, "delete", **which)
        assert len(panel.rows(page, q="playground:Alice")) == 1


def test_a_template_is_previewed_saved_compared_and_restored(panel):
    file, which = panel.home.folder / "prompts" / "style.md", button(panel, "prompts", "save", file="style.md")
    [preview] = panel.press("prompts", "preview", text="Rhyme, {{ 1 + 1 }} lines.", sample="Why?", **which)["widgets"]
    assert ("Rhyme, 2 lines." in preview["text"], "two sentences" in preview["text"]) == (True, False)
    assert "line 1" in refusal(panel, "prompts", "save", text="{% if %}", **which).replace(":1", "line 1")
    assert "two sentences" in file.read_text()
    panel.press("prompts", "save", text="Rhyme.", **which)
    assert "Rhyme." in json.dumps(panel.press("prompts", "preview"))
    assert "changed since" in refusal(panel, "prompts", "save", text="Stale.", **which)
    assert "+Rhyme." in json.dumps(
        panel.press("prompts", "compare", **button(panel, "prompts", "compare", file="style.md"))
    )
    panel.press("prompts", "restore", **button(panel, "prompts", "restore", file="style.md"))
    assert "two sentences" in file.read_text()


@pytest.mark.parametrize("name", ["../escape.md", "/tmp/escape.md", "chats/../../escape.md", "a/b/c.md", "x.py", ".md"])
def test_a_template_stays_in_its_folder(panel, name):
    assert "name it as" in refusal(panel, "prompts", "save", file=name, text="x", seen="00000000")


def test_a_new_template_is_made_and_deleted(panel):
    name = "platforms/onebot/tone.md"
    panel.press("prompts", "save", text="Be merry.", **button(panel, "prompts", "save", file=name))
    assert (panel.home.folder / "prompts" / name).read_text() == "Be merry."
    panel.press("prompts", "delete", **button(panel, "prompts", "delete", file=name))
    assert name not in panel.shown("prompts")


def test_skills_and_servers_show_their_errors(panel):
    assert "the file is empty" in panel.shown("skills")
    assert "there is no program `no-such-program`" in panel.shown("mcp")
    panel.press("skills", "remove", name="split-bill")
    assert "split-bill" not in panel.shown("skills")
    [install] = parts(panel.press("skills", "find", name="split bill"), "act")
    panel.press("skills", "install", **install["values"])
    assert "split-bill" in panel.shown("skills")


def test_a_schedule_is_paused_run_and_deleted(panel):
    which = button(panel, "schedules", "pause")
    panel.press("schedules", "pause", **which)
    assert "paused" in panel.shown("schedules")
    panel.press("schedules", "run", **which)
    panel.until(lambda: any("Book Pine Hut" in reply for reply in panel.replies()))
    panel.press("schedules", "delete", **which)
    assert not panel.rows("schedules")


def test_a_task_is_cancelled_and_a_pipeline_runs_again(panel):
    panel.press("tasks", "cancel", **button(panel, "tasks", "cancel"))
    assert "cancelled" in panel.shown("tasks")
    query = panel.press("pipelines", "again", **button(panel, "pipelines", "again"))["query"]
    [graph] = parts(panel.get("pages/pipelines", **query), "diagram")
    assert [(edge["source"], edge["target"]) for edge in graph["edges"]][-2:] == [
        ("draft", "publish"),
        ("check", "publish"),
    ]
    panel.until(lambda: [row[3] for row in panel.rows("pipelines")] == ["4 / 4"] * 2)
    task = parts(panel.rows("dispatched"), "goto")[0]["query"]
    assert "only one that has FAILED" in refusal(panel, "dispatched", "retry", **task)


def test_all_connections_are_tested(panel):
    rows = panel.press("doctor", "test")["widgets"][0]["rows"]
    assert {(row[0]["label"], row[1]["tone"]) for row in rows} == {
        *((name, "good") for name in ("dashboard", "store", "model", "mcp")),
        ("mcp", "bad"),
    }


def test_it_serves_the_metrics(panel):
    assert (
        'hubbub_messages_total{adapter="playground",agent="helper",status="silent"} 2.0'
        in panel.http.get("/metrics").text
    )
    assert panel.http.get("/readyz").json() == {"ready": True, "troubles": []}
