"""The `[bus]` table."""

from hubbub.kernel.hooks import Settings


class BusSettings(Settings):
    url: str | None = None
    serve: bool = False
    prefix: str = "hubbub.v1"
