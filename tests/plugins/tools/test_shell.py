import fcntl
import os
import socket
import sys
import time
from types import SimpleNamespace

import pytest
import trio
from needs import needs_jail
from tool_use import bot_with, use

from hubbub.schemas import Chat, Jail

HERE = '[plugins.shell]\nworkspace = "."\n'
PLUGIN = "from hubbub.kernel import hookimpl\n@hookimpl\ndef tools():\n    return []\n"
TURN = SimpleNamespace(chat=Chat(adapter="chat", id="g"))
# It leaves its session and its parent, and holds a lock for as long as it lives.
DAEMON = "(setsid flock lock sh -c 'touch up; sleep 30' >/dev/null 2>&1 &); until [ -e up ]; do sleep 0.01; done"


def sh(bot, command, **where):
    return use(bot, "execute_shell", command=command, **where)


def is_free(lock):
    with lock.open() as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
    return True


@needs_jail
async def test_commands_and_python_share_the_chats_workspace_with_the_file_tools(mock_clock, tmp_path):
    async with bot_with(["files", "shell"], tmp_path) as bot:
        await use(bot, "write_file", path="in.txt", content="你好")
        assert await sh(bot, "cat in.txt | tee out.txt; echo; echo oops >&2; exit 3") == "你好\noops\n[Exit code 3]"
        assert await use(bot, "read_file", path="out.txt") == "你好"
        code = "import sys, msgspec; print(open('out.txt').read(), sys.prefix)"
        assert await use(bot, "run_python", code=code) == f"你好 {sys.prefix}"
        assert "ZeroDivisionError" in await use(bot, "run_python", code="1/0")
        assert await sh(bot, "ls; cat; yes | head -0", sender="other") == "(no output)"
        assert "cannot hold a NUL" in await sh(bot, "echo \0")


@needs_jail
@pytest.mark.parametrize("toml", ["", HERE], ids=["per chat", "named"])
async def test_a_command_cannot_reach_the_data_folder(mock_clock, tmp_path, toml):
    data = tmp_path / ".hubbub"
    async with bot_with(["shell"], tmp_path, toml) as bot:
        (data / "note").write_text("sesame")
        told = await sh(bot, f"cat {data}/note ../../../../note .hubbub/note; ls {data}; echo x > {data}/planted")
        assert told.count("No such file") >= 3
        assert "sesame" not in told
        assert "store.db" not in told
        assert not (data / "planted").exists()


@needs_jail
@pytest.mark.parametrize("toml", ["", HERE], ids=["per chat", "named"])
async def test_a_command_cannot_reach_the_environments_secrets(mock_clock, tmp_path, monkeypatch, toml):
    monkeypatch.setenv("DEMO_TOKEN", "sesame-exported")
    (tmp_path / ".env").write_text("DEMO_OTHER=sesame-in-a-file")
    async with bot_with(["shell"], tmp_path, toml + "# sesame-in-the-config") as bot:
        told = await sh(bot, f"env; cat /proc/[0-9]*/environ {tmp_path}/.env {tmp_path}/plugins.toml")
        assert "HOME=/tmp" in told
        assert "sesame" not in told
        assert "DEMO" not in told


@needs_jail
async def test_a_command_cannot_reach_the_network(mock_clock, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.setblocking(False)
        code = f"import socket; print(socket.if_nameindex()); socket.create_connection({server.getsockname()}, 2)"
        async with bot_with(["shell"], tmp_path) as bot:
            told = await use(bot, "run_python", code=code)
        assert "ConnectionRefusedError" in told
        assert "eth" not in told.splitlines()[0]
        with pytest.raises(BlockingIOError):
            server.accept()
        socket.create_connection(server.getsockname()).close()  # from outside the jail, it is there


@needs_jail
async def test_only_the_workspace_and_scratch_space_are_writable_and_root_has_no_powers(mock_clock, tmp_path):
    places = f"/ /usr /etc /dev /proc/sys/kernel/hostname {sys.prefix} /tmp /dev/shm ."
    async with bot_with(["shell"], tmp_path) as bot:
        assert await sh(bot, f"for p in {places}; do [ -w $p ] && echo $p; done") == "/tmp\n/dev/shm\n."
        assert await sh(bot, "grep -E 'CapEff|CapBnd' /proc/self/status | tr -dc 1-9") == "(no output)"


@needs_jail
async def test_a_command_cannot_plant_or_change_what_the_bot_would_load(mock_clock, tmp_path):
    (tmp_path / "extra").mkdir()
    (tmp_path / "extra" / "dice.py").write_text(PLUGIN)
    async with bot_with(["shell"], tmp_path, HERE + '[plugins.dice]\nuse = "./extra/dice.py"') as bot:
        config = (tmp_path / "plugins.toml").read_text()
        for command in (
            "echo x >> extra/dice.py",
            "rm extra/dice.py",
            "mv extra old",
            "ln extra/dice.py twin",
            "mkdir -p skills/x",
            "mv skills old",
            "echo A=1 > .env",
            "echo > new; mv new plugins.toml",
            "mv .hubbub old",
        ):
            assert "[Exit code" in await sh(bot, command), command
        assert await sh(bot, "echo x > extra/other; head -1 extra/dice.py") == PLUGIN.splitlines()[0]
        assert (tmp_path / "plugins.toml").read_text() == config
    assert (tmp_path / "extra" / "dice.py").read_text() == PLUGIN
    assert ((tmp_path / ".env").read_text(), os.listdir(tmp_path / "skills")) == ("", [])


@needs_jail
async def test_no_command_runs_where_it_could_replace_a_link_to_the_bots_files(mock_clock, tmp_path):
    (tmp_path / "real.env").touch()
    (tmp_path / ".env").symlink_to("real.env")
    async with bot_with(["shell"], tmp_path, HERE) as bot:
        assert ".env is a link" in await sh(bot, "rm .env")
    assert (tmp_path / ".env").is_symlink()


@needs_jail
async def test_a_readable_folder_is_shown_without_the_bots_secrets_in_it(mock_clock, tmp_path):
    (tmp_path / ".env").write_text("A=sesame")
    (tmp_path / "open.txt").write_text("hello")
    async with bot_with(["shell"], tmp_path, '[plugins.shell]\nreadable = ["."]') as bot:
        assert await sh(bot, f"cd {tmp_path}; (cat open.txt .env; ls .hubbub; touch x; ls x) 2>/dev/null; :") == "hello"


FORKS = "import os, time\nfor _ in range(24):\n    os.fork() or (time.sleep(5), os._exit(0))\ntime.sleep(5)"
HOGS = "import os, time\nos.fork(); os.fork()\nheld = b'x' * 30_000_000\ntime.sleep(5)"


@needs_jail
@pytest.mark.parametrize(
    ("setting", "code", "signs"),
    [
        ("timeout_seconds = 1", "import time; print('so far'); time.sleep(20)", ["so far\n[Killed: it ran for more"]),
        ("max_memory_bytes = 64_000_000", "b'x' * 100_000_000", ["MemoryError"]),
        ("max_memory_bytes = 64_000_000", HOGS, ["Killed: it used more than 64,000,000 bytes"]),
        ("max_processes = 8", FORKS, ["more than 8 processes", "BlockingIOError"]),
        ("max_file_bytes = 1000", "with open('a', 'w') as f: f.write('x' * 2000)", ["File too large"]),
        ("max_output_bytes = 50_000", "import time; print('x' * 200_000); time.sleep(5)", ["Killed: it printed more"]),
    ],
    ids=["time", "memory", "memory in sum", "processes", "file size", "output"],
)
async def test_a_cap_stops_a_command_and_is_named(mock_clock, tmp_path, setting, code, signs):
    async with bot_with(["shell"], tmp_path, f"[plugins.shell]\n{setting}") as bot:
        told = await use(bot, "run_python", code=code)
        assert any(sign in told for sign in signs), told


@needs_jail
async def test_a_full_workspace_can_only_be_cleared(mock_clock, tmp_path):
    async with bot_with(["shell"], tmp_path, "[plugins.shell]\nmax_workspace_bytes = 50_000") as bot:
        assert "grew past 50,000" in await sh(bot, "head -c 60000 /dev/zero > a; sleep 10")
        assert "was full" in await sh(bot, "(echo x > b); rm a")
        assert await sh(bot, "cat b; echo y > c; cat c") == "y"


@needs_jail
async def test_long_output_keeps_its_start_and_its_end(mock_clock, tmp_path):
    async with bot_with(["shell"], tmp_path, "[plugins.shell]\nshown_output_bytes = 100") as bot:
        told = await sh(bot, "seq 50000")
    assert told.startswith("1\n2\n")
    assert told.endswith("49999\n50000")
    assert "288,794 bytes left out" in told


@needs_jail
async def test_cancelling_kills_the_whole_tree(mock_clock, tmp_path):
    def until_it_is_up():
        deadline = time.monotonic() + 20
        while not (tmp_path / "up").exists() and time.monotonic() < deadline:
            time.sleep(0.01)

    async with bot_with(["shell"], tmp_path, HERE) as bot:
        async with trio.open_nursery() as nursery:
            nursery.start_soon((await bot.app.get(Jail)).run, TURN, ["sh", "-c", f"{DAEMON}; sleep 30; touch done"])
            await trio.to_thread.run_sync(until_it_is_up)
            assert not is_free(tmp_path / "lock")
            nursery.cancel_scope.cancel()
        assert is_free(tmp_path / "lock")
        assert not (tmp_path / "done").exists()


@needs_jail
async def test_a_daemon_ends_with_its_command(mock_clock, tmp_path):
    async with bot_with(["shell"], tmp_path, HERE) as bot:
        assert await sh(bot, f"{DAEMON}; echo started") == "started"
        assert is_free(tmp_path / "lock")


@pytest.mark.parametrize(("program", "cause"), [("./missing", "was not found"), ("./broken", "no user namespaces")])
async def test_with_no_working_bubblewrap_nothing_runs(mock_clock, tmp_path, program, cause):
    (tmp_path / "broken").write_text("#!/bin/sh\necho 'bwrap: no user namespaces' >&2; exit 1")
    (tmp_path / "broken").chmod(0o755)
    async with bot_with(["shell"], tmp_path, f'{HERE}bubblewrap = "{program}"') as bot:
        for told in (await sh(bot, "touch ran"), await use(bot, "run_python", code="open('ran', 'w')")):
            assert cause in told
            assert "apt install bubblewrap" in told
            assert "allow_unconfined = true" in told
    assert not (tmp_path / "ran").exists()


async def test_an_operator_can_opt_out_and_keeps_the_clean_environment(mock_clock, tmp_path, monkeypatch, caplog):
    monkeypatch.setenv("DEMO_TOKEN", "sesame")
    async with bot_with(["shell"], tmp_path, HERE + 'bubblewrap = "./missing"\nallow_unconfined = true') as bot:
        assert await sh(bot, 'echo "$PWD $DEMO_TOKEN."') == f"{tmp_path} ."
    assert caplog.text.count("commands run unconfined") == 1
