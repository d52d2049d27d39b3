"""Finding a model's files: in a folder, in the Hugging Face cache, or by downloading them."""

import re
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

import httpx2
from huggingface_hub import errors, snapshot_download

from hubbub.schemas import HubbubError, InputError

_NAME = re.compile(r"\w[\w.-]*(/\w[\w.-]*)?", re.ASCII)


def model_folder(model: str, base: Path, setting: str, needed: Sequence[str], missing: Callable[[Path], str]) -> Path:
    """`needed` are the patterns to download. `missing` names the files that a folder lacks."""
    folder = Path(base, Path(model).expanduser())
    if folder.is_dir():
        return folder
    if folder.exists() or not _NAME.fullmatch(model):
        raise InputError(f"{setting} is neither a Hugging Face name, such as owner/model, nor a folder: {folder}.")
    nested = any("/" in pattern for pattern in needed)
    snapshot = partial(snapshot_download, model, allow_patterns=[*needed], ignore_patterns=None if nested else "*/*")
    try:
        with suppress(errors.LocalEntryNotFoundError, errors.IncompleteSnapshotError):
            if not missing(cached := Path(snapshot(local_files_only=True))):
                return cached
        print(f"Downloading {model} from Hugging Face. This happens once.", file=sys.stderr, flush=True)
        return Path(snapshot())
    except errors.GatedRepoError:
        raise HubbubError(
            f"{model} is gated. Accept its terms on its Hugging Face page and set HF_TOKEN, or change {setting}."
        ) from None
    except (errors.RepositoryNotFoundError, errors.HFValidationError):
        raise InputError(
            f"{model} is neither a folder nor a model on Hugging Face. Check {setting}; a private one needs HF_TOKEN."
        ) from None
    except (OSError, RuntimeError, httpx2.HTTPError) as error:
        reason = str(error).strip().partition("\n")[0].removeprefix("Got: ")
        raise HubbubError(
            f"Could not download {model} ({reason}). Check the network and the free disk space, set HF_ENDPOINT to "
            f"a mirror, or set {setting} to a folder."
        ) from None
