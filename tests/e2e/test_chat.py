"""`hubbub chat`, on a terminal and in pipes."""

import signal
import threading

import pytest
from fake_openai import Stream, call, error
from running import KEY, ctrl_c, finish, json_lines, until
from terminal import BACKSPACE, CTRL_C, CTRL_D, ENTER, LEFT, UP, Terminal


@pytest.fixture
def chat(home):
    home.configure()
    with Terminal(home, "chat") as terminal:
        yield terminal


def halting(first, rest=""):
    """A reply that halts after its first words, and the event that lets it go on."""
    go = threading.Event()
    return Stream([{"content": first}, go, {"content": rest}]), go


def test_a_reply_streams_as_markdown_and_keys_typed_meanwhile_wait_for_the_prompt(chat, model):
    reply, go = halting("It is **sunny**", " 晴天\n\n- hat\n- <b>water</b>\x1b]0;title\x07")
    model.script(reply)
    chat.enter("天气？")
    chat.expect("It is sunny")
    chat.press("thanks", ENTER)
    go.set()
    chat.expect(r"It is sunny 晴天\s+• hat\s+• <b>water</b>")
    chat.expect("> thanks")
    chat.expect(r"\bok\b")

    assert "\x1b[1msunny" in chat.raw
    assert "\x1b]" not in chat.raw
    assert chat.text.index("thanks") > chat.text.rindex("water")
    assert [request.text for request in model.requests] == ["天气？", "thanks"]


def test_lines_are_edited_and_recalled_in_the_next_session_too(chat, home, model):
    chat.enter("hell wo世", BACKSPACE, LEFT * 3, "o")
    chat.wait_for_prompt()
    chat.press("never mind", CTRL_C)
    chat.wait_for_prompt()
    chat.press(CTRL_D)
    assert chat.wait_for_exit() == 0

    with Terminal(home, "chat") as again:
        again.wait_for_prompt()
        until(lambda: again.press(UP) or "hello wo" in again.text)  # the history loads in the background
        again.press("rld", ENTER)
        again.wait_for_prompt()
        again.press(CTRL_C)
        assert again.wait_for_exit() == 0
    assert [request.text for request in model.requests] == ["hello wo", "hello world"]
    assert {"role": "assistant", "content": "ok"} in model.requests[1].messages


def test_a_tool_waits_for_approval_and_its_steps_are_shown(chat, home, model):
    model.script(call("multiply", x=6, y=7), "That makes 42.", "You are welcome.", call("multiply", x=2, y=2))
    chat.enter("6 times 7?")
    code = chat.expect(r"/approve (\w+)")[1]
    chat.enter("thanks")
    chat.expect("That waits its turn")
    assert home.products == []
    chat.enter(f"/approve {code}")
    chat.expect("← ok: 42")
    chat.expect("That makes 42.")
    chat.expect("You are welcome.")
    assert '→ multiply {"x": 6, "y": 7}' in chat.text
    assert "warning abacus: multiplying\n" in chat.text

    model.script(error(401, f"Incorrect API key: {KEY}"))
    chat.enter("2 times 2?")
    chat.enter("/deny " + chat.expect(r"/deny (\w+)")[1])
    chat.expect("← denied")
    chat.expect("OPENAI_API_KEY")
    assert home.products == [42]
    assert KEY not in chat.text


def test_a_late_reply_leaves_the_line_that_is_being_typed_whole(home, model):
    home.configure("[plugins.sandbox]\napproval_seconds = 1")
    reply, go = halting("Nobody", " approved.")
    model.script(call("multiply", x=6, y=7), reply)
    with Terminal(home, "chat") as chat:
        chat.enter("6 times 7?")
        chat.wait_for_prompt()
        chat.press("half a li")
        chat.expect("half a li")
        go.set()
        chat.expect("Nobody approved.")
        chat.expect("> half a li")


def test_ctrl_c_stops_the_turn_keeps_its_words_and_the_conversation_goes_on(chat, model):
    model.script(halting("Once upon")[0], "Still here.")
    chat.enter("A story, please")
    chat.expect("Once upon")
    chat.press(CTRL_C)
    chat.expect(r"Once upon *\n\n\W*Stopped\.")
    chat.enter("Hello?")
    chat.expect("Still here.")
    assert "Once upon" not in chat.text.partition("Stopped.")[2]
    assert len(model.requests) == 2


@pytest.mark.parametrize("streaming", [False, True], ids=["at the prompt", "while streaming"])
def test_sigterm_ends_it_and_restores_the_terminal(chat, model, streaming):
    model.script(halting("Once upon")[0])
    chat.wait_for_prompt()
    if streaming:
        chat.press("A story, please", ENTER)
        chat.expect("Once upon")
    chat.process.send_signal(signal.SIGTERM)
    assert chat.wait_for_exit() == 130


def test_piped_lines_are_one_conversation_and_only_replies_reach_standard_output(home, model):
    home.configure('[plugins.sandbox]\ndefault = "allow"')
    model.script(call("multiply", x=6, y=7), "**42**", "不客气")
    (path := home.folder / "lines.txt").write_text("6 times 7?\r\n\r\n谢谢\r\n/reset\r\nagain", "utf-16")
    with path.open() as lines:
        done = home.run("chat", stdin=lines)

    assert done.stdout == "**42**\n不客气\n好的，重新开始。\nok\n"
    assert "→ multiply" in done.stderr
    assert ["6 times 7?" in str(request.messages) for request in model.requests] == [True, True, True, False]


def test_piped_input_fails_if_a_turn_failed_or_was_left_waiting(home, model):
    home.configure()
    model.script(401, "Fine.", call("multiply", x=6, y=7))
    done = home.run("chat", "--json", typed="one\ntwo\nthree\n", code=1)

    assert [line["text"] for line in json_lines(done.stdout) if line["final"]] == ["Fine."]
    assert "OPENAI_API_KEY" in done.stderr
    assert "The input ended while a turn waited" in done.stderr


def test_ctrl_c_ends_a_piped_conversation(home, model):
    model.hold()
    process = home.start("chat")
    print("one\ntwo", file=process.stdin, flush=True)
    model.wait_for(1)
    ctrl_c(process)
    assert finish(process, code=130).stdout == ""
    assert len(model.requests) == 1
