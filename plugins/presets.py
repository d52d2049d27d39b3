"""The presets that an agent can extend."""

from hubbub.kernel import Preset

_BY_NAME = (
    "inbox",
    "bundler",
    "reply_policy",
    "turns",
    "send_queue",
    "brain",
    "thinking_modes",
    "token_budget",
    "prompts",
    "tool_protocol",
    "sandbox",
    "spending",
    "skills",
    "memory",
    "scheduler",
    "media",
    "journal",
)

STANDARD = Preset({"store": "sqlite", **{name: name for name in _BY_NAME}})
