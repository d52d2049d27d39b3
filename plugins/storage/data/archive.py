"""A backup: a ZIP file with `manifest.json`, the store's rows, and the data folder's other files."""

import os
import shutil
import stat
import tempfile
import time
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from fnmatch import fnmatch
from pathlib import Path, PurePosixPath
from typing import IO

import msgspec

from hubbub.plugins.storage.common.keys import name_of, unpack
from hubbub.plugins.storage.common.portable import Row
from hubbub.plugins.storage.common.stores import FORMATS
from hubbub.schemas import InputError, decode, encode, well_formed

FORMAT = 1
MANIFEST, ROWS, FILES = "manifest.json", "rows.msgpack", "files"

# The store's own files, the bus's, and what a killed restore left.
_LEFT_OUT = ("*.db", "*.db-wal", "*.db-shm", "*.lock", "nats", ".restoring-*")
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, KeyError, ValueError, msgspec.DecodeError)


class Contents(msgspec.Struct, kw_only=True):
    format: int
    created: float = 0.0
    revision: int = 0
    rows: int = 0
    files: int = 0
    formats: dict[str, int] = {}
    """Of each plugin's data."""


def write(file: IO[bytes], data_dir: Path | None, revision: int, rows: Iterable[Row]) -> Contents:
    """Each row is MessagePack, after four bytes that give its length."""
    contents = Contents(format=FORMAT, created=time.time(), revision=revision)
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1, strict_timestamps=False) as archive:
        with archive.open(ROWS, "w", force_zip64=True) as stream:
            for row in rows:
                packed = msgspec.msgpack.encode(row)
                stream.write(len(packed).to_bytes(4) + packed)
                contents.rows += 1
                if row.collection == name_of(FORMATS):
                    contents.formats[unpack(row.key)[0]] = decode(row.data, int)
        for name, path in _plain_files(data_dir) if data_dir else ():
            with suppress(FileNotFoundError):  # a running bot has deleted it
                if not os.path.samestat(path.stat(), os.fstat(file.fileno())):
                    archive.write(path, f"{FILES}/{name}")
                    contents.files += 1
        archive.writestr(MANIFEST, encode(contents))
    return contents


def _plain_files(data_dir: Path) -> Iterator[tuple[str, Path]]:
    """No link is followed: a tool in a workspace may have made it."""
    for folder, folders, names in os.walk(data_dir):
        if Path(folder) == data_dir:
            folders[:], names = filter(_is_kept, folders), [*filter(_is_kept, names)]
        for path in (Path(folder, name) for name in names):
            if path.is_file() and not path.is_symlink():
                yield well_formed(path.relative_to(data_dir).as_posix()), path


def _is_kept(name: str) -> bool:
    return not any(fnmatch(name, pattern) for pattern in _LEFT_OUT)


class Backup:
    def __init__(self, file: IO[bytes], name: str) -> None:
        self._name = name
        with self._explained():
            self._archive = zipfile.ZipFile(file)
            manifest = self._archive.read(MANIFEST)
            if (found := decode(manifest, _Versioned).format) > FORMAT:
                raise InputError(f"{name} has format {found}, and this version reads {FORMAT}. Upgrade Hubbub.")
            self.contents = decode(manifest, Contents)

    def rows(self) -> Iterator[Row]:
        count = 0
        with self._explained(), self._archive.open(ROWS) as stream:
            while length := stream.read(4):
                yield msgspec.msgpack.decode(stream.read(int.from_bytes(length)), type=Row)
                count += 1
            if count != self.contents.rows:
                raise ValueError(f"it has {count:,} of its {self.contents.rows:,} rows")

    @contextmanager
    def files_into(self, data_dir: Path) -> Iterator[None]:
        """They are unpacked first, and take the place of their namesakes only if the block succeeds."""
        data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".restoring-", dir=data_dir) as scratch:
            (new := Path(scratch, "new")).mkdir()
            with self._explained():
                for member in self._archive.infolist():
                    self._unpack(member, new)
            yield
            for path in new.iterdir():
                with suppress(FileNotFoundError):
                    (data_dir / path.name).rename(Path(scratch, f"old-{path.name}"))
                path.rename(data_dir / path.name)

    def _unpack(self, member: zipfile.ZipInfo, folder: Path) -> None:
        top, *parts = PurePosixPath(member.filename).parts
        if top != FILES or member.is_dir():
            return
        if (
            not parts
            or not _is_kept(parts[0])
            or not folder.joinpath(*parts).resolve().is_relative_to(folder.resolve())
        ):
            raise ValueError(f"{member.filename!r} has no place in a data folder")
        (path := folder.joinpath(*parts)).parent.mkdir(parents=True, exist_ok=True)
        with self._archive.open(member) as source, path.open("wb") as target:
            shutil.copyfileobj(source, target)
        path.chmod(stat.S_IMODE(member.external_attr >> 16) & 0o777 | 0o600)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except _DAMAGE as error:
            raise InputError(f"{self._name} is damaged, or is no backup: {error}. Nothing was changed.") from None


class _Versioned(msgspec.Struct):
    format: int
