"""What calls of a platform's HTTP API have in common: their failure, their addresses and their files."""

import mimetypes
import re
from pathlib import PurePosixPath
from typing import Self

import httpx2
from msgspec.structs import replace

from hubbub.plugins.adapters.common.web import failure
from hubbub.schemas import Audio, File, Image, Media, Receipt, SendRequest, Video, plain_text

_FENCE = re.compile(r"^```", re.MULTILINE)
_KINDS: dict[str, type[Media]] = {"image": Image, "audio": Audio, "video": Video}


class CallFailed(Exception):
    """Its receipt says whether the call can have taken effect, and whether to make it again."""

    def __init__(self, receipt: Receipt, code: str = "") -> None:
        super().__init__(receipt.reason)
        self.receipt, self.code = receipt, code

    def harmless(self) -> Self:
        """For a call that shows nobody anything: whatever became of it, no message went out."""
        if self.receipt.status == "unknown":
            self.receipt = replace(self.receipt, status="retry")
        return self


def unanswered(error: httpx2.HTTPError) -> CallFailed:
    receipt = failure(error)
    return CallFailed(replace(receipt, reason=f"{receipt.reason.rstrip(':. ')}. Check the network and HTTPS_PROXY"))


def retry_after(response: httpx2.Response) -> float:
    given = response.headers.get("retry-after", "")
    return max(float(given), 1) if given.isdecimal() else 1


def origin(url: str) -> str:
    """The scheme, host and port, as the HTTP client itself reads them."""
    try:
        parsed = httpx2.URL(url)
    except (httpx2.InvalidURL, ValueError):
        return ""
    return f"{parsed.scheme}://{parsed.netloc.decode()}"


def is_markdown(request: SendRequest) -> bool:
    """A model's prose is, and so is a request for approval, which puts its call in a fence."""
    return request.final or request.draft or bool(_FENCE.search(plain_text(request.segments)))


def media_kind(media_type: str) -> type[Media]:
    return _KINDS.get(media_type.partition("/")[0], File)


def file_name(media: Media) -> str:
    """With an extension, by which platforms decide how to show it."""
    name = media.name or media.kind
    return name if PurePosixPath(name).suffix else name + (mimetypes.guess_extension(media.media_type) or "")
