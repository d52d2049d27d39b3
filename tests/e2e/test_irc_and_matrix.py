"""One `hubbub run` serves one standard agent on a real ngircd and a real Synapse at once."""

import re
import signal
import subprocess
import threading

import pytest
import trio
from fake_openai import call
from ngircd_server import ngircd, person
from running import KEY, TOOLS
from synapse_server import synapse  # noqa: F401

from hubbub.contrib.testing.adapters import eventually

pytestmark = pytest.mark.slow

CONFIG = """
[hubbub]
log_level = "debug"

[plugins.irc]
server = "127.0.0.1:{port}"
tls = false
nick = "hubbub"
channels = ["#lab"]
max_lines = 10

[plugins.matrix]
homeserver = "{url}"
access_token = "${{MATRIX_TOKEN}}"
edit_interval_seconds = 0.1

[plugins.abacus]
use = "./abacus.py"

[plugins.bundler]
quiet_seconds = 0

[plugins.send_queue]
min_interval_seconds = 0

[plugins.sandbox]
rules = [{{ tool = "multiply", permission = "ask" }}]

[agents.helper]
extends = "standard"
plugins = ["irc", "matrix", "abacus"]
owners = ["irc:alice", "matrix:{owner}"]
"""


async def test_one_agent_on_irc_and_matrix(home, model, synapse, tmp_path_factory):  # noqa: F811
    ann, bot = await synapse.user("Ann"), await synapse.user("Bot")
    room, log, drafted = await ann.room(bot, name="Lab"), home.folder / "log", threading.Event()

    async def on_matrix(words, where=room):
        async def find():
            return [content for content in await ann.reads(where, bot) if words in content["body"]]

        return (await eventually(find, f"{words!r} on Matrix"))[0]

    async def on_irc(words):
        return (await eventually(lambda: [text for text in alice.heard() if words in text], f"{words!r} on IRC"))[0]

    async def start():
        with log.open("a") as output:
            process = home.start("run", stdin=subprocess.DEVNULL, stderr=output)
        await eventually(lambda: any(re.match(":hubbub!.* JOIN", line) for line in alice.lines), "joining")
        alice.lines.clear()
        return process

    with ngircd(tmp_path_factory.mktemp("ngircd"), penalties=True) as server:
        (home.folder / "abacus.py").write_text(TOOLS)
        (home.folder / ".env").write_text(f"MATRIX_TOKEN={bot.token}\n")
        (home.folder / "plugins.toml").write_text(CONFIG.format(port=server.port, url=synapse.url, owner=ann.id))
        async with person(server.port, "alice", "#lab") as alice:
            process = await start()

            # The owner's nick gives no rights, so the owner is asked on Matrix.
            model.script(call("multiply", x=6, y=7), "It is 42.")
            await alice.do("PRIVMSG hubbub :multiply 6 and 7")
            code = re.search(r"/approve (\w+)", await on_irc("/approve"))[1]
            await alice.do(f"PRIVMSG hubbub :/approve {code}")
            said = len(alice.heard())
            await eventually(lambda: len(alice.heard()) > said, "a refusal")
            assert home.products == []
            [direct] = await eventually(ann.invitations)
            await ann.join(direct)
            await on_matrix(code, direct)
            await ann.say(direct, f"/approve {code}")
            await on_irc("It is 42.")
            assert home.products == [42]

            # A reply streams into a thread on Matrix, and while it is unfinished, IRC gets a long one.
            alice.lines.clear()
            model.script([{"content": "The first half of a **bold** answer. "}, drafted, {"content": "The end."}])
            root = await ann.say(room, "a topic")
            await ann.say(room, "tell me", mention=bot, relation={"rel_type": "m.thread", "event_id": root})
            await on_matrix("The first half")
            model.script("**" + (long := " ".join(f"词{number}" for number in range(150))) + "**\nQUIT :no")
            await alice.do("PRIVMSG #lab :hubbub: count")
            await on_irc("QUIT :no")
            assert " ".join(alice.heard()) == f"{long} QUIT :no"
            drafted.set()
            reply = await on_matrix("The end.")
            assert ("<strong>bold</strong>" in reply["formatted_body"], reply["m.relates_to"]["event_id"]) == (
                True,
                root,
            )

            # After a kill, what Matrix kept is answered, once.
            process.kill()
            model.script("Welcome back.")
            await ann.say(room, "still there?", mention=bot)
            process = await start()
            await on_matrix("Welcome back.")
            process.send_signal(signal.SIGTERM)
            assert await trio.to_thread.run_sync(process.wait) == 0
    assert len(await ann.reads(room, bot)) == 2
    assert not [word for word in (KEY, bot.token, "Traceback") if word in log.read_text()]
