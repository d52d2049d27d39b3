"""Keys, URLs and headers, read as people paste them."""

import ipaddress
import re
from urllib.parse import SplitResult, urlsplit

from pydantic import SecretStr

_PADDING = " \t\r\n\u00a0\u3000\u200b\ufeff"


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def clean_key(key: SecretStr) -> SecretStr:
    text = key.get_secret_value().strip(_PADDING).removeprefix("Bearer ").strip(_PADDING)
    if stray := re.search(r"[^!-~]", text):
        raise ValueError(f"has a space or a non-ASCII character at position {stray.start() + 1}. Copy the key again")
    return SecretStr(text)


def clean_proxy(proxy: SecretStr) -> SecretStr:
    text = proxy.get_secret_value().strip(_PADDING)
    if text:
        text = text if "://" in text else f"http://{text}"
        _split(text, ("http", "https", "socks5", "socks5h"), "http://127.0.0.1:7890")
    return SecretStr(text)


def clean_url(given: str) -> str:
    text, example = given.strip(_PADDING), "http://127.0.0.1:11434/v1"
    url = _split(text if "://" in text else f"https://{text}", ("http", "https"), example)
    if "://" not in text and _is_nearby(url.hostname or ""):
        url = url._replace(scheme="http")
    path = url.path.rstrip("/").removesuffix("/chat/completions").rstrip("/")
    return url._replace(path=path, fragment="").geturl()


def _split(text: str, schemes: tuple[str, ...], example: str) -> SplitResult:
    try:
        url = urlsplit(text)
        host = (url.hostname or "").encode("idna").decode()
        valid = url.scheme in schemes and url.port != 0 and re.fullmatch(r"[\w.:-]+", host)
    except ValueError:
        valid = False
    if not valid or " " in text or not text.isprintable() or url.hostname in schemes:
        raise ValueError(f"should be a URL such as {example} ({', '.join(schemes)})")
    return url


def _is_nearby(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_private
    except ValueError:
        return "." not in host or host.endswith((".local", ".internal"))


def clean_header(value: SecretStr) -> SecretStr:
    text = value.get_secret_value().strip(_PADDING)
    if not (text.isascii() and text.isprintable()):
        raise ValueError("should be one line of ASCII")
    return SecretStr(text)
