"""Every parser of ours, on damaged copies of good input: it gives a result, or the error that its callers expect.

HUBBUB_FUZZ_ROUNDS=100000 looks further.
"""

import json
import os
import random
from contextlib import suppress
from datetime import UTC
from pathlib import Path

import pytest

from hubbub.kernel import encoding_of
from hubbub.kernel.config import load_config
from hubbub.plugins.adapters.irc import lines as irc
from hubbub.plugins.adapters.matrix.segments import segments_of
from hubbub.plugins.adapters.onebot.cq import parse_cq
from hubbub.plugins.adapters.onebot.frames import read_frame
from hubbub.plugins.adapters.slack.mrkdwn import mrkdwn
from hubbub.plugins.adapters.slack.segments import read_text as read_slack
from hubbub.plugins.adapters.telegram.markdown import runs_of
from hubbub.plugins.conversation.send_queue.chatty import messages_of
from hubbub.plugins.conversation.send_queue.plain import plain
from hubbub.plugins.conversation.send_queue.split import Limit, split
from hubbub.plugins.memory.knowledge.chunks import chunked
from hubbub.plugins.memory.knowledge.readers import pages, rows
from hubbub.plugins.models.openai.answer import Answer, BrokenAnswer, NotAnAnswer
from hubbub.plugins.models.tool_protocol.reading import documents, reader
from hubbub.plugins.orchestration.pipelines.conditions import Condition
from hubbub.plugins.orchestration.pipelines.definition import read_pipeline
from hubbub.plugins.reasoning.brain.markup import visible
from hubbub.plugins.reasoning.prompts import character
from hubbub.plugins.reasoning.skills import header
from hubbub.plugins.reasoning.skills.text import SkillError, decoded
from hubbub.plugins.social.emotion.reading import read as read_emotion
from hubbub.plugins.social.scheduler.settings import Config as SchedulerConfig
from hubbub.plugins.social.scheduler.times import timing_of
from hubbub.plugins.tools.sandbox import lines as shell
from hubbub.plugins.tools.sandbox.urls import addresses
from hubbub.schemas import InputError, ModelError, ToolSpec, encode, read_chat_log

ROUNDS = int(os.environ.get("HUBBUB_FUZZ_ROUNDS", "400"))
SPLINTERS = [
    *"\0\t\n\r \"'`$&*,-./:;<=>?@[\\]_{|}~#()%!0汉\ufeff\u2028\u0301\u00b2\u0663🚀",
    *["${", "```", "</", "\r\n", "\\u", "\\ud800", "null", "true", "1e999", "-1", "9" * 30, "[]", "{}", '""', "<<"],
]
MARKDOWN = [
    "# Tea\n\n**Fresh** water, _not_ `stale`.\n\n```py\nboil(2)\n```\n\n- [pot](https://example.org/a_(b))\n> 1. hot",
    "| a | b |\n|---|:-:|\n| ~~1~~ | 二。 |\n\n![cup](x.png) <b>and</b> \\* &amp; ||hidden||",
]
CALLS = [
    '<think>hm</think><tool_call>\n{"name": "add", "arguments": {"x": 1, "words": ["a"]}}\n</tool_call>',
    "<function=add><parameter=x>1</parameter></function>",
    '[add(x=1, words=["a"])]',
    'Action: add\nAction Input: {"x": 1}',
    '[TOOL_CALLS] [{"name": "add", "arguments": "{\\"x\\": 1}"}]',
    '<invoke name="add"><parameter name="x">1</parameter></invoke>',
    '<|channel|>commentary to=functions.add <|constrain|>json<|message|>{"x": 1}<|call|>',
]
STREAM = (
    'data: {"choices":[{"index":0,"delta":{"content":"hi","tool_calls":[{"index":0,"id":"c","function":'
    '{"name":"add","arguments":"{}"}}]}}]}\n\ndata: {"choices":[{"delta":{},"finish_reason":"stop"}],'
    '"usage":{"prompt_tokens":1}}\n\ndata: [DONE]\n\n'
)
SCHEMA = {"type": "object", "properties": {"x": {"type": "integer"}, "words": {"type": "array"}}}
TOOLS = {"add": ToolSpec(name="add", description="Add.", parameters=SCHEMA)}


def damaged(dice, samples):
    data = dice.choice(samples).encode()
    for _ in range(dice.choice([1, 1, 2, 3, 8])):
        start = dice.randint(0, len(data))
        end = min(len(data), start + dice.choice([0, 1, 1, 3, 10, 10**6]))
        other = dice.choice(samples).encode()
        splinter = dice.choice(SPLINTERS).encode()
        borrowed = other[(at := dice.randrange(len(other))) : at + 20]
        fillings = [b"", splinter, splinter, splinter * 1200, borrowed, data[start:end][:20] * 70, dice.randbytes(2)]
        data = data[:start] + dice.choice(fillings) + data[end:]
    return data


def as_text(parse):
    return lambda data: parse(data.decode(errors="replace"))


def as_file(name, parse):
    def read(data):
        (path := Path(name)).write_bytes(data)
        return parse(path)

    return read


def streamed(data):
    answer = Answer(["add"], None)
    for start in range(0, len(data), 37):
        answer.feed(data[start : start + 37])
    encode(answer.end())


def split_within_limits(text):
    for limit in (Limit(40), Limit(40, "bytes"), Limit(40, "utf16")):
        assert max(map(limit.size, split(text, limit)), default=0) <= limit.most


def matrix(text):
    for content in ({"body": text}, {"body": "x", "format": "org.matrix.custom.html", "formatted_body": text}):
        segments_of({"msgtype": "m.text"} | content, "m.room.message", "@bot:example.org", "$earlier")


def scheduled(**given):
    usual = {"at": "", "after_seconds": None, "cron": "", "zone": "Europe/Berlin"}
    return timing_of(**usual | given, now=1_800_000_000, config=SchedulerConfig())


PARSERS = {
    "encoding": (encoding_of, (), ["café", "你好，世界"]),
    "config": (
        as_file("plugins.toml", lambda path: load_config(path, {"KEY": "k"})),
        InputError,
        ['[hubbub]\ntimezone = "Asia/Tokyo"\n[roles]\nmod = ["a:1"]\n[agents.a]\ninstructions = "${KEY} $${x}"\n'],
    ),
    "env": (
        as_file(".env", lambda _: load_config(None, {})),
        InputError,
        ['# keys\nexport A="b\\n" # c\nB=${A}\nHUBBUB_MAX_CONFIG_DEPTH=9\n'],
    ),
    "chat log": (
        as_file("log.jsonl", lambda path: encode([*read_chat_log(str(path), UTC)])),
        InputError,
        [
            '{"id": 1, "sender": "a", "text": "hi", "time": "2026-01-02T03:04:05+08:00"}\n'
            '{"id":"2","sender":"b","text":"好","time":"9:30 pm"}'
        ],
    ),
    "pipeline": (
        as_file("p.yaml", lambda path: encode(read_pipeline(path, 500))),
        InputError,
        [
            "name: p\nvariables: {n: 1}\nstages:\n"
            "  - name: a\n    action: count\n    retries: 2\n    inputs:\n      t: ${n}\n"
        ],
    ),
    "condition": (as_text(Condition), InputError, ["${stages.a.outputs.n} > 1 and not ('x' in ${words} or n == -2.5)"]),
    "skill": (
        lambda data: encode(header.parse(decoded(data))),
        SkillError,
        ['---\nname: tea\ndescription: >-\n  Use when: brewing\ntools:\n  - name: "a"\n---\n# Tea\n'],
    ),
    "character": (
        as_text(lambda text: character.parse("pip", text)),
        InputError,
        ['names = ["Pip"]\ndescription = "Bees."\n[[lore]]\nkeywords = ["hive"]\ntext = "Three."\n'],
    ),
    "time": (
        as_text(lambda at: scheduled(at=at)),
        InputError,
        ["2027-03-28T02:30:00+01:00", "2027-02-01 9:00", "9:30"],
    ),
    "cron": (as_text(lambda cron: scheduled(cron=cron)), InputError, ["*/30 9-17 L * mon-fri", "0 0 * * 5#2"]),
    "model stream": (streamed, (BrokenAnswer, NotAnAnswer, ModelError, RecursionError), [STREAM]),
    "tool calls": (as_text(lambda text: encode(reader.read(text, TOOLS))), (), CALLS),
    "loose json": (as_text(documents.loads), ValueError, ["```json\n{'a': [1, None, \"b\\n\",], // c\n}\n```"]),
    "thinking": (as_text(visible), (), CALLS),
    "shell line": (
        as_text(shell.commands),
        (),
        ["A=1 sudo ls -l \"$(id 'x')\" `y` | tee >out <<E &&\nz\nE\n(cd ~; rm *)"],
    ),
    "address": (
        as_text(addresses),
        (),
        ["https://u:p@例子.example:8443/a/../b%2f?q=1#f", "http://[::1]:80/", "0x7f.1"],
    ),
    "irc": (irc.parse, (), ["@msgid=a\\s;time=1 :n!u@h PRIVMSG #c :\x01ACTION waves\x01\r\n"]),
    "cq": (as_text(parse_cq), (), ["a&#91;[CQ:at,qq=1][CQ:image,file=a&#44;b]"]),
    "onebot frame": (read_frame, ValueError, [json.dumps({"post_type": "message", "user_id": 1, "message": ["好"]})]),
    "matrix": (
        as_text(matrix),
        (),
        ['> <@a:b> q\n\n<mx-reply>q</mx-reply><a href="https://matrix.to/#/@bot:example.org">b</a>'],
    ),
    "slack in": (as_text(lambda text: [*read_slack(text)]), (), ["<@U1|a> <!here> <https://example.org|x> &lt; <#C1>"]),
    "slack out": (as_text(mrkdwn), (), MARKDOWN),
    "telegram out": (as_text(runs_of), (), MARKDOWN),
    "plain": (as_text(plain), (), MARKDOWN),
    "split": (as_text(split_within_limits), (), MARKDOWN),
    "chatty": (as_text(lambda text: messages_of(text, 3)), (), MARKDOWN),
    "chunks": (as_text(lambda text: chunked(text, 40, 10)), (), MARKDOWN),
    "markdown": (lambda data: [*pages.markdown(data)], InputError, MARKDOWN),
    "csv": (lambda data: [*rows.table(data)], InputError, ['id;title;text\r\n1;"a ""b""";好\r\n']),
    "jsonl": (lambda data: [*rows.json_lines(data)], InputError, ['{"id": 1, "title": "a", "text": "b"}\n']),
    "emotion": (as_text(read_emotion), (), ["I'm NOT very happy :( but okay!!", "一点也不开心，烦死了😭"]),
}


@pytest.mark.parametrize("name", ["config", "character"])
def test_a_number_too_long_for_python_is_named_as_a_fault_of_its_file(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match="4300 digits"):
        PARSERS[name][0](b"a = " + b"9" * 5000)


@pytest.mark.parametrize("name", PARSERS)
def test_damaged_input_gives_a_result_or_a_clear_error(name, tmp_path, monkeypatch):
    (parse, expected, samples), dice = PARSERS[name], random.Random(name)
    monkeypatch.chdir(tmp_path)
    for sample in samples:
        parse(sample.encode())
    for _ in range(ROUNDS):
        data = damaged(dice, samples)
        try:
            with suppress(expected):
                parse(data)
        except Exception as error:
            pytest.fail(f"{type(error).__name__}: {str(error)[:200]}, from {data[:600]!r}")
