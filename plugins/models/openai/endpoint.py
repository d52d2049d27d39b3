"""Where requests go and with what credentials, from the settings and the environment."""

import re
from collections.abc import Callable, Mapping
from urllib.parse import urlsplit
from urllib.request import proxy_bypass_environment  # type: ignore[attr-defined]

from pydantic import SecretStr

from hubbub.kernel import Instance, redact
from hubbub.plugins.models.common.pasted import clean_key, clean_proxy, is_loopback
from hubbub.plugins.models.openai.config import OPENAI_URL, Config
from hubbub.schemas import InputError

_ACCOUNT_HEADERS = {"openai-organization": "OPENAI_ORG_ID", "openai-project": "OPENAI_PROJECT_ID"}
_VARIABLE_ENDINGS = {"api_key": ("KEY", "TOKEN"), "base_url": ("URL",), "model": ("MODEL", "MODEL_NAME")}


class Endpoint:
    def __init__(self, config: Config, instance: Instance) -> None:
        self._table, self._env = f"[plugins.{instance.name}]", instance.env
        self.url = urlsplit(config.base_url or OPENAI_URL)
        self.label = f"{self.url.scheme}://{self.url.netloc.rpartition('@')[2]}{self.url.path}"
        self.keys = tuple(filter(None, (key.get_secret_value() for key in config.api_key)))
        self.headers: dict[str, str] = {}
        if config.base_url is None:  # what the environment holds is meant for OpenAI alone
            self.keys = self.keys or tuple(filter(None, [self._ambient("OPENAI_API_KEY", clean_key)]))
            self.headers = {h: v for h, name in _ACCOUNT_HEADERS.items() if (v := self._ambient(name, clean_key))}
            if not self.keys:
                raise InputError(
                    f"OpenAI needs a key. Set OPENAI_API_KEY, or `api_key` in {self._table}; "
                    "or set `base_url` there to use another server."
                )
        if self.keys:
            self.headers["authorization"] = f"Bearer {self.keys[0]}"
        self.headers |= {name.lower(): value.get_secret_value() for name, value in config.headers.items()}
        self.proxy = self._ambient_proxy() if config.proxy is None else config.proxy.get_secret_value()
        key = self.keys[0] if len(self.keys) == 1 else ""
        self._values = {"api_key": key, "base_url": config.base_url or "", "model": config.model}

    def address(self, path: str) -> str:
        return self.url._replace(path=self.url.path + path).geturl()

    def setting(self, name: str) -> str:
        """Where the operator changes a setting: its table, and the variable that its value came from."""
        place = f"`{name}` in {self._table}"
        if value := self._values.get(name):
            for variable, text in self._env.items():
                if variable.endswith(_VARIABLE_ENDINGS[name]) and text.strip().rstrip("/") == value:
                    return f"{place} (or {variable} in the environment or .env)"
        return place

    def redact(self, text: str) -> str:
        """The kernel leaves short secrets alone; a key goes whatever its length."""
        for key in self.keys:
            text = re.sub(rf"(?<!\w){re.escape(key)}(?!\w)", "***", text)
        return redact(text)

    def _ambient(self, variable: str, clean: Callable[[SecretStr], SecretStr]) -> str:
        try:
            return clean(SecretStr(self._env.get(variable, ""))).get_secret_value()
        except ValueError as error:
            raise InputError(f"{variable} {error}.") from None

    def _ambient_proxy(self) -> str:
        exempt = {"no": self._env.get(_first_set(self._env, "no_proxy"), "")}
        if is_loopback(self.url.hostname or "") or proxy_bypass_environment(urlsplit(self.label).netloc, exempt):
            return ""
        return self._ambient(_first_set(self._env, f"{self.url.scheme}_proxy", "all_proxy"), clean_proxy)


def _first_set(env: Mapping[str, str], *names: str) -> str:
    return next((spelt for name in names for spelt in (name, name.upper()) if env.get(spelt)), "")
