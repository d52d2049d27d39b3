"""A request's messages: the new one, what came before it, and the digest by which a conversation is known again."""

import base64
import mimetypes
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from hashlib import sha256
from urllib.parse import unquote_to_bytes

from hubbub.plugins.adapters.http.desk import MAX_FILES, Upload
from hubbub.plugins.adapters.http.shapes import (
    AudioPart,
    ChatMessage,
    ContentPart,
    FilePart,
    ImagePart,
    RefusalPart,
    TextPart,
)
from hubbub.plugins.common.wire import Refusal
from hubbub.schemas import encode

MAX_INSTRUCTION_BYTES = 128 * 1024
MAX_EXCHANGES = 100
MAX_HISTORY_BYTES = 512 * 1024  # with the instructions, it fits a NATS server's default payload


@dataclass(frozen=True)
class Round:
    text: str
    uploads: tuple[Upload, ...] = ()
    reply: str = ""

    def fingerprint(self) -> bytes:
        """Clients trim the text that they keep."""
        files = [sha256(upload.data).hexdigest() for upload in self.uploads]
        return encode([self.text.strip(), files, self.reply.strip()])


@dataclass(frozen=True)
class Dialogue:
    instructions: str
    earlier: Sequence[Round]
    last: Round

    def digest(self, agent: str, reply: str | None = None) -> str:
        """Of all before the last message; or with `reply`, of all that the client will have next time."""
        added = [] if reply is None else [Round(self.last.text, self.last.uploads, reply)]
        prints = [encode([agent, self.instructions]), *(each.fingerprint() for each in (*self.earlier, *added))]
        return sha256(b"".join(prints)).hexdigest()

    def recent(self) -> list[Round]:
        """The newest of the earlier rounds that fit."""
        kept, room = list[Round](), MAX_HISTORY_BYTES
        for each in reversed(self.earlier[-MAX_EXCHANGES:]):
            if (room := room - len(encode([each.text, each.reply]))) < 0:
                break
            kept.append(each)
        return kept[::-1]


def read_dialogue(messages: Sequence[ChatMessage]) -> Dialogue:
    """Neighbours of one role are joined. The results of a client's own tools are left out."""
    spoken = [message for message in messages if message.role not in ("system", "developer")]
    if not spoken or spoken[-1].role != "user":
        raise _invalid("The last message must have the role `user`.")
    instructions = _joined(*(_text(m) for m in messages if m.role in ("system", "developer")))
    if len(instructions.encode()) > MAX_INSTRUCTION_BYTES:
        raise _invalid(f"The system messages have more than {MAX_INSTRUCTION_BYTES:,} bytes.")
    runs: list[tuple[list[ChatMessage], list[ChatMessage]]] = [([], [])]
    for message in spoken:
        if message.role == "user" and runs[-1][1]:
            runs.append(([], []))
        runs[-1][message.role != "user"].append(message)
    *earlier, last = (_round(said, answers) for said, answers in runs)
    if not last.text.strip() and not last.uploads:
        raise _invalid("The last message is empty.")
    return Dialogue(instructions, earlier, last)


def _round(said: Sequence[ChatMessage], answers: Sequence[ChatMessage]) -> Round:
    uploads = tuple(upload for message in said for upload in _uploads(message))
    if len(uploads) > MAX_FILES:
        raise _invalid(f"A message can have at most {MAX_FILES} attachments.")
    return Round(_joined(*map(_text, said)), uploads, _joined(*(_text(m) for m in answers if m.role == "assistant")))


def _parts(message: ChatMessage) -> Sequence[ContentPart]:
    return [TextPart(message.content)] if isinstance(message.content, str) else message.content or ()


def _text(message: ChatMessage) -> str:
    worded = (part for part in _parts(message) if isinstance(part, TextPart | RefusalPart))
    return "\n".join(part.text if isinstance(part, TextPart) else part.refusal for part in worded)


def _joined(*texts: str) -> str:
    return "\n\n".join(filter(None, texts))


def _uploads(message: ChatMessage) -> Iterator[Upload]:
    for part in _parts(message):
        match part:
            case ImagePart(image):
                media_type, data = _data_url(image if isinstance(image, str) else image.url)
                yield Upload("", media_type if media_type.startswith("image/") else "image/*", data)
            case AudioPart(audio):
                kind = "mpeg" if audio.format == "mp3" else audio.format
                yield Upload(f"audio.{audio.format}", f"audio/{kind}", audio.data)
            case FilePart(file):
                url = file.file_data if file.file_data.startswith("data:") else f"data:;base64,{file.file_data}"
                media_type, data = _data_url(url)
                yield Upload(file.filename, media_type or mimetypes.guess_type(file.filename)[0] or "", data)


def _data_url(url: str) -> tuple[str, bytes]:
    head, comma, payload = url.partition(",")
    if not comma or not (head := head.lower()).startswith("data:"):
        raise _invalid("Give an attachment as a data: URL. This server downloads nothing.")
    media_type, data = head.removeprefix("data:").partition(";")[0], unquote_to_bytes(payload)
    if not head.endswith(";base64"):
        return media_type, data
    data = b"".join(data.split()).rstrip(b"=")
    try:
        return media_type, base64.b64decode(data + b"=" * (-len(data) % 4), b"-_", validate=True)
    except ValueError:
        raise _invalid("An attachment is not valid base64.") from None


def _invalid(problem: str) -> Refusal:
    return Refusal(400, "invalid_value", problem, "messages")
