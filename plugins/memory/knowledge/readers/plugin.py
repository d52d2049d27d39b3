"""The `documents` plugin, which `media` enables. Anyone can send a file, so each is read in a process of its own."""

import sys
from contextlib import suppress
from dataclasses import dataclass
from pathlib import PurePath

import trio
from pydantic import PositiveFloat

from hubbub.kernel import Manifest, Settings, hookimpl
from hubbub.plugins.memory.knowledge.readers import read_bytes
from hubbub.plugins.memory.knowledge.readers.content import decoded
from hubbub.schemas import AttachmentError, Documents, InputError

MAX_CHARACTERS = 2_000_000
MAX_MEMORY = 2**31
AT_ONCE = 2

_PARSED = ".pdf", ".docx", ".html", ".htm", ".xhtml"  # any other text is best shown as it is
_REFUSED = 3


class Config(Settings):
    timeout_seconds: PositiveFloat = 30


@dataclass
class Readers(Documents):
    config: Config

    def __post_init__(self) -> None:
        self._slots = trio.Semaphore(AT_ONCE)

    async def text_of(self, name: str, data: bytes) -> str:
        if (suffix := _suffix_of(name, data)) not in _PARSED:
            try:
                return _capped(await trio.to_thread.run_sync(decoded, data))
            except InputError:
                raise AttachmentError("it is neither text, PDF, DOCX nor HTML") from None
        async with self._slots:
            with trio.move_on_after(self.config.timeout_seconds):
                command = [sys.executable, "-P", "-m", __name__, suffix]
                done = await trio.run_process(
                    command, stdin=data, capture_stdout=True, capture_stderr=True, check=False
                )
                text = done.stdout.decode(errors="replace")
                if done.returncode:
                    raise AttachmentError(text.rstrip(".") if done.returncode == _REFUSED else "its reader failed")
                return text
        raise AttachmentError(f"reading it took more than {self.config.timeout_seconds:g} s")


def _suffix_of(name: str, data: bytes) -> str:
    """Some platforms give no name."""
    if data.startswith(b"%PDF-"):
        return ".pdf"
    return ".docx" if data.startswith(b"PK\3\4") and b"word/document" in data else PurePath(name).suffix.lower()


def _capped(text: str) -> str:
    return text[:MAX_CHARACTERS] + "\n[The file goes on, but the rest is not read.]" * (len(text) > MAX_CHARACTERS)


def _main(suffix: str) -> int:
    with suppress(ImportError, ValueError, OSError):
        import resource

        resource.setrlimit(resource.RLIMIT_DATA, (MAX_MEMORY, MAX_MEMORY))
    try:
        text, code = (
            "".join(str(getattr(each, "text", each)) for each in read_bytes(suffix, sys.stdin.buffer.read())),
            0,
        )
    except InputError as error:
        text, code = str(error), _REFUSED
    sys.stdout.buffer.write(_capped(text).encode(errors="replace"))
    return code


@hookimpl
def manifest() -> Manifest:
    return Manifest(scope="process", config=Config)


@hookimpl
def services() -> list[object]:
    return [Readers]


if __name__ == "__main__":
    sys.exit(_main(sys.argv[1]))
