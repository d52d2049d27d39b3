"""The plain message API, the OpenAPI document and the settings."""

import re

import jsonschema
import pytest
import trio
from http_rig import open_site, user

from hubbub.contrib.testing import call, plugin
from hubbub.kernel import App, tool
from hubbub.schemas import Attachments, Batch, Chat, File, InputError, Outbox, Part, Provenance, Scope, Store

ANN, AS_ANN = 'tokens = { ann = "ann-key" }', {"Authorization": "Bearer ann-key"}


def texts(replies):
    return [reply["text"] for reply in replies]


async def test_a_post_gives_the_reply_and_a_conversation_keeps_its_history(tmp_path):
    async with open_site(tmp_path) as site:
        posted = await site.post("one", conversation="a")
        assert (posted["status"], texts(posted["replies"])) == ("answered", ["echo: one"])
        assert posted["usage"]["completion_tokens"] == 2
        await site.post("apart", conversation="b")
        await site.post("two", conversation="a")
        assert site.heard == [("user", "one"), ("assistant", "echo: one"), ("user", "two")]
        await site.post("three", conversation="a", agent="other")
        assert site.model.requests[-1].messages[0].content.startswith("Be different.")
        assert "/stop" in (await site.post("/help", conversation="a"))["replies"][0]["text"]


async def test_a_message_that_is_posted_again_is_heard_once_even_after_a_restart(tmp_path):
    async with open_site(tmp_path) as site:
        first = await site.post("once", id="7")
    async with open_site(tmp_path, model=site.model) as site:
        assert await site.post("once", id="7") == first
        assert texts((await site.post("elsewhere", id="7", conversation="b"))["replies"]) == ["echo: elsewhere"]
    assert len(site.model.requests) == 2


async def test_replies_wait_for_their_own_user_who_can_have_them_erased(tmp_path):
    async with open_site(tmp_path, ANN) as site:
        site.model.script([0.2, "later"])
        assert (await site.post("hi", wait=False))["status"] == "accepted"
        [reply] = await site.poll(wait=20)
        assert (reply["text"], reply["final"], await site.poll(after=reply["position"])) == ("later", True, [])
        assert (await site.web.get("messages", headers=AS_ANN)).json() == {"replies": []}
        await site.post("/forget")
        assert "later" not in texts(await site.poll())


async def test_an_approval_comes_with_buttons_whose_text_answers_it(tmp_path):
    @tool(action="danger")
    async def launch() -> str:
        """Launch it."""
        return "launched"

    async with open_site(tmp_path, plugins={"tools": plugin(tools=[launch])}) as site:
        site.model.script(call("launch"), "Done.")
        posted = await site.post("launch it")
        assert posted["status"] == "waiting"
        assert "Done." in texts((await site.post(posted["replies"][0]["buttons"][0]["text"]))["replies"])


async def test_a_blocked_user_is_refused_though_the_rate_limit_does_not_hold(tmp_path):
    async with open_site(tmp_path, ANN) as site:
        await site.post("/block http:ann")
        body = {"model": "helper", "messages": [user("hi")]}
        assert (await site.web.post("chat/completions", json=body, headers=AS_ANN)).status_code == 403
    assert site.model.requests == []


async def test_a_file_is_downloaded_by_its_own_user_alone(tmp_path):
    async with open_site(tmp_path, ANN, listed=["attachments"]) as site:
        attachments, outbox, store = [await site.app.get(kind, "helper") for kind in (Attachments, Outbox, Store)]
        file = File(name="报告\r\n.html", hash=await attachments.keep(b"<b>", "http", ()))
        chat, mine = Chat(adapter="http", id="client", private=True), Provenance(Scope("user", "http:client"))
        outbox.stage(batch := Batch(), Part(id="p", agent="helper", chat=chat, provenance=mine, segments=(file,)))
        await store.commit(batch)
        url = (await site.poll(wait=20))[0]["files"][0]["url"].removeprefix("/v1/")
        got = await site.web.get(url)
        assert (got.content, got.headers["content-type"]) == (b"<b>", "application/octet-stream")
        assert (await site.web.get(url, headers=AS_ANN)).status_code == 404


async def test_bodies_as_programs_really_write_them_are_read_and_others_are_explained(tmp_path):
    good = {b'\xef\xbb\xbf{"text": "bom"}': "bom", b'{"text": "cut \\ud83d"}': "cut \ufffd"}
    good['{"text": "wide"}'.encode("utf-16")] = "wide"
    bad = {
        b"": "not JSON",
        b'{"text": "\xff"}': "not JSON",
        b"[" * 100_000: "object",
        b"{}": "`text` or `files`",
        b'{"text": 1}': "str",
        b'{"text": "hi", "user": "ann"}': "unknown field `user`",
        b'{"text": "hi", "conversation": "a\\n"}': "conversation",
        b'{"text": "hi", "agent": "nobody"}': "helper, other",
    }
    async with open_site(tmp_path) as site:
        for body, text in good.items():
            assert texts((await site.web.post("messages", content=body)).json()["replies"]) == [f"echo: {text}"]
        for body, words in bad.items():
            refused = await site.web.post("messages", content=body)
            assert (refused.is_client_error, words in refused.json()["error"]["message"]) == (True, True), body[:50]
        assert (await site.web.get("messages", params={"wait": "nan"})).status_code == 400


async def test_the_openapi_document_fits_the_answers_and_all_that_it_lists_needs_a_token(tmp_path):
    bodies = {"/v1/messages": {"text": "hi"}, "/v1/chat/completions": {"model": "helper", "messages": [user("hi")]}}
    async with open_site(tmp_path) as site:
        root = site.web.base_url.copy_with(path="/")
        document = (await site.web.get(root.join("openapi.json"), headers={"Authorization": ""})).json()

        def check(value, described):
            jsonschema.validate(value, described["content"]["application/json"]["schema"] | document)

        operations = [(path, *pair) for path, methods in document["paths"].items() for pair in methods.items()]
        assert len(operations) == 6
        for path, method, operation in operations:
            url, body = root.join(path.format(model="helper")), bodies[path] if method == "post" else None
            assert (await site.web.request(method, url, headers={"Authorization": ""})).status_code == 401
            answer = await site.web.request(method, url, json=body)
            check(answer.json(), operation["responses"]["200" if "file" not in path else "default"])
            if body:
                check(body, operation["requestBody"])


async def test_a_stop_leaves_the_turn_to_be_finished_after_the_start(tmp_path):
    began = trio.Event()
    async with open_site(tmp_path) as site:
        site.model.script(lambda _: began.set() or [600])
        await site.post("hi", wait=False)
        await began.wait()
    async with open_site(tmp_path) as site:
        assert texts(await site.poll(wait=20)) == ["echo: hi"]


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ("listen = 8080", "set `token`"),
        ('token = "a"', "listen"),
        ('listen = 8080\ntoken = " "', "ASCII"),
        ('listen = 8080\ntoken = "a"\ntokens = { ann = "a" }', "same token"),
        ('listen = 8080\ntoken = "a"\ntokens = { client = "b" }', "cannot have that name"),
        ('listen = 8080\ntokens = { "role:admin" = "b" }', "a token's name"),
    ],
)
def test_bad_settings_are_explained(tmp_path, settings, words):
    (path := tmp_path / "plugins.toml").write_text(
        f'[plugins.http]\n{settings}\n[agents.a]\nplugins = ["sqlite", "http"]'
    )
    with pytest.raises(InputError, match=re.escape(words)):
        App(path, env={})
