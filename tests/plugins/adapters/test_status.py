"""`hubbub adapter status`, for built-in adapters."""

from fake_openai import FakeOpenAI
from ports import free_port
from running import Home, finish, json_lines, model_environment, until


def test_each_adapter_shows_its_health_beside_a_running_bot_and_after_it(tmp_path):
    tables = f'[plugins.qq]\nuse = "onebot"\nlisten = {free_port()}\naccess_token = "test"\n'
    tables += f'[plugins.http]\nlisten = {free_port()}\ntoken = "0123456789abcdef0123"\n'
    with FakeOpenAI() as model, Home(tmp_path, model_environment(model)) as home:
        home.configure(tables, plugins=["qq", "http"])

        def health():
            rows = json_lines(home.run("adapter", "status", "--json").stdout)
            return {row["name"]: (row["connected"], row["detail"]) for row in rows}

        assert "No adapter has run yet" in home.run("adapter", "status").stderr
        bot = home.start("run")
        until(lambda: {name: up for name, (up, _) in health().items()} == {"qq": False, "http": True})
        assert "connect" in health()["qq"][1]
        bot.terminate()
        finish(bot)
        assert health() == dict.fromkeys(("qq", "http"), (False, "stopped"))
