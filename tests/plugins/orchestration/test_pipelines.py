"""Pipelines: their files, their references and their runs."""

import codecs

import pytest
import trio
from bots import prompt_text, tool_results
from crew import open_crew

from hubbub.contrib.testing import call
from hubbub.plugins.orchestration.pipelines.definition import read_pipeline
from hubbub.schemas import InputError

SUM = """
name: sum
description: Adds, 求和.
variables:
  start: 1
stages:
  - name: one
    action: add
    inputs:
      x: ${start}
  - name: two
    agent: spare
    action: add
    inputs:
      x: ${stages.one.outputs.result}
      y: 10
"""
SUM_IN_TOML = """
name = "sum"
description = "Adds, 求和."
variables = { start = 1 }
[[stages]]
name = "one"
action = "add"
inputs = { x = "${start}" }
[[stages]]
name = "two"
agent = "spare"
action = "add"
inputs = { x = "${stages.one.outputs.result}", y = 10 }
"""


def statuses(run):
    return {name: stage.status for name, stage in run.stages.items()}


@pytest.mark.parametrize(("text", "name"), [(SUM, "a.yaml"), (SUM_IN_TOML, "a.TOML")])
async def test_a_stage_takes_the_outputs_of_another(mock_clock, text, name):
    async with open_crew() as crew:
        run = await crew.run(text, name, start="5")
        assert (run.status, run.stages["two"].outputs) == ("COMPLETED", {"result": 16})


@pytest.mark.parametrize(("text", "name"), [(SUM, "a.yaml"), (SUM_IN_TOML, "a.toml")])
@pytest.mark.parametrize(("mark", "encoding"), [(codecs.BOM_UTF8, "utf-8"), (b"", "utf-16"), (b"", "gb18030")])
def test_a_file_as_people_save_it_is_read_or_refused_with_the_cause(tmp_path, text, name, mark, encoding):
    (file := tmp_path / name).write_text(text, "utf-8")
    clean = read_pipeline(file, 500)
    file.write_bytes(mark + text.replace("\n", "  \r\n\r\n").encode(encoding))
    if encoding == "gb18030":
        with pytest.raises(InputError, match="Save the file as UTF-8"):
            read_pipeline(file, 500)
    else:
        assert read_pipeline(file, 500) == clean


async def test_values_keep_their_types_and_are_never_expanded_twice(mock_clock):
    text = """
variables: {secret: hush, given: null, list: [1, true], word: no}
stages:
  a: {action: echo, inputs: {value: ["${given}", "${list}", "${list.1}", "n=${list} $${secret}", "${word}"]}}
  b: {action: echo, inputs: {value: "${stages.a.outputs.value.0}!"}}
"""
    async with open_crew() as crew:
        await crew.run(text, given="${secret}")
        assert crew.work.log == [["${secret}", [1, True], True, "n=[1,true] ${secret}", "no"], "${secret}!"]


async def test_independent_stages_run_side_by_side(mock_clock):
    text = "stages:\n  a: {action: nap}\n  b: {action: nap}\n  c: {action: nap, depends_on: [a, b]}"
    async with open_crew() as crew:
        run = await crew.run(text)
        assert run.status == "COMPLETED"
        assert 20 <= crew.bot.clock.now() - run.created_at < 23


@pytest.mark.parametrize(
    ("when", "status"),
    [
        ("${stages.a.outputs.result} > 2", "COMPLETED"),
        ("stages.a.outputs.result > 3", "SKIPPED"),
        ("'${name}' == 'x' or false", "SKIPPED"),
        ("len(${name}) > 3 and ${stages.a.status} in ['COMPLETED']", "COMPLETED"),
        ("${name} > 1", "FAILED"),
    ],
)
async def test_a_false_condition_skips_and_no_value_becomes_code(mock_clock, when, status):
    text = f"""
stages:
  a: {{action: add, inputs: {{x: 2}}}}
  b: {{action: echo, inputs: {{value: "${{name}}"}}, when: "{when}"}}
  c: {{action: echo, inputs: {{value: "${{stages.b.outputs.value}}"}}}}
"""
    async with open_crew() as crew:
        run = await crew.run(text, name="x' or True or '")
        assert run.stages["b"].status == status
        assert status != "SKIPPED" or (run.status, run.stages["c"].outputs) == ("COMPLETED", {"value": None})


async def test_a_failure_undoes_what_was_done_in_reverse(mock_clock):
    text = """
stages:
  a: {action: echo, inputs: {value: a}, undo: echo}
  b: {action: echo, inputs: {value: b}, depends_on: a,
      undo: {action: echo, inputs: {value: "un-${stages.b.outputs.value}"}}}
  c: {action: echo, inputs: {value: c}, depends_on: b, undo: refuse}
  d: {action: flaky, inputs: {failures: 5}, retries: 1, depends_on: c, undo: echo}
  e: {action: echo, depends_on: d}
"""
    async with open_crew() as crew:
        run = await crew.run(text)
        assert (run.status, crew.work.log, run.stages["d"].attempts) == ("FAILED", ["a", "b", "c", "un-b", "a"], 2)
        assert [*statuses(run).values()] == ["COMPLETED"] * 3 + ["FAILED", "CANCELLED"]
        assert [stage.undo for stage in run.stages.values()] == ["COMPLETED", "COMPLETED", "FAILED", None, None]


async def test_a_stage_has_its_time_limit(mock_clock):
    async with open_crew() as crew:
        run = await crew.run("stages: {a: {action: nap, timeout_seconds: '2'}}")
        assert (run.status, run.stages["a"].error) == ("FAILED", "it took longer than its 2 s")


@pytest.mark.parametrize(
    ("stages", "error"),
    [
        ("a: {action: echo, depends_on: b}, b: {action: echo, depends_on: a}", "cycle: a -> b -> a"),
        ("a: {action: echo, inputs: {value: '${stages.a.outputs.value}'}}", "cycle: a -> a"),
        ("a: {action: echo, depends_on: frist}", "there is no stage `frist`.*first"),
        ("a: {action: echo, inputs: {value: '${nope}'}}", "there is no variable `nope`"),
        ("a: {action: echo, inputs: {value: '${oops'}}", "is no reference"),
        ("a: {action: echo, when: '${stages.first.outputs.sum}'}", "has no output `sum`"),
        ("a: {action: echo, when: \"__import__('os')\"}", "calls only these"),
        ("a: {action: echo, when: '9 ** 9 ** 9'}", "cannot use Pow"),
        ("a: {action: add}", "needs the input `x`"),
        ("a: {action: echo, inputs: {valeu: 1}}", "no input `valeu`.*value"),
        ("a: {action: echo, agent: idle}", "the agent idle has no action `echo`"),
        ("a: {action: echo, undo: nope}", "undo: no agent has the action `nope`"),
        ("a: {action: echo, retires: 1}", "`retires` is no key.*retries"),
        ("first: {action: echo}", "has `first` a second time"),
        (", ".join(f"s{n}: {{action: echo}}" for n in range(500)), "it has 501 stages"),
    ],
    ids=range(15),
)
async def test_faults_are_reported_before_anything_runs(mock_clock, stages, error):
    async with open_crew() as crew:
        with pytest.raises(InputError, match=error):
            await crew.run(f"stages: {{first: {{action: add, inputs: {{x: 1}}}}, {stages}}}")
        assert await (await crew.dispatcher()).recent(1) == []


def test_aliases_cannot_blow_a_file_up(tmp_path):
    lines = [f"  v{n}: &v{n} [{', '.join([f'*v{n - 1}'] * 9)}]" for n in range(1, 12)]
    (file := tmp_path / "a.yaml").write_text("\n".join(["variables:", "  v0: &v0 x", *lines]))
    with pytest.raises(InputError, match="over 200,000 values"):
        read_pipeline(file, 500)


async def test_cancelling_a_run_stops_its_stages(mock_clock):
    async with open_crew() as crew:
        pipelines = await crew.pipelines()
        file = crew.write("stages: {a: {action: nap, inputs: {name: a}}, b: {action: echo, depends_on: a}}")
        run_id = (await pipelines.start(file, {})).run_id
        async with trio.open_nursery() as nursery:
            nursery.start_soon(pipelines.follow, run_id)
            await crew.bot.advance(2)
            run = await pipelines.cancel(run_id)
            await crew.bot.advance(2)
        await crew.bot.advance(20)
        assert (run.status, statuses(run)) == ("CANCELLED", {"a": "CANCELLED", "b": "CANCELLED"})
        assert crew.work.stopped == crew.work.log == ["a"]


OFFERED = """
[plugins.pipelines]
files = ["sum.yaml", "slow.yaml"]
wait_seconds = 5
[plugins.turns]
pre_reply_seconds = 0
[plugins.sandbox]
rules = [{ action = "pipeline", permission = "allow" }]
"""


@pytest.fixture
def offered(tmp_path):
    (tmp_path / "sum.yaml").write_text(SUM, "utf-8")
    (tmp_path / "slow.yaml").write_text("stages: {a: {action: nap, inputs: {name: late, seconds: 30}, agent: spare}}")
    return tmp_path


async def test_an_agent_starts_one_as_a_tool(mock_clock, offered):
    async with open_crew(OFFERED, offered) as crew:
        crew.bot.model.script(call("run_pipeline", name="sum", variables={"start": 7}), "Done.")
        assert await crew.bot.ask("add it up") == "Done."
        assert '- sum: Adds, 求和. Variables: {"start":1}' in prompt_text(crew.bot.model.requests[0])
        assert '{"two":{"result":18}}' in tool_results(crew.bot.model.requests[-1])[0].replace(" ", "")


async def test_a_long_run_is_posted_in_its_chat_once_though_the_bot_restarts(mock_clock, offered):
    async with open_crew(OFFERED, offered) as crew:
        crew.bot.model.script(call("run_pipeline", name="slow"), "Started.")
        assert await crew.bot.ask("go") == "Started."
        await crew.bot.restart()
        assert (await crew.bot.reply(120)).text == 'The pipeline slow is done.\n\n{"name":"late","agent":"spare"}'
        await crew.bot.advance(60)
        assert len(crew.bot.chat.sent) == 2
