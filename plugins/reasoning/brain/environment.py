"""The model of an agent that lists none: one that the environment names, or else the local one."""

from collections.abc import Mapping
from typing import Any

from hubbub.schemas import InputError


def model_table(env: Mapping[str, str]) -> dict[str, Any]:
    def first(*names: str) -> tuple[str, str]:
        return next(((name, env[name].strip()) for name in names if env.get(name, "").strip()), ("", ""))

    _, base_url = first("OPENAI_BASE_URL", "BASE_URL")
    # Bare names are common in other programs' settings, so they count only beside a base URL.
    _, api_key = first("OPENAI_API_KEY", *["API_KEY"] * bool(base_url))
    named_by, model = first(
        "HUBBUB_MODEL", "CORE_AGENT_MODEL", "MODEL_NAME", "OPENAI_MODEL", *["MODEL"] * bool(base_url)
    )
    timed_by, timeout = first("HUBBUB_TIMEOUT", "CORE_AGENT_TIMEOUT")
    if model and not base_url and not api_key:
        remedy = f"Set OPENAI_API_KEY or OPENAI_BASE_URL too, or unset {named_by} to use the local model."
        raise InputError(f"{named_by} names the model {model!r}, but nothing names its server. {remedy}")
    if timeout and not (timeout.replace(".", "", 1).isdecimal() and float(timeout) > 0):
        raise InputError(f"{timed_by} should be a number of seconds above 0, not {timeout!r}.")
    use = "openai" if base_url or api_key else "local"
    table = {"use": use, "base_url": base_url, "api_key": api_key, "model": model, "timeout_seconds": timeout}
    return {key: value for key, value in table.items() if value}
