"""Which files a local chat model needs."""

from pathlib import Path

from hubbub.plugins.models.common.hub import model_folder
from hubbub.plugins.models.local.protocol import Setup
from hubbub.schemas import InputError

_NEEDED = [
    "config.json",
    "generation_config.json",
    "tokenizer.json",
    "tokenizer_config.json",
    "chat_template.*",
    "model*.safetensors",
    "model.safetensors.index.json",
]


def locate(setup: Setup) -> Path:
    setting = f"`model` in {setup.table}"
    folder = model_folder(setup.model, Path(setup.folder), setting, _NEEDED, _missing)
    if missing := _missing(folder):
        raise InputError(f"{setup.model} has no {missing}. Set {setting} to a chat model in the safetensors format.")
    return folder


def _missing(folder: Path) -> str:
    patterns = ("config.json", "tokenizer.json", "*.safetensors")
    return ", ".join(pattern for pattern in patterns if not any(folder.glob(pattern)))
