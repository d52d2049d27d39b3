"""Who gets in."""

import re

import httpx2
import pytest
from fake_openai import FakeOpenAI
from panel import TOKEN, served
from running import Home, model_environment
from surface import dashboard_routes

from hubbub.plugins.operations.dashboard.access import TRIES
from hubbub.plugins.operations.dashboard.keys import Keys
from hubbub.plugins.operations.dashboard.settings import Config

AGENT = '[agents.helper]\nextends = "standard"\n'
NAMED = """
hosts = ["Bot.Example.org"]
tokens.ann = { token = "ann-0123456789" }
tokens.guest = { token = "guest-0123456789", read_only = true }
"""
OPEN = {"/", "/static/{name}", "/healthz", "/sign-in"}
GUARDED = [(method, re.sub(r"{\w+}", "memory", path)) for method, path in dashboard_routes() if path not in OPEN]
FACT = {"action": "add", "values": {"text": "The key is under the mat."}}


@pytest.fixture(scope="module")
def panel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("home")
    with FakeOpenAI() as model, Home(folder, model_environment(model)) as home, served(home, AGENT, NAMED) as made:
        yield made


@pytest.fixture
def stranger(panel):
    with httpx2.Client(base_url=panel.url) as client:
        yield client


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


@pytest.mark.parametrize(("method", "path"), [*GUARDED, ("GET", "/api/not-yet"), ("GET", "/static"), ("PUT", "/x")])
def test_every_route_in_the_table_needs_the_token(stranger, method, path):
    assert stranger.request(method, path, params={"token": TOKEN}).status_code == 401


def test_no_websocket_opens(stranger):
    upgrade = {"Connection": "Upgrade", "Upgrade": "websocket", "Sec-WebSocket-Version": "13"}
    assert stranger.get("/api/playground", headers=upgrade | {"Sec-WebSocket-Key": "a" * 22 + "=="}).status_code == 403


def test_what_is_open_holds_nothing_and_has_a_strict_policy(stranger):
    for path in ("/", "/static/app.js", "/healthz"):
        response = stranger.get(path)
        assert response.status_code == 200
        assert response.headers["content-security-policy"].startswith("default-src 'none'; script-src 'self';")
        assert "unsafe" not in response.headers["content-security-policy"]
    assert {stranger.get(f"/static/{name}").status_code for name in ("..%2Fkeys.py", "%2E%2E", "none.js")} == {404}


def test_a_cookie_needs_its_csrf_token_and_our_origin_to_write(panel, stranger):
    cookie = stranger.get(panel.link).headers["set-cookie"].lower()
    assert "httponly" in cookie
    assert "samesite=strict" in cookie
    assert TOKEN not in f"{cookie}{panel.link}{panel.log}"
    csrf = {"X-CSRF-Token": stranger.get("/api/session").json()["csrf"]}

    def status(headers):
        return stranger.post("/api/pages/memory", json=FACT, headers=headers).status_code

    assert [status({}), status({"X-CSRF-Token": "guess"})] == [403, 403]
    assert [status(csrf | {"Origin": origin}) for origin in ("http://127.0.0.1:1", "null", panel.url)] == [
        403,
        403,
        200,
    ]
    kept = dict(stranger.cookies)
    stranger.post("/api/sign-out", headers=csrf)
    assert httpx2.get(f"{panel.url}/api/session", cookies=kept).status_code == 401


@pytest.mark.parametrize(
    ("host", "status"), [("localhost:9", 200), ("[::1]", 200), ("bot.example.org", 200), ("evil.test", 400), ("[", 400)]
)
def test_it_answers_only_to_its_own_names(panel, host, status):
    assert panel.http.get("/api/session", headers={"Host": host}).status_code == status


@pytest.mark.parametrize("path", [path for method, path in GUARDED if method == "POST" and "sign-out" not in path])
def test_a_read_only_token_changes_nothing(stranger, path):
    assert stranger.post(path, json=FACT, headers=bearer("guest-0123456789")).json()["error"]["code"] == "read_only"


def test_a_read_only_token_sees_pages_and_imports_no_plugin(stranger):
    headers = bearer("guest-0123456789")
    assert stranger.get("/api/pages/audit", headers=headers).status_code == 200
    assert stranger.get("/api/settings/schema?plugin=shell", headers=headers).status_code == 403


def test_a_form_is_made_only_for_an_installed_plugin(panel):
    (panel.home.folder / "trap.py").write_text("open('sprung', 'w')")
    assert panel.http.get("/api/settings/schema?plugin=./trap.py").status_code == 400
    assert not (panel.home.folder / "sprung").exists()


def test_the_audit_log_names_the_operator(panel, stranger):
    stranger.post("/api/pages/memory", json=FACT, headers=bearer("ann-0123456789"))
    assert panel.rows("audit", kind="dashboard")[0][2:] == ["dashboard:ann", "memory add"]


def test_a_link_lasts_an_hour_and_dies_with_its_token():
    class Clock:
        time = 1_800_000_000

        def now(self):
            return self.time

    keys = Keys(Config(token=TOKEN), None, clock := Clock())
    code = keys.sign_in_link().partition("=")[2]
    assert keys.invited_by(code).name == "admin"
    assert not Keys(Config(token="another"), None, clock).invited_by(code)
    assert not any(map(keys.invited_by, ["", ".", "².x", code.replace("18", "19", 1), "9" * 5000]))
    clock.time += 3601
    assert not keys.invited_by(code)


def test_guessing_is_slowed_but_ends_no_session(panel, stranger):
    """It comes last, since it locks this address out for a minute."""
    stranger.get(panel.link)
    statuses = [stranger.post("/sign-in", json={"token": f"guess {n}"}).status_code for n in range(TRIES + 1)]
    assert statuses == [401] * TRIES + [429]
    assert int(stranger.post("/sign-in", json={"token": TOKEN}).headers["retry-after"]) <= 61
    assert panel.http.get("/api/session").status_code == 429
    assert stranger.get("/api/session").status_code == 200
