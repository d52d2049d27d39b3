"""The operators, their tokens, and the link that signs in."""

import hmac
import secrets
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

from hubbub.kernel import Instance, read_text
from hubbub.plugins.common.saving import replace_file
from hubbub.plugins.common.serving import host_and_port
from hubbub.plugins.operations.dashboard.settings import ADMIN, Config
from hubbub.schemas import Clock, Dashboard

LINK_SECONDS = 3600


@dataclass(frozen=True)
class Operator:
    name: str
    token: str = field(repr=False)
    read_only: bool = False

    @property
    def user(self) -> str:
        return f"dashboard:{self.name}"

    def sign(self, text: str) -> str:
        """It holds only for as long as they keep this token."""
        return hmac.new(self.token.encode(), f"{self.name} {text}".encode(), "sha256").hexdigest()


def same(given: str, wanted: str) -> bool:
    return hmac.compare_digest(given.encode(errors="replace"), wanted.encode())


@dataclass
class Keys(Dashboard):
    config: Config
    instance: Instance
    clock: Clock

    @cached_property
    def operators(self) -> Sequence[Operator]:
        """Those who may write come first."""
        named = [
            Operator(name, one.token.get_secret_value(), one.read_only) for name, one in self.config.tokens.items()
        ]
        if self.config.token or not named:
            named.insert(
                0, Operator(ADMIN, self.config.token.get_secret_value() if self.config.token else self._made())
            )
        return sorted(named, key=lambda operator: operator.read_only)

    def _made(self) -> str:
        path = self.instance.data_dir / "dashboard.token"
        if not path.exists() or not (token := read_text(path, 4096).strip()):
            replace_file(path, f"{(token := secrets.token_hex(24))}\n".encode(), 0o600)
        self.instance.log.info("the token is in %s", path)
        return token

    def sign_in_link(self) -> str:
        host, port = host_and_port(self.config.listen)
        host = "127.0.0.1" if host in ("0.0.0.0", "::") else f"[{host}]" if ":" in host else host
        until = str(int(self.clock.now()) + LINK_SECONDS)
        return f"http://{host}:{port}/sign-in?code={until}.{self.operators[0].sign(f'link {until}')[:32]}"

    def bearer_of(self, token: str) -> Operator | None:
        return next((operator for operator in self.operators if same(token, operator.token)), None)

    def invited_by(self, code: str) -> Operator | None:
        until, _, signature = code.partition(".")
        if not (until.isascii() and until.isdigit() and len(until) < 12 and int(until) > self.clock.now()):
            return None
        return next((each for each in self.operators if same(signature, each.sign(f"link {until}")[:32])), None)
