"""HTTP to a platform, with its failures sorted by whether the request can have arrived."""

from collections.abc import Mapping
from typing import Literal

import httpx2

from hubbub.kernel import redact
from hubbub.schemas import AttachmentError, InputError, Receipt

_NEVER_LEFT = httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.PoolTimeout, httpx2.ProxyError


def platform_client(timeout: float) -> httpx2.AsyncClient:
    """It follows the environment's proxy settings."""
    try:
        return httpx2.AsyncClient(timeout=timeout)
    except ImportError:
        raise InputError("a SOCKS proxy needs a package: run `pip install socksio`, or change ALL_PROXY.") from None


def failure(error: httpx2.HTTPError) -> Receipt:
    """For a send that got no answer."""
    status: Literal["retry", "unknown"] = "retry" if isinstance(error, _NEVER_LEFT) else "unknown"
    return Receipt(status=status, reason=redact(f"{type(error).__name__}: {error}"))


async def download(
    client: httpx2.AsyncClient,
    url: str,
    max_bytes: int,
    headers: Mapping[str, str] | None = None,
    *,
    redirects: bool = False,
) -> bytes:
    """The caller sees to it that `url` is the platform's own. No error names it.

    Only with `redirects` are they followed, and then `Authorization` goes to no other origin.
    """
    data = bytearray()
    try:
        async with client.stream("GET", url, headers=headers, follow_redirects=redirects) as response:
            if response.status_code != 200:
                raise AttachmentError(f"the platform answered {response.status_code} for it")
            async for piece in response.aiter_bytes():
                data += piece
                if len(data) > max_bytes:
                    raise AttachmentError(f"it is larger than the limit of {max_bytes:,} bytes")
    except (httpx2.HTTPError, httpx2.InvalidURL) as error:
        raise AttachmentError(f"it could not be downloaded ({type(error).__name__})") from None
    return bytes(data)
