"""`hubbub run --dashboard` in a subprocess, its API, and Chromium."""

import json
import subprocess
from contextlib import contextmanager

import httpx2
from needs import program
from playwright.sync_api import sync_playwright
from ports import free_port
from running import until

TOKEN = "admin-hush-0123456789"
QUICK = "[plugins.bundler]\nquiet_seconds = 0\n"
DESKTOP, PHONE = {"width": 1280, "height": 860}, {"width": 390, "height": 800}


def table(port, more=""):
    return f'[plugins.dashboard]\nlisten = {port}\ntoken = "{TOKEN}"\n{more}'


class Panel:
    def __init__(self, home, port):
        self.home, self.url, self.file = home, f"http://127.0.0.1:{port}", home.folder / "plugins.toml"
        self.http = httpx2.Client(base_url=self.url, headers={"Authorization": f"Bearer {TOKEN}"}, timeout=60)

    def start(self, **how):
        with (self.home.folder / "run.log").open("a") as log:
            self.process = self.home.start("run", "--dashboard", stdin=subprocess.DEVNULL, stderr=log, **how)
        self.link = self.process.stdout.readline().rpartition(" ")[2].strip()
        assert self.link.startswith(self.url), self.log

    @property
    def log(self):
        return (self.home.folder / "run.log").read_text()

    def get(self, path, **query):
        return _answer(self.http.get(f"/api/{path}", params=query))

    def post(self, path, body, **query):
        return _answer(self.http.post(f"/api/{path}", json=body, params=query))

    def shown(self, page, **query):
        """A page's widgets as one text."""
        return json.dumps(self.get(f"pages/{page}", **query)["widgets"], ensure_ascii=False)

    def rows(self, page, **query):
        return next(w["rows"] for w in self.get(f"pages/{page}", **query)["widgets"] if w["type"] == "listing")

    def press(self, page, action, files=(), **values):
        return self.post(f"pages/{page}", {"action": action, "values": values, "files": files})

    def edit(self, changes):
        """From dotted keys to their values."""
        listed = [{"path": path.split("."), "value": value} for path, value in changes.items()]
        return {"version": self.get("settings")["version"], "changes": listed}

    def say(self, text, person="owner", mention=True, room="group"):
        """Returns once the message is settled, or its turn waits."""
        since = self.get("playground", since=-1)["next"]
        self.post("playground", {"room": room, "person": person, "text": text, "mention": mention})
        while True:
            news = self.get("playground", since=since)
            since = news["next"]
            if any(each["kind"] == "fate" or each.get("text") == "suspended" for each in news["happenings"]):
                return

    def replies(self):
        happenings = self.get("playground", since=-1)["happenings"]
        return [each["text"] for each in happenings if each["kind"] == "reply" and not each.get("draft")]

    def until(self, condition):
        return until(condition, lambda: self.log)


def _answer(response):
    assert response.status_code == 200, response.text
    return response.json()


@contextmanager
def served(home, toml, dashboard="", **how):
    """The dashboard's table follows `toml`."""
    panel = Panel(home, port := free_port())
    panel.file.write_text(f"{toml}\n{table(port, dashboard)}")
    panel.start(**how)
    with panel.http:
        yield panel
    assert "Traceback" not in panel.log, panel.log


@contextmanager
def chromium():
    path = program("chromium")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=path)
        yield browser
        browser.close()


@contextmanager
def tab(browser, link, **how):
    """A script's error fails the test, and so do a breach of the content policy and a request to another host."""
    context, faults = browser.new_context(**{"viewport": DESKTOP, "locale": "en-US", **how}), []
    page, origin = context.new_page(), "/".join(link.split("/")[:3])
    page.on("pageerror", lambda error: faults.append(error.stack))
    page.on(
        "console", lambda line: line.type == "error" and "Failed to load" not in line.text and faults.append(line.text)
    )
    page.on("request", lambda request: request.url.startswith(origin) or faults.append(request.url))
    page.goto(link)
    try:
        yield page
    finally:
        context.close()
        assert not faults
