import json
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

from hubbub.kernel.cli import main

LOG = [
    {"id": 0, "time": "23:57", "sender": None, "text": "ann has joined", "system": True},
    {"id": 1, "time": "23:58", "sender": "ann", "text": "小智，绿茶怎么泡？"},
    {"id": 2, "time": "23:59", "sender": "小智", "text": "ann: 用八十度的水，泡两分钟"},
    {"id": 3, "time": "00:00", "sender": "ann", "text": "那红茶呢"},
    {"id": 4, "time": "00:00", "sender": "bob", "text": "今晚有人打游戏吗"},
    {"id": "five", "time": "00:01", "sender": "ann", "text": "bob: 我来"},
]
REASONS = ["system", "named", "own_message", "follow_up", "not_addressed", "for_someone_else"]


def jsonl(rows):
    return "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)


@pytest.fixture
def simulate(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(log, *arguments, code=0):
        Path("log.jsonl").write_bytes(log if isinstance(log, bytes) else jsonl(log).encode())
        result = CliRunner().invoke(main, ["simulate", "log.jsonl", "--as", "小智", "--json", *arguments])
        assert result.exit_code == code, (result.output, result.exception)
        return result.stderr if code else [json.loads(line) for line in result.stdout.splitlines()]

    return run


def reasons(rows):
    return [row["reason"] for row in rows]


def test_it_gives_a_line_for_each_message_and_nick_and_needs_no_config(simulate):
    rows = simulate(LOG, "--as", "Bob")
    assert [(row["id"], row["as"]) for row in rows] == [(row["id"], nick) for row in LOG for nick in ("小智", "Bob")]
    assert reasons(rows[::2]) == REASONS
    assert [row["addressed"] for row in rows[::2]] == [False, True, False, True, False, False]
    assert [row["addressed"] for row in rows[1::2]] == [False] * 5 + [True]
    assert [path.name for path in Path().iterdir()] == ["log.jsonl"]


def test_a_result_depends_on_no_later_line_other_nick_or_further_key(simulate):
    whole = simulate(LOG)
    assert simulate(LOG[:4]) == whole[:4]
    assert simulate(LOG, "--as", "bob")[::2] == whole
    assert simulate([row | {"parents": [2]} for row in LOG]) == whole


@pytest.mark.parametrize(
    "times",
    [
        ["12:57", "12:58", "12:59", "01:00", "01:00", "1:01"],
        ["11:57", "11:58", "11:59", "00:00", None, "00:01:00"],
        ["11:57 PM", "11:58 PM", "11:59 PM", "12:00 AM", "", "12:01 AM"],
        [f"2025-03-01T10:0{minute}:00+08:00" for minute in "0123"] + ["2025-03-01 02:03", "2025-03-01T02:04:00Z"],
    ],
)
def test_times_may_be_written_in_many_ways(simulate, times):
    assert simulate([row | {"time": time} for row, time in zip(LOG, times, strict=True)]) == simulate(LOG)


def test_an_id_that_a_data_frame_gave_a_point_is_a_whole_number(simulate):
    assert repr(simulate([LOG[1] | {"id": 7.0}])[0]["id"]) == "7"


def test_a_log_needs_no_times_but_a_long_gap_counts(simulate):
    assert reasons(simulate([{key: row[key] for key in row if key != "time"} for row in LOG])) == REASONS
    assert reasons(simulate([*LOG[:3], LOG[3] | {"time": "09:00"}]))[-1] == "not_addressed"


@pytest.mark.parametrize("newline", ["\r\n", "\r", "\n \n"])
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "gb18030"])
def test_a_log_as_people_save_it_reads_as_a_clean_one(simulate, encoding, newline):
    assert simulate(jsonl(LOG).replace("\n", newline).encode(encoding)) == simulate(LOG)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (b'{"id": 9, "sender": "a", "te', "not JSON"),
        (b"[1]", "should be an object"),
        (b"[" * 100_000, "nested too deeply"),
        (b'{"id": 9, "nick": "a", "text": ""}', "`sender` is missing"),
        (b'{"id": 9, "sender": "a", "text": ["hi"]}', "`text` should be a string"),
        (b'{"id": 9, "sender": "a", "text": "", "time": "25:00"}', "`time` should be ISO 8601 or HH:MM"),
        (b'{"id": 9, "sender": "a", "text": "", "system": "no"}', "`system` should be true or false"),
        (b'{"id": 9, "sender": "Ren\xe9e", "text": ""}', "Save the file as UTF-8"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_line_is_named_with_its_cause(simulate, line, cause):
    error = simulate(jsonl(LOG[:2]).encode() + line, code=2)
    assert error.startswith("log.jsonl: line 3: ")
    assert cause in error


def test_it_tries_the_configs_policy_and_starts_nothing(simulate):
    Path("plugins.toml").write_text(
        '[plugins.reply_policy]\nquiet_hours = ["00:00-07:00"]\n'
        'chats."qq:1" = { quiet_hours = [], ask_model = true, uncertain_band = 0.6 }'
    )
    quiet = simulate(LOG)[3]
    assert (quiet["addressed"], quiet["reply"], quiet["reason"]) == (True, False, "quiet_hours")
    assert simulate(LOG, "--chat", "qq:1")[3]["reason"] == "would_ask_model"
    assert "Those that have: qq:1" in simulate(LOG, "--chat", "qq:2", code=2)
    assert not Path(".hubbub").exists()


def test_it_answers_each_line_of_standard_input_as_it_comes(tmp_path):
    command = [Path(sys.executable).with_name("hubbub"), "simulate", "-", "--as", "小智"]
    with subprocess.Popen(command, cwd=tmp_path, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        for row, reason in zip(LOG, REASONS, strict=True):
            process.stdin.write(jsonl([row]).encode())
            process.stdin.flush()
            assert reason in process.stdout.readline().decode()
    assert process.returncode == 0
