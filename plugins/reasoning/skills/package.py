"""A skill's files in memory, from an archive or a folder. Nothing reaches the disk until all of it is checked."""

import hashlib
import io
import os
import re
import stat
import unicodedata
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from importlib import import_module
from pathlib import Path, PurePosixPath
from typing import IO

from hubbub.plugins.common.yamlguard import MAX_NESTING
from hubbub.plugins.reasoning.skills.settings import Config
from hubbub.plugins.reasoning.skills.skill import CLUTTER
from hubbub.plugins.reasoning.skills.text import SkillError

Files = Mapping[str, bytes | None]
"""By path. None stands for a link or a device, which spoils only the skill that holds it."""
_Member = tuple[str, Callable[[], IO[bytes] | None] | None]

_PACKERS = {b"\x1f\x8b": "gzip", b"BZh": "bz2", b"\xfd7zXZ": "lzma"}
_TAR_BYTES_PER_FILE = 4096
_UNSAFE = re.compile(r"^/|^[A-Za-z]:|(^|/)\.\.(/|$)|[\x00-\x1f\ud800-\udfff]")


@dataclass(frozen=True)
class Package:
    name: str
    source: str
    files: Mapping[str, bytes]

    @classmethod
    def checked(cls, name: str, source: str, files: Files) -> "Package":
        if odd := [path for path, data in files.items() if data is None]:
            raise SkillError(f"{odd[0]} is a link or a device, and a skill may hold only plain files")
        folded = {PurePosixPath(unicodedata.normalize("NFC", path).casefold()) for path in files}
        if len(folded) < len(files) or any(not folded.isdisjoint(path.parents) for path in folded):
            raise SkillError("two of its files would take the same place")
        return cls(name, source, {path: data or b"" for path, data in files.items()})

    @cached_property
    def digest(self) -> str:
        """Of paths and contents, so it is the same from every kind of source."""
        lines = (f"{path}\0{hashlib.sha256(data).hexdigest()}\n" for path, data in sorted(self.files.items()))
        return hashlib.sha256("".join(lines).encode()).hexdigest()

    def write(self, folder: Path, *, durable: bool = False) -> None:
        for name, data in self.files.items():
            (path := folder / name).parent.mkdir(parents=True, exist_ok=True)
            with path.open("xb") as file:
                file.write(data)
                file.flush()
                if durable:
                    os.fsync(file.fileno())
            path.chmod(0o755 if data.startswith(b"#!") else 0o644)


def check_hash(found: str, expected: str, what: str) -> None:
    if found != (expected := expected.lower().removeprefix("sha256:")):
        raise SkillError(f"{what} has the SHA-256 {found}, and not the pinned {expected[:64]}")


def from_folder(folder: Path, config: Config) -> Files:
    def members() -> Iterator[_Member]:
        for above, folders, names in os.walk(folder):
            folders[:] = [name for name in folders if name not in CLUTTER]
            for path in (Path(above, name) for name in (*folders, *names)):
                if not stat.S_ISDIR(mode := path.lstat().st_mode):
                    yield path.relative_to(folder).as_posix(), partial(_opened, path) if stat.S_ISREG(mode) else None

    try:
        return _gathered(members(), config)
    except OSError as error:
        raise SkillError(f"{error.filename} cannot be read: {error.strerror}") from None


def _opened(path: Path) -> IO[bytes]:
    return path.open("rb")


def from_archive(data: bytes, config: Config) -> Files:
    try:
        return _gathered(_in_zip(data) if data.startswith(b"PK") else _in_tar(data, config), config)
    except SkillError:
        raise
    except Exception as error:  # each of five decoders has errors of its own
        raise SkillError(f"it is no sound zip or tar archive ({str(error)[:100]})") from None


def _in_zip(data: bytes) -> Iterator[_Member]:
    import zipfile

    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        for member in archive.infolist():
            if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):  # read without a bound
                raise SkillError("the zip is packed by another method than deflate")
            if not member.filename.endswith(("/", "\\")):
                plain = stat.S_IFMT(member.external_attr >> 16) in (0, stat.S_IFREG)
                yield member.filename, partial(archive.open, member) if plain else None


def _in_tar(data: bytes, config: Config) -> Iterator[_Member]:
    import tarfile

    # Unpacked first, since `tarfile` reads a header of any size into memory.
    if packer := next((name for mark, name in _PACKERS.items() if data.startswith(mark)), None):
        with import_module(packer).open(io.BytesIO(data)) as stream:
            data = stream.read(tar_limit(config) + 1)
    if len(data) > tar_limit(config):
        raise too_large(config)
    with tarfile.open(fileobj=io.BytesIO(data), mode="r:") as archive:
        for member in archive:
            if not member.isdir():
                yield member.name, partial(archive.extractfile, member) if member.isreg() else None


def tar_limit(config: Config) -> int:
    return config.max_archive_bytes + _TAR_BYTES_PER_FILE * (config.max_archive_files + 3)


def too_large(config: Config) -> SkillError:
    return SkillError(f"it is larger than `max_archive_bytes`, {config.max_archive_bytes:,}")


def _gathered(members: Iterator[_Member], config: Config) -> Files:
    files: dict[str, bytes | None] = {}
    room = config.max_archive_bytes
    for count, (name, opener) in enumerate(members, 1):
        if count > config.max_archive_files:
            raise SkillError(f"it has more files than `max_archive_files`, {config.max_archive_files:,}")
        parts = PurePosixPath(name := name.replace("\\", "/")).parts
        if _UNSAFE.search(name) or not 0 < len(parts) <= MAX_NESTING:
            raise SkillError(f"the path {name[:200]!r} is not safe to unpack")
        if not CLUTTER.isdisjoint(parts) or parts[-1].startswith("._"):
            continue
        if (path := "/".join(parts)) in files:
            raise SkillError(f"it holds {path} twice")
        files[path] = None
        if stream := opener() if opener else None:
            with stream:
                files[path] = data = stream.read(room + 1)
            if (room := room - len(data)) < 0:
                raise too_large(config)
    return files
