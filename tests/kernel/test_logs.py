import json
import logging
import sys

import pytest
from pydantic import SecretStr

from hubbub.contrib.testing import plugin
from hubbub.kernel import Manifest, Settings, logs, redact


class Config(Settings):
    headers: dict[str, SecretStr]


@pytest.fixture
def log(monkeypatch):
    monkeypatch.setattr(logging.root, "handlers", [])
    monkeypatch.setattr(sys, "excepthook", sys.excepthook)
    monkeypatch.setattr(logs, "_secrets", set())
    yield logging.getLogger("hubbub.test")
    logging.getLogger("hubbub").setLevel(logging.NOTSET)


@pytest.mark.parametrize("as_json", [False, True])
def test_no_part_of_a_record_shows_a_secret(log, load, capsys, as_json):
    toml = 'plugins.p.headers.x = "hush-config"\nagents.a.plugins = ["p"]'
    load(toml, {"PGPASSWORD": "hush-env"}, p=plugin(manifest=Manifest(config=Config)))
    logs.configure("info", as_json)
    log.info("got %s", "hush-config", extra={"detail": ["hush-env"]}, exc_info=ValueError("hush-env"))
    log.info("%d is no number", "hush-config")
    sys.excepthook(KeyError, KeyError("hush-env"), None)
    out, err = capsys.readouterr()
    assert (out, err.count("***"), "hush" in err, "is no number" in err) == ("", 4, False, True)


def test_a_json_record_is_one_line_with_its_fields(log, capsys):
    logs.configure("info", True)
    log.debug("quiet")
    log.info("two\nlines", extra={"count": 2})
    record = json.loads(capsys.readouterr().err)
    assert record == {"time": record["time"], "level": "info", "source": "test", "event": "two\nlines", "count": 2}


def test_text_cannot_pass_for_a_record(log, capsys):
    logs.configure("info", False)
    log.info("said %s", "hi\n2030 error kernel: forged", extra={"count": 2})
    assert capsys.readouterr().err.splitlines()[1:] == ["  2030 error kernel: forged count=2"]


@pytest.mark.parametrize(
    ("text", "clean"),
    [
        ("Authorization: Bearer abc.def-123", "Authorization: Bearer ***"),
        ("nats://me:p@ss@host:4222/x", "nats://***@host:4222/x"),
        ("/ws?access_token=abc&key=def&page=2", "/ws?access_token=***&key=***&page=2"),
        ("https://host/@me monkey=1", "https://host/@me monkey=1"),
    ],
)
def test_what_looks_like_a_secret_is_hidden(text, clean):
    assert redact(text) == clean
