"""Finding a model's files: in a folder, in the Hugging Face cache, or by downloading them."""

import re
import sys
from contextlib import suppress
from functools import partial
from pathlib import Path

import httpx2
from huggingface_hub import errors, snapshot_download

from hubbub.plugins.models.local.protocol import Setup
from hubbub.schemas import HubbubError, InputError

_NEEDED = [
    "config.json",
    "generation_config.json",
    "tokenizer.json",
    "tokenizer_config.json",
    "chat_template.*",
    "model*.safetensors",
    "model.safetensors.index.json",
]
_NAME = re.compile(r"\w[\w.-]*(/\w[\w.-]*)?", re.ASCII)


def locate(setup: Setup) -> Path:
    setting = f"`model` in {setup.table}"
    folder = Path(setup.folder, Path(setup.model).expanduser())
    if not folder.is_dir():
        if folder.exists() or not _NAME.fullmatch(setup.model):
            raise InputError(f"{setting} is neither a Hugging Face name, such as owner/model, nor a folder: {folder}.")
        folder = _fetch(setup.model, setting)
    if missing := _missing(folder):
        raise InputError(f"{setup.model} has no {missing}. Set {setting} to a chat model in the safetensors format.")
    return folder


def _missing(folder: Path) -> str:
    patterns = ("config.json", "tokenizer.json", "*.safetensors")
    return ", ".join(pattern for pattern in patterns if not any(folder.glob(pattern)))


def _fetch(name: str, setting: str) -> Path:
    snapshot = partial(snapshot_download, name, allow_patterns=_NEEDED, ignore_patterns="*/*")
    try:
        with suppress(errors.LocalEntryNotFoundError, errors.IncompleteSnapshotError):
            if not _missing(cached := Path(snapshot(local_files_only=True))):
                return cached
        print(f"Downloading {name} from Hugging Face. This happens once.", file=sys.stderr, flush=True)
        return Path(snapshot())
    except errors.GatedRepoError:
        raise HubbubError(
            f"{name} is gated. Accept its terms on its Hugging Face page and set HF_TOKEN, or change {setting}."
        ) from None
    except (errors.RepositoryNotFoundError, errors.HFValidationError):
        raise InputError(
            f"{name} is neither a folder nor a model on Hugging Face. Check {setting}; a private one needs HF_TOKEN."
        ) from None
    except (OSError, RuntimeError, httpx2.HTTPError) as error:
        reason = str(error).strip().partition("\n")[0].removeprefix("Got: ")
        raise HubbubError(
            f"Could not download {name} ({reason}). Check the network and the free disk space, set HF_ENDPOINT to "
            f"a mirror, or set {setting} to a folder."
        ) from None
