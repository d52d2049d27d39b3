"""The OpenAI-compatible API, through the real openai client."""

import base64
import json
import re

import openai
import pydantic
import pytest
import trio
from bots import conversation, prompt_text
from http_rig import assistant, open_site, user
from msgspec.structs import replace
from nats_server import NatsServer

from hubbub.contrib.testing import call, plugin
from hubbub.contrib.testing.adapters import eventually
from hubbub.kernel import middleware, tool
from hubbub.plugins.adapters.http import answering
from hubbub.plugins.adapters.http.mailbox import Letter
from hubbub.plugins.adapters.http.transcript import Transcript
from hubbub.schemas import (
    MESSAGE,
    TURN,
    Attachments,
    Denied,
    Image,
    ModelError,
    ModelMessage,
    ModelResponse,
    ModelUnavailable,
    Outcome,
    RequestTooLong,
    Text,
    Turn,
    TurnArchive,
)

PNG = b"\x89PNG\r\n\x1a\n" + bytes(range(256))


@tool(action="danger")
async def launch() -> str:
    """Launch it."""
    return "launched"


@tool(action="ask_user")
async def which_city(turn: Turn) -> str:
    """Ask for the city."""
    return (await turn.ask("city", "Which city?", 600)).text


TOOLS = {"tools": plugin(tools=[launch, which_city])}


def pieces(chunks):
    return [chunk.choices[0].delta.content for chunk in chunks if chunk.choices and chunk.choices[0].delta.content]


def image(url):
    return user([{"type": "text", "text": "look"}, {"type": "image_url", "image_url": {"url": url}}])


def hanging(state):
    async def step(_):
        state.append("began")
        try:
            await trio.sleep_forever()
        finally:
            state.append("stopped")

    return step


async def test_the_models_are_the_agents_and_each_answers_for_itself(tmp_path):
    async with open_site(tmp_path) as site:
        assert [model.id async for model in site.client.models.list()] == ["helper", "other"]
        assert (await site.client.models.retrieve("other")).object == "model"
        site.model.script("One two three.")
        done = await site.complete("helper, are you there?", model="other", temperature=0.3, user="somebody")
    [request] = site.model.requests
    assert request.messages[0].content.startswith("Be different.")
    assert (done.model, done.choices[0].message.content, done.choices[0].finish_reason) == (
        "other",
        "One two three.",
        "stop",
    )
    words = sum(len(message.content.split()) for message in request.messages)
    assert (done.usage.prompt_tokens, done.usage.completion_tokens, done.usage.total_tokens) == (words, 3, words + 3)


async def test_resent_history_is_heard_once_and_two_conversations_do_not_mix(tmp_path):
    async with open_site(tmp_path) as site:
        site.model.script("red it is", "blue it is", "red", "blue")
        await site.ask("I like red")
        await site.ask("I like blue")
        assert "red" not in str(site.heard)
        await site.ask("I like red", assistant("red it is"), "which?")
        assert site.heard == [("user", "I like red"), ("assistant", "red it is"), ("user", "which?")]
        await site.ask("I like blue", assistant("blue it is"), "which?")
        assert site.heard == [("user", "I like blue"), ("assistant", "blue it is"), ("user", "which?")]


async def test_a_conversation_keeps_its_thread_and_a_branch_gets_another(tmp_path):
    async with open_site(tmp_path) as site:

        async def thread(*messages):
            raw = await site.client.chat.completions.with_raw_response.create(model="helper", messages=messages)
            return raw.headers["x-conversation"]

        site.model.otherwise = "ok"
        first = await thread(user("a"))
        assert await thread(user("a"), assistant("ok\n"), user("b")) == first
        assert await thread(user("a"), assistant("ok"), user("b, edited")) != first
        assert site.heard == [("user", "a"), ("assistant", "ok"), ("user", "b, edited")]


async def test_a_history_that_the_server_never_saw_is_the_agents_history(tmp_path):
    past = [message for n in range(3) for message in (user(f"q{n}"), assistant(f"a{n}"))]
    tool_use = [{"role": "assistant", "content": None}, {"role": "tool", "tool_call_id": "1", "content": "x"}]
    async with open_site(tmp_path) as site:
        site.model.otherwise = "ok"
        await site.ask({"role": "system", "content": "Answer in French."}, *past, *tool_use, "one", "two")
        assert site.heard == [*((m["role"], m["content"]) for m in past), ("user", "one\n\ntwo")]
        assert re.match(r"Be helpful\..*Answer in French\.", site.model.requests[-1].messages[0].content, re.DOTALL)
        await site.ask(*past * 500, "after a long talk")
        assert (site.heard[-2], site.heard[-1][1].endswith("after a long talk")) == (("assistant", "a2"), True)
    assert "French" not in str(site.model.requests[-1])


async def test_history_does_not_get_past_a_guard_on_messages(tmp_path):
    @middleware(MESSAGE, "guard")
    async def refuse(message, call_next):
        if "secret" in message.text:
            raise Denied("no secrets")
        return await call_next(message)

    async with open_site(tmp_path, plugins={"guard": plugin(middleware=[refuse])}) as site:
        assert (await site.complete("a secret")).choices[0].finish_reason == "content_filter"
        await site.ask("a secret", assistant("no"), "well?", assistant("a secret"), "hello")
        done = await site.complete({"role": "system", "content": "a secret"}, "hi")
    assert (site.heard, done.choices[0].finish_reason) == ([("user", "hello")], "content_filter")


async def test_what_middleware_takes_out_reaches_the_model_in_no_role(tmp_path):
    @middleware(MESSAGE, "transform")
    async def mask(message, call_next):
        return await call_next(replace(message, segments=(Text(message.text.replace("hush-hush", "MASKED")),)))

    async with open_site(tmp_path, plugins={"mask": plugin(middleware=[mask])}) as site:
        await site.ask({"role": "system", "content": "hush-hush"}, "hush-hush", assistant("hush-hush"), "hush-hush")
    request = site.model.requests[-1]
    assert [message.content.count("MASKED") for message in (request.messages[0], *conversation(request))] == [1] * 4
    assert "hush-hush" not in prompt_text(request)


async def test_many_requests_at_once_each_get_their_own_answer_past_the_limits_for_chats(tmp_path):
    answers, inside = {}, []

    async def meet(request):
        inside.append(request)
        await eventually(lambda: len(inside) >= 8)
        return request.messages[-1].content

    async def ask(number):
        answers[number] = await site.ask(f"question {number}", token="ann-key")

    async with open_site(tmp_path, 'tokens = { ann = "ann-key" }') as site, trio.open_nursery() as nursery:
        site.model.otherwise = meet
        for number in range(40):
            nursery.start_soon(ask, number)
    assert answers == {number: f"question {number}" for number in range(40)}


async def test_a_stream_grows_and_ends_with_a_reason_and_the_usage(tmp_path):
    async with open_site(tmp_path) as site:
        site.model.script("warm", ["One ", 0.4, "two\u2028 ", 0.4, "three."])
        await site.stream("hi")
        chunks = await site.stream("count", stream_options={"include_usage": True})
    assert "".join(pieces(chunks)) == "One two\u2028 three."
    assert len(pieces(chunks)) > 1
    assert chunks[0].choices[0].delta.role == "assistant"
    assert [chunk.choices[0].finish_reason for chunk in chunks[-3:-1]] == [None, "stop"]
    assert (chunks[-1].choices, chunks[-1].usage.completion_tokens, len({chunk.id for chunk in chunks})) == ([], 3, 1)


async def test_a_rewritten_draft_begins_again_and_the_conversation_is_still_known(tmp_path):
    async with open_site(tmp_path, tables='[plugins.sandbox]\ndefault = "allow"', plugins=TOOLS) as site:
        site.model.script("warm", ["Let me see.", 0.4, call("launch")], "It is launched.", "ok")
        await site.stream("hi")
        text = "".join(pieces(await site.stream("go")))
        assert text == "Let me see.\n\nIt is launched."
        await site.ask("go", assistant(text), "thanks")
    assert site.heard[1] == ("assistant", "It is launched.")


async def test_a_question_ends_the_response_and_the_next_request_answers_it_after_a_restart(tmp_path):
    async with open_site(tmp_path, plugins=TOOLS) as site:
        site.model.script(["One moment.", call("which_city")])
        asked = await site.complete("the weather?")
    assert (asked.choices[0].message.content, asked.usage.completion_tokens) == ("Which city?", 2)
    async with open_site(tmp_path, plugins=TOOLS) as site:
        site.model.script("Sunny in Oslo.")
        done = await site.complete("the weather?", assistant("Which city?"), "Oslo")
    assert (done.choices[0].message.content, done.usage.completion_tokens) == ("Sunny in Oslo.", 3)
    assert (site.heard[-1][0], "Oslo" in site.heard[-1][1]) == ("tool", True)


async def test_an_owner_approves_in_the_conversation_and_other_talk_waits(tmp_path):
    async with open_site(tmp_path, plugins=TOOLS) as site:
        site.model.script(call("launch"), "It is launched.", "You are welcome.")
        talk = ["launch it", assistant(request := await site.ask("launch it")), "thanks"]
        talk.append(assistant(await site.ask(*talk)))
        assert "waits its turn" in talk[-1]["content"]
        text = await site.ask(*talk, re.search(r"/approve \w+", request)[0])
    assert text.endswith("It is launched.\n\nYou are welcome.")


async def test_identity_comes_from_the_token_and_never_from_the_body(tmp_path):
    async with open_site(tmp_path, 'tokens = { ann = "ann-key" }', plugins=TOOLS) as site:
        site.model.script(call("launch"), "It is launched.")
        request = await site.ask("launch it", token="ann-key")
        approve = re.search(r"/approve \w+", request)[0]
        claim = user(approve) | {"name": "client"}
        talk = ["launch it", assistant(request), claim]
        talk += [assistant(await site.ask(*talk, token="ann-key", user="client")), "/help"]
        assert len(site.model.requests) == 1
        [copy] = await site.poll()
        assert approve in copy["text"]
        await site.post(approve)
        await eventually(lambda: len(site.model.requests) == 2)
        assert "It is launched." in await site.ask(*talk, token="ann-key")


@pytest.mark.parametrize("stream", [False, True])
async def test_a_client_that_hangs_up_stops_its_turn(tmp_path, stream):
    state = []
    async with open_site(tmp_path) as site:
        site.model.script(hanging(state))
        async with trio.open_nursery() as nursery:
            nursery.start_soon(site.stream if stream else site.ask, "take your time")
            await eventually(lambda: state)
            nursery.cancel_scope.cancel()
        await eventually(lambda: "stopped" in state)
        assert await site.ask("next") == "echo: next"


async def test_a_turn_that_takes_too_long_is_stopped_and_a_stream_says_so(tmp_path, monkeypatch):
    monkeypatch.setattr(answering, "KEEP_ALIVE_SECONDS", 0.1)
    state = []
    async with open_site(tmp_path, "timeout_seconds = 1") as site:
        site.model.otherwise = hanging(state)
        with pytest.raises(openai.InternalServerError, match="timeout_seconds"):
            await site.ask("slow")
        stream = await site.complete("slow", stream=True)
        with pytest.raises(openai.APIError, match="timeout_seconds"):
            [chunk async for chunk in stream]
        assert state == ["began", "stopped"] * 2


@pytest.mark.parametrize(
    ("error", "status", "code"),
    [
        (ModelError("hush-hush"), 502, "model_error"),
        (ModelUnavailable("hush-hush"), 503, "model_unavailable"),
        (RequestTooLong("hush-hush"), 400, "context_length_exceeded"),
    ],
)
async def test_a_failure_is_an_error_that_the_client_does_not_retry(tmp_path, error, status, code):
    async with open_site(tmp_path, "outage_seconds = 0") as site:
        site.model.otherwise = error
        for ask in (site.ask, site.stream):
            with pytest.raises(openai.APIStatusError) as caught:
                await ask("hi")
            assert (caught.value.status_code, caught.value.code) == (status, code)
            assert caught.value.request.headers["x-stainless-retry-count"] == "0"
            assert "hush" not in caught.value.response.text


async def test_an_answer_that_was_cut_off_says_so_and_silence_is_an_empty_answer(tmp_path):
    @middleware(TURN, "transform")
    async def hush(turn, call_next):
        return Outcome() if turn.messages[0].text == "hush" else await call_next(turn)

    async with open_site(tmp_path, plugins={"hush": plugin(middleware=[hush])}) as site:
        site.model.otherwise = ModelResponse(message=ModelMessage(role="assistant", content="It wa"), truncated=True)
        cut, silent = [(await site.complete(text)).choices[0] for text in ("hi", "hush")]
    assert (cut.finish_reason, silent.message.content, silent.finish_reason) == ("length", "", "stop")


async def test_a_response_format_gives_json_that_the_client_parses(tmp_path):
    class City(pydantic.BaseModel):
        name: str

    async with open_site(tmp_path) as site:
        site.model.otherwise = lambda request: '{"name": "Oslo"}' if len(site.model.requests) % 2 == 0 else "Oslo."
        done = await site.client.chat.completions.parse(model="helper", messages=[user("where?")], response_format=City)
        assert done.choices[0].message.parsed == City(name="Oslo")
        streamed = await site.stream("where?", response_format={"type": "json_object"})
        assert json.loads("".join(pieces(streamed))) == {"name": "Oslo"}


@pytest.mark.parametrize("stored", [True, False])
async def test_an_image_comes_as_a_data_url_and_is_at_least_named(tmp_path, stored):
    seen = []

    @middleware(MESSAGE, "observe")
    async def note(message, call_next):
        seen.append(message)
        return await call_next(message)

    async with open_site(tmp_path, plugins={"n": plugin(middleware=[note])}, without=["media"] * (not stored)) as site:
        await site.ask(image(f"data:image/png;base64,{base64.encodebytes(PNG).decode()}"))
        media = seen[0].segments[1]
        assert (type(media), media.media_type, media.size, bool(media.hash)) == (Image, "image/png", len(PNG), stored)
        assert "(image" in site.heard[-1][1]
        if stored:
            assert await (await site.app.get(Attachments, "helper")).read(media, seen[0]) == PNG


async def test_bad_requests_get_openais_errors_and_reach_no_agent(tmp_path):
    levels = {str(n): {"anyOf": [{"$ref": f"#/$defs/{n + 1}"}] * 4} for n in range(8)}
    swelling = {"type": "json_schema", "json_schema": {"name": "s", "schema": {"$ref": "#/$defs/0", "$defs": levels}}}
    cases = [
        (openai.AuthenticationError, "Bearer", ["hi"], {"token": "wrong"}),
        (openai.NotFoundError, "helper, other", ["hi"], {"model": "gpt-4o"}),
        (openai.BadRequestError, "length >= 1", [], {}),
        (openai.BadRequestError, "role `user`", ["hi", assistant("ho")], {}),
        (openai.BadRequestError, "empty", [" "], {}),
        (openai.BadRequestError, r"\$\.n", ["hi"], {"n": 2}),
        (openai.BadRequestError, "its own tools", ["hi"], {"tool_choice": "required"}),
        (openai.BadRequestError, "downloads nothing", [image("https://example.invalid/a.png")], {}),
        (openai.BadRequestError, "base64", [image("data:image/png;base64,!")], {}),
        (openai.APIStatusError, "max_text_bytes", ["x" * 2000], {}),
        (openai.APIStatusError, "max_text_bytes", [{"role": "system", "content": "x" * 2000}, "hi"], {}),
        (openai.BadRequestError, "written out", ["hi"], {"response_format": swelling}),
        (openai.APIStatusError, "max_body_bytes", ["x" * 9000], {}),
    ]
    async with open_site(tmp_path, "max_body_bytes = 8000", "[plugins.inbox]\nmax_text_bytes = 1000") as site:
        for kind, words, messages, how in cases:
            with pytest.raises(kind, match=words) as caught:
                await site.ask(*messages, **how)
            assert caught.value.body.keys() == {"message", "type", "code", "param"}
        with pytest.raises(openai.NotFoundError, match="/v1/chat/completions"):
            await site.client.embeddings.create(model="helper", input="hi")
    assert site.model.requests == []


async def test_a_token_with_too_many_requests_is_told_to_wait_and_others_are_served(tmp_path):
    state = []
    async with open_site(tmp_path, 'max_requests = 1\ntokens = { ann = "ann" }') as site, trio.open_nursery() as tasks:
        site.model.script(hanging(state))
        tasks.start_soon(site.ask, "slow")
        await eventually(lambda: state)
        refused = await site.web.get("models")
        assert (refused.status_code, refused.headers["retry-after"]) == (429, "1")
        assert await site.ask("hi", token="ann") == "echo: hi"
        tasks.cancel_scope.cancel()


async def test_a_conversation_with_a_question_works_over_nats(tmp_path):
    with NatsServer(tmp_path / "nats") as server:
        async with open_site(tmp_path, tables=f'[bus]\nurl = "{server.url}"', plugins=TOOLS) as site:
            site.model.script(call("which_city"), "Sunny.")
            talk = ["hi", assistant("hello"), "the weather?"]
            assert await site.ask(*talk) == "Which city?"
            assert "".join(pieces(await site.stream(*talk, assistant("Which city?"), "Oslo"))) == "Sunny."
            assert site.heard[:2] == [("user", "hi"), ("assistant", "hello")]


async def test_closing_a_stream_stops_its_turn_and_a_stop_of_the_server_does_not(tmp_path):
    async with open_site(tmp_path) as site:
        site.model.script("warm", ["closed", 600], ["cut", 600])
        await site.ask("hi")
        async with await site.complete("one", stream=True) as closed:
            await anext(closed)
        archive = await site.app.get(TurnArchive, "helper")

        async def stopped():
            return [r for r in await archive.recent(5) if r.outcome and r.outcome.reason == "stopped"]

        await eventually(stopped)
        cut = await site.complete("two", stream=True)
    async with open_site(tmp_path) as site:
        replies = await site.poll(conversation=cut.response.headers["x-conversation"], wait=20)
    assert [reply["text"] for reply in replies] == ["echo: two"]


async def test_a_request_that_nats_cannot_carry_is_refused_at_once(tmp_path):
    with NatsServer(tmp_path / "nats", "max_payload: 64KB") as server:
        async with open_site(tmp_path, tables=f'[bus]\nurl = "{server.url}"') as site:
            for ask in (site.ask, site.stream):
                with pytest.raises(openai.APIStatusError, match="max_payload"):
                    await ask("x" * 70_000)
            assert (await site.web.post("messages", json={"text": "x" * 70_000, "wait": False})).status_code == 413
            assert await site.ask("hi") == "echo: hi"


async def test_the_first_answer_after_a_restart_is_streamed(tmp_path):
    async with open_site(tmp_path) as site:
        await site.stream("hi")
    async with open_site(tmp_path) as site:
        site.model.script(["One", 600])
        async with await site.complete("count", stream=True) as stream:
            assert pieces([await anext(stream), await anext(stream)]) == ["One"]


async def test_a_clients_regex_is_never_run(tmp_path):
    schema = {"type": "object", "properties": {"pattern": {"type": "string", "pattern": "^(a+)+$"}}}
    form = {"type": "json_schema", "json_schema": {"name": "s", "schema": schema}}
    async with open_site(tmp_path) as site:
        site.model.otherwise = '{"pattern": "aaaa!"}'
        assert json.loads(await site.ask("go", response_format=form)) == {"pattern": "aaaa!"}


def test_a_files_name_stays_the_label_of_its_link():
    (transcript := Transcript()).add(Letter(id="1", segments=(Image(name="a](b)\n[c"),)), ["/file"])
    assert transcript.text == r"[a\](b) \[c](/file)"
