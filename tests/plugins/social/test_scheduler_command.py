"""Schedules under the installed command."""

from fake_openai import FakeOpenAI, call
from running import Home, finish, model_environment


def test_a_reminder_arrives_in_the_terminal_and_outlives_a_kill(tmp_path):
    steps = [call("schedule_add", task="tea", after_seconds=1, reminder=True), "First."]
    steps += [call("schedule_add", task="cake", after_seconds=2, reminder=True), "Second."]
    with FakeOpenAI(steps) as model, Home(tmp_path, model_environment(model)) as home:
        home.configure(plugins=["scheduler"])

        def say(process, line, *expected):
            print(line, file=process.stdin, flush=True)
            assert sorted(process.stdout.readline().strip() for _ in expected) == sorted(expected)

        chat = home.start("chat")
        say(chat, "remind me of tea", "First.", "Reminder: tea")
        say(chat, "and of cake", "Second.")
        chat.kill()
        say(chat := home.start("chat"), "hello", "ok", "Reminder: cake")
        assert finish(chat).stdout == ""
