"""What a server's refusal means: wait, shorten, leave something out, or tell the operator what to fix."""

import json
import math
import re
import ssl
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import UTC
from email.utils import parsedate_to_datetime
from typing import Any, Self

from hubbub.plugins.models.openai.endpoint import Endpoint
from hubbub.schemas import ModelError, ModelUnavailable, RequestTooLong, well_formed

MAX_QUOTE = 300

_TOO_LONG = re.compile(
    r"context_length_exceeded|exceed_context_size|maximum (context|prompt|model) length|max_model_len"
    r"|(exceed|greater than|longer than|larger than|too (long|large)).{0,60}(context(?! cancel| deadline)|token limit)"
    r"|context (length|window|size|limit).{0,40}(exceed|overflow|is only|of only)"
    r"|(prompt|input|messages?)( length)?( is| are)? too (long|large)|(prompt|input) (length )?exceeds"
    r"|input token count.{0,30}exceeds|reduce the length|range of input length|max_new_tokens. must be <="
    r"|too large for model"
)
_NO_CREDIT = re.compile(
    r"insufficient[_ ](\w+[_ ])?(quota|balance|credit|funds)|billing_(hard_limit|not_active)|credit balance"
    r"|exceeded_current_quota|arrearage|余额不足"
)
_BAD_KEY = re.compile(r"invalid[_ ]api[_ ]key|incorrect api key|api key (is )?(not valid|invalid)|authentication_error")
_NO_MODEL = re.compile(
    r"model_not_found|(unknown|invalid|no such) model|model.{0,100}(not found|not exist)|not a valid model|模型不存在"
)
_TOOLS = re.compile(r"\btools\b|tool[ _-](choice|use|calling)|function[ _-]?call|tool calls? (is|are) ")
_UNSUPPORTED = re.compile(r"support|requires")
_ONE_TOOL_OR_MESSAGE = re.compile(r"(tools|messages)[\[.]\d|invalid schema|thought_signature|tool_use_failed")
_STATUS_BY_WORD = {"rate_limit": 429, "invalid_request": 400, "content_filter": 400, "data_inspection": 400}


@dataclass
class Refusal(Exception):
    """An HTTP error, or an error object in place of an answer."""

    status: int
    message: str
    codes: str = ""
    headers: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def from_response(cls, status: int, headers: Mapping[str, str], body: bytes) -> Self:
        text = body.decode("utf-8-sig", "replace")
        try:
            return cls(status, *_read_error(json.loads(text)), headers)
        except (ValueError, RecursionError):
            return cls(status, text, "", headers)

    @classmethod
    def from_object(cls, error: object) -> Self:
        """With no status of its own, an error counts as the server's fault unless its codes say otherwise."""
        message, codes = _read_error(error)
        named = next((status for word, status in _STATUS_BY_WORD.items() if word in codes), 500)
        number = re.search(r"\b[45]\d\d\b", codes)
        return cls(int(number[0]) if number else named, message, codes)

    @property
    def wording(self) -> str:
        return f"{self.codes} {self.message}".lower()

    @property
    def too_long(self) -> bool:
        return self.status == 413 or (self.status != 429 and bool(_TOO_LONG.search(self.wording)))

    @property
    def blames_the_key(self) -> bool:
        return self.status in (401, 402, 403) or bool(_NO_CREDIT.search(self.wording) or _BAD_KEY.search(self.wording))

    def objects_to(self, *words: str) -> bool:
        return self.status in (400, 422) and not self.too_long and any(word in self.wording for word in words)

    @property
    def objects_to_tools(self) -> bool:
        """To tools as such, and not to one schema or to an earlier message."""
        if self.too_long or not _TOOLS.search(self.wording) or _ONE_TOOL_OR_MESSAGE.search(self.wording):
            return False
        return self.status in (400, 422) or (self.status in (404, 500, 501) and bool(_UNSUPPORTED.search(self.wording)))


def explain(refusal: Refusal, endpoint: Endpoint, now: float) -> ModelError:
    status, wording, setting = refusal.status, refusal.wording, endpoint.setting
    quote = quoted(refusal.message, endpoint)
    said = f"{endpoint.label} answered {status}{f' ({quote})' if quote else ''}."
    if refusal.too_long:
        return RequestTooLong(f"{said} Set {setting('context_tokens')} to the model's real window.")
    if status == 402 or _NO_CREDIT.search(wording):
        return ModelError(f"{said} The account's quota is used up. Add credit, or change {setting('api_key')}.")
    if refusal.objects_to_tools:
        return ModelError(f"{said} Use a model and server that take tools, or see {setting('tool_calling')}.")
    if status in (408, 409, 429) or status >= 500:
        return ModelUnavailable(said, retry_after(refusal.headers, now))
    if status in (401, 403) or _BAD_KEY.search(wording):
        remedy = "It refused the key. Check" if endpoint.keys else "It needs a key. Set"
        return ModelError(f"{said} {remedy} {setting('api_key')}.")
    if _NO_MODEL.search(wording):
        return ModelError(f"{said} Check {setting('model')}.")
    if status in (404, 405):
        return ModelError(f"{said} Check {setting('base_url')}, which usually ends in /v1, and {setting('model')}.")
    if status == 407:
        return ModelError(f"{said} Check the user and password of {setting('proxy')}.")
    if status < 400:
        target = quoted(refusal.headers.get("location", "another address"), endpoint)
        return ModelError(f"{said} It redirects to {target}. Check {setting('base_url')}.")
    return ModelError(f"{said} Check {setting('model')}, and the sampling settings and `extra_body` there.")


def explain_fault(fault: BaseException, endpoint: Endpoint) -> ModelError:
    """For a connection that failed."""
    causes = [fault]
    while (cause := causes[-1].__cause__ or causes[-1].__context__) and cause not in causes:
        causes.append(cause)
    reason = quoted(next((str(cause) for cause in reversed(causes) if str(cause)), "connection lost"), endpoint)
    base_url, proxy = endpoint.setting("base_url"), endpoint.setting("proxy")
    for cause in causes:
        if isinstance(cause, ssl.SSLCertVerificationError):
            return ModelError(
                f"{endpoint.label} has a bad certificate ({cause.verify_message}). Check {base_url}; "
                "for a private authority, set SSL_CERT_FILE to its certificate."
            )
        if isinstance(cause, ssl.SSLError) and re.search("WRONG_VERSION|RECORD_LAYER", str(cause)):
            return ModelError(f"{endpoint.label} does not speak TLS. Try http:// in {base_url}.")
    if endpoint.proxy and reason.startswith("407"):
        return ModelError(f"The proxy answered {reason}. Check the user and password of {proxy}.")
    suspects = f"{base_url} and {proxy}" if endpoint.proxy else base_url
    return ModelUnavailable(f"The connection to {endpoint.label} failed ({reason}). If this lasts, check {suspects}.")


def quoted(text: str, endpoint: Endpoint) -> str:
    """A server's words as one short, printable line with no secret. Of a web page, only the title."""
    if re.search(r"^\s*<|<(!doctype|html|head|body)\b", text, re.IGNORECASE):
        title = re.search(r"<title>([^<]*)", text, re.IGNORECASE)
        text = f"a web page: {title[1]}" if title else "a web page"
    line = " ".join(endpoint.redact(text).split())
    return "".join(filter(str.isprintable, line[:MAX_QUOTE])) + ("…" if len(line) > MAX_QUOTE else "")


def retry_after(headers: Mapping[str, str], now: float) -> float:
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1)):
        text = headers.get(name, "")
        try:
            seconds = float(text) * unit
        except ValueError:
            try:
                date = parsedate_to_datetime(text)
                seconds = date.replace(tzinfo=date.tzinfo or UTC).timestamp() - now
            except (ValueError, OverflowError):
                continue
        if math.isfinite(seconds):
            return max(0.0, seconds)
    return 0.0


def _read_error(value: Any) -> tuple[str, str]:
    """The message and the codes, wherever this server puts them."""
    if isinstance(value, list) and value:
        value = value[0]
    if isinstance(value, dict) and isinstance(value.get("error"), dict):
        value = value["error"]
    if not isinstance(value, dict):
        return well_formed(str(value or "")), ""
    message = next(filter(None, map(value.get, ("message", "detail", "msg", "error"))), "")
    if isinstance(message, list):  # a validation error, which also echoes the request
        message = [{key: item.get(key) for key in ("loc", "msg")} for item in message if isinstance(item, dict)]
    codes = " ".join(str(value[key]) for key in ("code", "type", "status", "param") if value.get(key))
    return well_formed(str(message)), codes.lower()
