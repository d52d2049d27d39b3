"""The `[bus]` table."""

import re
from importlib.util import find_spec
from typing import Self

import pydantic

from hubbub.kernel import logs
from hubbub.kernel.hooks import Settings

_URL = re.compile(r"(nats|tls)://([^/\s@]+@)?([\w.-]+|\[[0-9a-fA-F:]+\])(:(?P<port>\d+))?/?")


class BusSettings(Settings):
    url: tuple[str, ...] = ()
    serve: bool = False
    port: int | None = pydantic.Field(default=None, ge=1, le=65535)
    prefix: str = "hubbub.v1"
    replicas: int = pydantic.Field(default=1, ge=1, le=5)
    wait_seconds: float = pydantic.Field(default=30, gt=0)
    user: str | None = None
    password: pydantic.SecretStr | None = None
    token: pydantic.SecretStr | None = None
    creds: str | None = None
    tls_ca: str | None = None
    tls_cert: str | None = None
    tls_key: str | None = None

    @pydantic.field_validator("url", mode="before")
    @classmethod
    def _one_or_many(cls, given: object) -> object:
        urls = given if isinstance(given, list | tuple) else [given]
        if not all((match := _URL.fullmatch(str(url))) and int(match["port"] or 0) < 2**16 for url in urls):
            raise ValueError("should be nats://HOST:PORT or tls://HOST:PORT, or a list of those")
        return urls

    @pydantic.field_validator("prefix")
    @classmethod
    def _plain_subject(cls, prefix: str) -> str:
        if not re.fullmatch(r"[\w-]+(\.[\w-]+)*", prefix):
            raise ValueError("should be words of letters, digits, _ and -, joined by dots, as in hubbub.v1")
        return prefix

    @pydantic.model_validator(mode="after")
    def _coherent(self) -> Self:
        logs.hide(self)
        if self.serve == bool(self.url):
            raise ValueError("set either `url` or `serve = true`. For the embedded bus, leave [bus] out")
        if self.serve and (extra := sorted(self.model_fields_set - {"serve", "port", "prefix", "wait_seconds"})):
            raise ValueError(f"`serve` sets up its own server. Remove `{'`, `'.join(extra)}`, or use `url`")
        if self.port and not self.serve:
            raise ValueError("`port` goes with `serve`. Write the port in `url`")
        if bool(self.user) != bool(self.password):
            raise ValueError("`user` and `password` go together. Set both")
        if sum(map(bool, [self.user, self.token, self.creds, "@" in "".join(self.url)])) > 1:
            raise ValueError("keep one way to sign in: `user` and `password`, `token`, `creds`, or within `url`")
        if self.tls_key and not self.tls_cert:
            raise ValueError("`tls_key` needs its certificate. Set `tls_cert`")
        if self.creds and not find_spec("nkeys"):
            raise ValueError('`creds` needs the extra `nkeys`. Run `pip install ".[nkeys]"` in the checkout')
        return self
