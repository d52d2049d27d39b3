import asyncio
import contextvars
import dataclasses
import re
import subprocess
import sys
import threading
import typing
from functools import partial
from pathlib import Path

import msgspec
import pydantic
import pytest
import trio

from hubbub.contrib.library import (
    Agent,
    Completed,
    InputRequest,
    Notice,
    Phase,
    TextDelta,
    ToolCalled,
    ToolReturned,
    tool,
)
from hubbub.contrib.testing import ScriptedModel, call
from hubbub.kernel import App
from hubbub.schemas import Audit, HubbubError, InputError, Sender, TaskResult, ToolCall, Turn

DOC = Path(__file__).parents[2] / "docs" / "library.md"


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def scripted(*steps):
    (model := ScriptedModel()).script(*steps)
    return model


def calling(name, **arguments):
    """A model that makes one call, and answers with its result."""
    return lambda request: last.content if (last := request.messages[-1]).role == "tool" else call(name, **arguments)


def add(a: int, b: int) -> int:
    return a + b


@tool(action="fs_write", targets="path")
def save(path: str) -> str:
    return "saved it"


class Till:
    @tool
    def total(self) -> int:
        return 0

    def complete(self, request):
        return "Hi"


def status(result):
    return next(step["result"]["status"] for step in result.steps if step["kind"] == "tool")


def test_plain_code_runs_a_tool_writes_no_file_and_leaves_no_thread(tmp_path):
    before = set(threading.enumerate())
    with Agent(model=scripted(call("add", a=19, b=23), "42"), tools=[add], instructions="Keep ${THIS}.") as agent:
        result = agent.run_sync("19 + 23?")
    assert isinstance(result, TaskResult)
    assert (result.status, result.output, status(result)) == ("COMPLETED", "42", "ok")
    assert set(result.cognition) == {"perception", "assessment", "plan", "reflection"}
    assert list(tmp_path.iterdir()) == []
    assert set(threading.enumerate()) <= before
    with pytest.raises(HubbubError, match="closed"):
        agent.run_sync("More?")


@pytest.mark.parametrize("library", [asyncio, trio])
def test_async_tools_models_and_callbacks_run_on_the_callers_loop(library):
    seen, request_id = [], contextvars.ContextVar("request_id")

    async def note():
        await library.sleep(0)
        seen.append((threading.current_thread(), request_id.get()))

    @tool(action="payment")
    async def pay() -> str:
        await note()
        return "paid up"

    async def model(request):
        await note()
        return calling("pay")(request)

    async def approve(_):
        await note()
        return True

    async def main():
        request_id.set(7)
        async with Agent(model=model, tools=[pay], approve=approve) as agent:
            return await agent.run("Pay.")

    assert "paid up" in (trio.run(main) if library is trio else asyncio.run(main())).final_answer
    assert seen == [(threading.current_thread(), 7)] * 4


def test_the_blocking_form_works_inside_a_running_loop():
    async def nap() -> str:
        await asyncio.sleep(0)
        return "rested"

    async def cell():
        with Agent(model=calling("nap"), tools=[nap]) as agent:
            return agent.run_sync("Nap.")

    assert "rested" in asyncio.run(cell()).final_answer


def test_a_stream_gives_each_event_once_and_in_order():
    async def long(turn: Turn) -> str:
        await turn.say("note", "On it.")
        return "x" * 5000

    model = scripted(call("long"), call("ask_user", question="How many?"), ["A table ", "for ", "two."])
    events = []
    with Agent(model=model, tools=[long]) as agent:
        for event in (stream := agent.stream("Book.")):
            events.append(event)
            if isinstance(event, InputRequest):
                assert event.answer("Two of us.")
                assert not event.answer("Three.")
    assert [event for event in events if isinstance(event, Notice)] == [Notice("On it.")]
    events = [event for event in events if not isinstance(event, Notice)]
    assert events[:6] == [
        Phase("model"),
        ToolCalled("long", {}, 1),
        ToolReturned("long", "x" * 5000, "ok", 1),
        Phase("model"),
        ToolCalled("ask_user", {"question": "How many?"}, 2),
        InputRequest("How many?"),
    ]
    assert "Two of us." in events[6].content
    assert "".join(event.text for event in events[8:-1]) == "A table for two."
    assert events[-1] == Completed(stream.result)


def test_ones_own_model_streams_before_it_has_finished():
    heard = threading.Event()

    class Own:
        def complete(self, request, on_text):
            on_text("Hello there, ")
            assert heard.wait(5)
            on_text("world.")
            return "Hello there, world."

    pieces = []
    with Agent(model=Own()) as agent:
        for event in agent.stream("Hi"):
            if isinstance(event, TextDelta):
                pieces.append(event.text)
                heard.set()
    assert "".join(pieces) == "Hello there, world."


def test_a_full_cycle_shows_its_phases():
    with Agent({"plugins": {"brain": {"strategy": "full"}}}, model=lambda _: "Done.") as agent:
        names = [event.name for event in agent.stream("Go.") if isinstance(event, Phase) and event.name != "model"]
    assert names == ["perceive", "assess", "plan", "execute", "reflect", "answer"]


def test_run_puts_questions_to_its_callback_or_goes_on_without():
    with Agent(model=calling("ask_user", question="Colour?")) as agent:
        assert "Colour? Teal" in agent.run_sync("Paint.", on_input=lambda asked: f"{asked} Teal").final_answer
        assert "No answer came" in agent.run_sync("Paint.").final_answer
        with pytest.raises(ZeroDivisionError):
            agent.run_sync("Paint.", on_input=lambda _: 1 / 0)


def test_an_unanswered_question_expires():
    with Agent({"plugins": {"brain": {"ask_seconds": 0.05}}}, model=calling("ask_user", question="Colour?")) as agent:
        events = list(agent.stream("Paint."))
    assert "No answer came" in events[-1].result.final_answer


@pytest.mark.parametrize("how", ["cancel", "break", "caller", "close"])
@pytest.mark.parametrize("library", [asyncio, trio])
@pytest.mark.filterwarnings("error")
def test_cancelling_reaches_a_running_tool(library, how):
    async def main():
        began, ended = library.Event(), library.Event()

        async def hang() -> None:
            began.set()
            try:
                await library.sleep(600)
            finally:
                ended.set()

        async def read():
            async for event in (stream := agent.stream("Hang.", session="s")):
                if isinstance(event, ToolCalled):
                    await began.wait()
                    if how == "break":
                        return
                    await agent.aclose() if how == "close" else stream.cancel()
            assert stream.result.status == "CANCELLED"

        async with Agent(model=scripted(call("hang"), "Fine."), tools=[hang]) as agent:
            if how != "caller":
                await read()
            elif library is trio:
                async with trio.open_nursery() as nursery:
                    nursery.start_soon(agent.run, "Hang.")
                    await began.wait()
                    nursery.cancel_scope.cancel()
            else:
                task = asyncio.create_task(agent.run("Hang."))
                await began.wait()
                task.cancel()
                await asyncio.wait([task])
            assert how == "break" or ended.is_set()
            await ended.wait()
            assert how == "close" or (await agent.run("Next.", session="s")).final_answer == "Fine."

    trio.run(main) if library is trio else asyncio.run(main())


def test_ctrl_c_cancels_and_the_host_keeps_its_handlers():
    script = """
import asyncio, logging, os, signal
from hubbub.contrib.library import Agent
async def model(request):
    os.kill(os.getpid(), signal.SIGINT)
    try:
        await asyncio.sleep(600)
    finally:
        print("cancelled")
signal.signal(signal.SIGINT, signal.default_int_handler)
agent = Agent(model=model)
try:
    agent.run_sync("Hi")
except KeyboardInterrupt:
    print(signal.getsignal(signal.SIGINT) is signal.default_int_handler, logging.root.handlers)
"""
    run = subprocess.run([sys.executable, "-X", "dev", "-c", script], capture_output=True, text=True, timeout=50)
    assert (run.stdout, run.stderr) == ("cancelled\nTrue []\n", "")


def test_sessions_keep_apart_and_there_is_no_history_without_one():
    with Agent(model=lambda request: str("swordfish" in str(request.messages))) as agent:
        agent.run_sync("swordfish", session="a", sender="1")
        agent.run_sync("swordfish", sender="1")
        places = [("a", "1"), ("a", "1"), ("b", "1"), ("a", "2"), (None, "1")]
        answers = [agent.run_sync("And?", session=session, sender=sender).output for session, sender in places]
    assert answers == ["True", "True", "False", "False", "False"]


def test_tasks_run_side_by_side():
    async def main():
        barrier = asyncio.Barrier(20)

        async def model(request):
            await barrier.wait()
            return re.search(r"task \d+", request.messages[-1].content)[0]

        async with Agent(model=model) as agent:
            return await asyncio.gather(*(agent.run(f"task {number}") for number in range(20)))

    assert [result.output for result in asyncio.run(main())] == [f"task {number}" for number in range(20)]


@dataclasses.dataclass
class Plain:
    x: int


class Checked(pydantic.BaseModel):
    x: int

    @pydantic.field_validator("x")
    @classmethod
    def _odd(cls, x):
        assert x % 2
        return x


class Packed(msgspec.Struct):
    x: int


class Keyed(typing.TypedDict):
    x: int


@pytest.mark.parametrize(
    ("kind", "answer", "expected"),
    [
        *[(kind, '{"x": 1}', kind(x=1)) for kind in (Plain, Checked, Packed, Keyed)],
        (int, '{"value": 3}', 3),
        (list[Packed], '{"value": [{"x": 1}]}', [Packed(1)]),
        (Checked, '{"x": 2}', None),
        (Plain, "No idea.", None),
    ],
)
def test_output_types(kind, answer, expected):
    with Agent(model=lambda request: answer if request.output_schema else "Prose.") as agent:
        result = agent.run_sync("Give it.", output=kind)
    assert (result.output, result.termination_reason) == (expected, "completed" if expected else "malformed_output")


@pytest.mark.parametrize(
    ("approve", "expected"),
    [(None, "denied"), (lambda _: "no", "denied"), (lambda _: 1 / 0, "denied"), (lambda _: True, "ok")],
)
def test_an_action_needs_approval(approve, expected):
    with Agent(model=calling("save", path="a.txt"), tools=[save], approve=approve) as agent:
        assert status(list(agent.stream("Save."))[-1].result) == expected


@pytest.mark.parametrize(
    ("sandbox", "sender", "expected"),
    [
        ({"default": "deny"}, None, "denied"),
        ({"rules": [{"tool": "add", "permission": "ask"}]}, None, "denied"),
        *[
            ({"default": "deny", "rules": [{"roles": ["staff"], "permission": "allow"}]}, sender, expected)
            for sender, expected in [("7", "ok"), (Sender(id="8", name="7"), "denied")]
        ],
    ],
)
def test_rules_and_roles_bind_plain_functions(sandbox, sender, expected):
    config, ran = {"roles": {"staff": ["library:7"]}, "plugins": {"sandbox": sandbox}}, []

    def add() -> None:
        ran.append(True)

    with Agent(config, model=scripted(call("add"), "Done."), tools=[add]) as agent:
        agent.run_sync("Add.", sender=sender)
    assert bool(ran) == (expected == "ok")


async def test_from_a_file_sessions_last_and_approvals_are_audited(tmp_path):
    (path := tmp_path / "bot.toml").write_text('[plugins.model]\nuse = "scripted"\n')
    async with Agent(path, model=calling("save", path="a.txt"), tools=[save], approve=lambda _: True) as agent:
        await agent.run("swordfish", session="s")
    for in_memory, expected in [(None, "True"), (True, "False")]:
        async with Agent(path, model=lambda r: str("swordfish" in str(r.messages)), in_memory=in_memory) as agent:
            assert (await agent.run("And?", session="s")).output == expected
    async with (app := App(path, serving=False)).running(Audit):
        entries = [(e.kind, e.outcome) async for e in (await app.get(Audit)).entries() if e.tool == "save"]
    assert sorted(entries) == [("approval", "approved"), ("call", "ok")]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"config": "missing.toml"}, "no such file"),
        ({"config": {"plugins": {"brain": {"max_step": 3}}}}, "plugins.brain.max_step: unknown key. Did you mean"),
        ({"config": {"agents": {"a": {}, "b": {}}}}, "Choose one with `name`: a, b"),
        ({"config": {"agents": 3}}, "agents: should be a table"),
        ({"config": {"agents": {"a": {"instructions": "Be kind."}}}}, 'Give it `extends = "standard"`'),
        ({"model": "gpt"}, "should be an object with `complete`"),
        ({"tools": [lambda: 1]}, "Name it"),
        ({"approve": True}, "should be a function"),
        ({"approve": lambda: True}, "takes one argument"),
        ({"config": 3}, "config: 3 should be the path"),
        ({"name": 3}, "name: 3 should be text"),
        ({"instructions": ["Be kind."]}, "should be text"),
        ({"in_memory": "no"}, "True or False"),
        ({"model": lambda: "Hi"}, "should take a ModelRequest"),
        ({"model": Till}, "is a class"),
        ({"tools": add}, "should be a list"),
        ({"tools": [add, add]}, "two are called `add`"),
        ({"tools": [partial(add, 1)]}, "has no name"),
        ({"tools": [Till().total]}, "a method without its object"),
    ],
)
def test_bad_arguments_name_their_cause(arguments, words):
    with pytest.raises(InputError, match=re.escape(words)):
        Agent(**{"model": scripted(), **arguments})


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"sender": 42}, "an id as text"),
        ({"sender": Sender(id=42)}, "an id as text"),
        ({"sender": "\ud800"}, "an id as text"),
        ({"session": 7}, "session: 7"),
        ({"on_input": "yes"}, "should be a function"),
        ({"output": {"type": "object"}}, "not a schema"),
    ],
)
def test_bad_arguments_of_a_task_name_their_cause(arguments, words):
    with Agent(model=Till()) as agent, pytest.raises(InputError, match=words):
        agent.run_sync("Hi", **arguments)


@pytest.mark.parametrize(("answer", "heard"), [("/stop", "/stop"), ("/help", "/help"), ("", "(no answer)")])
def test_any_text_answers_a_question(answer, heard):
    with Agent(model=calling("ask_user", question="Which?")) as agent:
        assert heard in agent.run_sync("Pick.", on_input=lambda _: answer).output


def test_a_model_may_pass_on_what_its_provider_gives():
    def model(request, on_text):
        if request.messages[-1].role != "tool":
            return ToolCall(id="1", name="add", arguments={"a": 19, "b": 23})
        for piece in (None, "It", "", " is"):
            on_text(piece)
        return "It is 42"

    with Agent(model=model, tools=[add]) as agent:
        events = list(agent.stream("Add.", output=None))
    assert ToolReturned("add", "42", "ok", 1) in events
    pieces = [event.text for event in events if isinstance(event, TextDelta)]
    assert (pieces[0], "".join(pieces)) == ("It", "It is 42")


def test_faults_at_run_time_reach_the_caller(tmp_path):
    (tmp_path / "taken").touch()
    with Agent({"hubbub": {"data_dir": tmp_path / "taken"}}, model=lambda _: "Fine.") as agent:
        with pytest.raises(HubbubError, match="the store"):
            agent.run_sync("Hi")
        (tmp_path / "taken").unlink()
        with pytest.raises(InputError):
            agent.run_sync("x" * 2**21)
        with pytest.raises(InputError, match="sender"):
            agent.run_sync("Hi", sender="@program")
        assert agent.run_sync("Hi").output == "Fine."
    for model, words in [(lambda _: 1 / 0, "ZeroDivisionError"), (lambda _: None, "returned NoneType")]:
        with Agent(model=model) as agent:
            result = agent.run_sync("Hi")
        assert (result.status, result.output, words in result.error) == ("FAILED", None, True)


def test_a_dropped_agent_shuts_down():
    before = set(threading.enumerate())
    assert Agent(model=scripted("Bye.")).run_sync("Hi").output == "Bye."
    for thread in set(threading.enumerate()) - before:
        thread.join(10)
        assert not thread.is_alive()


def test_two_questions_at_once_each_get_their_answer():
    model = scripted([call("ask_user", question="A?"), call("ask_user", question="B?")], "Done.")
    with Agent(model=model) as agent:
        agent.run_sync("Ask.", on_input=lambda question: f"answer to {question}")
    first, second = (message.content for message in model.requests[-1].messages[-2:])
    assert ("answer to A?" in first, "answer to B?" in second) == (True, True)


def test_an_approval_expires():
    async def never(_):
        await asyncio.sleep(600)

    config = {"plugins": {"sandbox": {"approval_seconds": 0.05}}}
    with Agent(config, model=calling("save", path="a.txt"), tools=[save], approve=never) as agent:
        assert "in time" in agent.run_sync("Save.").final_answer


SCRIPTS = [
    ([call("add", a=19, b=23), "42"], "42\n"),
    ([call("ask_user", question="For how many?"), "Booked."], "Booked."),
    (["Tokyo.", '{"name": "Tokyo", "millions": 14}'], "City(name='Tokyo', millions=14.0)\n"),
    ([call("refund", order="A7"), lambda request: str("Refunded A7" in request.messages[-1].content)], "True\n"),
    ([], "I was sent 4 messages.\n"),
    ([], "My locker is 4471 []\nStaff get 25 days of leave.\n"),
]
EXAMPLES = re.findall(r"^```python\n(.*?)^```", DOC.read_text("utf-8"), re.DOTALL | re.MULTILINE)


@pytest.mark.parametrize(("code", "script"), list(zip(EXAMPLES, SCRIPTS, strict=True)), ids=range(len(SCRIPTS)))
def test_the_documented_examples(code, script, monkeypatch, capsys):
    steps, printed = script
    monkeypatch.setattr("hubbub.contrib.library.Agent", lambda *a, **k: Agent(*a, **{"model": scripted(*steps), **k}))
    exec(code, {"__name__": __name__})
    assert capsys.readouterr().out == printed
