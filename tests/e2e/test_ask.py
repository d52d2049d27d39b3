"""`hubbub ask`, and what it shares with `hubbub chat` in a pipeline."""

import os

import pytest
from fake_openai import call, error
from running import KEY, ctrl_c, finish, json_lines


def test_with_no_config_it_asks_the_model_that_the_environment_names(home, model):
    model.script("巴黎。\nParis.")
    done = home.run("ask", "The capital", "of France?")

    assert (done.stdout, done.stderr) == ("巴黎。\nParis.\n", "")
    [request] = model.requests
    assert (request.text, request.body["model"]) == ("The capital of France?", "fake")
    assert request.headers["authorization"] == f"Bearer {KEY}"


def test_json_gives_the_whole_task_on_one_line_and_trace_shows_it_again(home, model):
    home.configure('[plugins.sandbox]\ndefault = "allow"')
    model.script(call("multiply", x=6, y=7), "42")
    [task] = json_lines(home.run("ask", "--json", "6 times 7?").stdout)

    assert (task["status"], task["final_answer"], task["termination_reason"]) == ("COMPLETED", "42", "completed")
    assert [step["kind"] for step in task["steps"]] == ["model", "tool", "model"]
    assert task["token_usage"]["total_tokens"] == 32
    assert task["duration_ms"] > 0
    assert set(task["cognition"]) == {"perception", "assessment", "plan", "reflection"}
    assert json_lines(home.run("trace", task["task_id"], "--json").stdout) == [task]


def test_a_dash_gives_a_line_for_each_line_and_goes_on_after_a_failure(home, model):
    model.script("first\nanswer", error(400, "no thanks"), "third")
    done = home.run("ask", "-", typed="one\ntwo\n\nthree", code=1)

    assert done.stdout == "first answer\n\nthird\n"
    assert "no thanks" in done.stderr
    assert "first" not in str(model.requests[2].messages[1:])


def test_a_bad_key_fails_at_once_with_the_remedy(home, model):
    model.default = error(401, f"Incorrect API key: {KEY}")
    done = home.run("ask", "hello", code=1)

    assert done.stdout == ""
    assert "OPENAI_API_KEY" in done.stderr
    assert len(model.requests) == 1


def test_a_tool_that_needs_approval_is_denied_with_the_rule_that_would_allow_it(home, model):
    home.configure()
    model.script(call("multiply", x=6, y=7))
    assert 'tool = "multiply", permission = "allow"' in home.run("ask", "6 times 7?").stderr
    assert home.products == []


def test_with_several_agents_one_must_be_chosen(home, model):
    agents = (f'[agents.{name}]\nextends = "standard"\ninstructions = "Be {name}."\n' for name in ("ann", "bob"))
    (home.folder / "two.toml").write_text("".join(agents))

    assert "--agent: ann, bob" in home.run("ask", "-c", "two.toml", "hello", code=2).stderr
    assert home.run("ask", "-c", "two.toml", "--agent", "bob", "hello").stdout == "ok\n"
    assert "Be bob." in model.requests[0].messages[0]["content"]


@pytest.mark.parametrize(
    ("arguments", "given", "cause"),
    [([" "], b"", "empty"), (["-c", "gone.toml", "hi"], b"", "gone.toml"), (["-"], "你好".encode("gbk"), "UTF-8")],
    ids=["no text", "no config", "not UTF-8"],
)
def test_bad_input_exits_2_with_its_cause(home, model, arguments, given, cause):
    (path := home.folder / "input").write_bytes(given)
    with path.open() as lines:
        assert cause in home.run("ask", *arguments, stdin=lines, code=2).stderr
    assert not model.requests


def test_ctrl_c_cancels_the_task(home, model):
    model.hold()
    process = home.start("ask", "hello")
    model.wait_for(1)
    ctrl_c(process)

    assert finish(process, code=130).stdout == ""
    assert json_lines(home.run("trace", "--json").stdout)[0]["status"] == "CANCELLED"


@pytest.mark.parametrize("command", [["ask", "-"], ["chat"]], ids=["ask", "chat"])
class TestOutputThatCannotBeWritten:
    def test_a_reader_that_has_left_ends_it_quietly(self, home, model, command):
        reader, writer = os.pipe()
        os.close(reader)
        with open(writer, "w") as output:
            assert home.run(*command, typed="one\ntwo\n", stdout=output, code=1).stderr == ""
        assert len(model.requests) == 1

    @pytest.mark.skipif(not os.path.exists("/dev/full"), reason="this system has no /dev/full")
    def test_a_full_device_is_named(self, home, command):
        with open("/dev/full", "w") as output:
            done = home.run(*command, typed="one\n", stdout=output, code=1)
        assert done.stderr == "cannot write to standard output: No space left on device\n"

    def test_a_closed_one_is_refused(self, home, command):
        assert "standard output is closed" in home.run(*command, preexec_fn=lambda: os.close(1), code=2).stderr


def test_a_service_that_the_agent_goes_without_is_named_with_the_remedy(home, model, tmp_path):
    (config := tmp_path / "bare.toml").write_text('[agents.a]\nextends = "standard"\nwithout = ["journal"]')
    done = home.run("ask", "-c", str(config), "hello", code=2)
    assert "needs one Journal" in done.stderr
    assert "`without`" in done.stderr
