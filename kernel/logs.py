"""Structured logs on standard error, with secrets taken out. Fields are passed as `extra`."""

import json
import logging
import re
import sys
import time
from collections.abc import Mapping
from contextlib import suppress

import pydantic

_SECRET_NAME = re.compile(r"((^|_|API)KEY|TOKEN|SECRET|PASSWORD|PASSWD|CREDENTIALS?)$", re.IGNORECASE)
_SECRET_SHAPES = re.compile(
    r"(?<=Bearer )[\w.~+/=-]{6,}|(?<=://)[^/\s]+(?=@)|(?:(?<=[?&_]token=)|(?<=[?&_]key=))[^&\s\"']+"
)
_SHORTEST_SECRET = 6  # hiding a shorter one would blank out ordinary words
_OWN_FIELDS = {*vars(logging.makeLogRecord({})), "message", "asctime"}

# Logging is process-wide, and so is what it must hide.
_secrets: set[str] = set()


def hide(value: object) -> None:
    """Keep every `SecretStr` in a config model out of the logs."""
    if isinstance(value, pydantic.SecretStr):
        if len(secret := value.get_secret_value().strip()) >= _SHORTEST_SECRET:
            _secrets.add(secret)
    elif isinstance(value, pydantic.BaseModel):
        hide([field for _, field in value])
    elif isinstance(value, Mapping):
        hide(list(value.values()))
    elif isinstance(value, list | tuple | frozenset):
        for item in value:
            hide(item)


def hide_environment(env: Mapping[str, str]) -> None:
    hide([pydantic.SecretStr(value) for name, value in env.items() if _SECRET_NAME.search(name)])


def redact(text: str) -> str:
    """Take the known secrets, and whatever looks like one, out of a text."""
    for secret in sorted(_secrets, key=len, reverse=True):
        text = text.replace(secret, "***")
    return _SECRET_SHAPES.sub("***", text)


class _Stderr(logging.Handler):
    def __init__(self, level: str, as_json: bool) -> None:
        super().__init__()
        self._usual = level, as_json
        self.follow(None, False)

    def follow(self, level: str | None, as_json: bool) -> None:
        self._as_json = as_json or self._usual[1]
        logging.getLogger("hubbub").setLevel((level or self._usual[0]).upper())

    def emit(self, record: logging.LogRecord) -> None:
        try:
            line = self.format(record)
        except Exception:  # `handleError` would print the arguments, secrets and all
            line = self.format(logging.LogRecord(record.name, record.levelno, "", 0, repr(record.msg), None, None))
        with suppress(OSError, ValueError):
            print(line, file=sys.stderr, flush=True)  # looked up each time, as a terminal prompt replaces it

    def format(self, record: logging.LogRecord) -> str:
        head = {
            "time": time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(record.created)),
            "level": record.levelname.lower(),
            "source": record.name.removeprefix("hubbub."),
            "event": redact(record.getMessage()),
        }
        fields = {
            name: value if isinstance(value, int | float) else redact(str(value))
            for name, value in vars(record).items()
            if name not in _OWN_FIELDS
        }
        trace = redact(logging.Formatter().formatException(record.exc_info)) if record.exc_info else ""
        if self._as_json:
            return json.dumps(fields | head | ({"traceback": trace} if trace else {}), ensure_ascii=False)
        pairs = "".join(f" {name}={json.dumps(value, ensure_ascii=False)}" for name, value in fields.items())
        text = "{time} {level:7} {source}: {event}".format(**head) + f"{pairs}\n{trace}"
        return "\n  ".join(text.splitlines())  # indented, so that nobody's text passes for a record


def configure(level: str, as_json: bool) -> None:
    logging.basicConfig(level=logging.WARNING, handlers=[_Stderr(level, as_json)], force=True)
    sys.excepthook = lambda _, error, __: logging.getLogger("hubbub.kernel").critical("crashed", exc_info=error)


def follow(level: str | None, log_format: str) -> None:
    """Let the config's keys count over what `configure` was given. A program's own logging is left alone."""
    for handler in logging.root.handlers:
        if isinstance(handler, _Stderr):
            handler.follow(level, log_format == "json")
