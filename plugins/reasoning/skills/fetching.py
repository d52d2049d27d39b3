"""Bytes from the web or a git repository, within bounds. The caller sets the deadline."""

import os
import re
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import trio

from hubbub.plugins.reasoning.skills.package import tar_limit, too_large
from hubbub.plugins.reasoning.skills.settings import Config, Source
from hubbub.plugins.reasoning.skills.text import SkillError, one_line

MAX_REDIRECTS = 5

_INHERITED = re.compile(r"PATH|HOME|SYSTEMROOT|SSH_AUTH_SOCK|SSL_CERT_(FILE|DIR)|GIT_SSL_CAINFO|\w+_PROXY", re.I)
_GIT_ENVIRONMENT = {
    "GIT_CONFIG_NOSYSTEM": "1",
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_TERMINAL_PROMPT": "0",
    "GIT_ALLOW_PROTOCOL": "https:http:ssh:file",
    "GIT_SSH_COMMAND": "ssh -o BatchMode=yes",
    "LC_ALL": "C",
}
_GIT_SETTINGS = (f"core.hooksPath={os.devnull}", "fetch.unpackLimit=1", "gc.auto=0", "maintenance.auto=false")


async def download(source: Source, config: Config, link: str = "") -> bytes:
    """The source's own URL, or a link from it. No link or redirect can lead to a host that it does not name."""
    import httpx2

    try:
        home = httpx2.URL(source.place)
        url = home.join(link) if link else home
        async with httpx2.AsyncClient(timeout=None, headers={"Accept-Encoding": "identity"}) as client:
            for _ in range(MAX_REDIRECTS + 1):
                named = url.netloc == home.netloc or url.netloc.decode() in source.hosts
                if not named or url.scheme not in (home.scheme, "https"):
                    where = f"{url.scheme}://{url.netloc.decode()}"
                    raise SkillError(f"it leads to {where}, which is less secure or is not among the source's `hosts`")
                async with client.stream("GET", url) as response:
                    if response.has_redirect_location:
                        url = url.join(response.headers["location"])
                        continue
                    if response.status_code != 200:
                        raise SkillError(f"{url.host} answered with HTTP {response.status_code}")
                    if response.headers.get("content-encoding", "identity") not in ("identity", "gzip"):
                        raise SkillError(f"{url.host} packed its answer in a way that was not asked for")
                    body = bytearray()
                    async for chunk in response.aiter_bytes():
                        body += chunk
                        if len(body) > config.max_archive_bytes:
                            raise too_large(config)
                    return bytes(body)
    except (httpx2.HTTPError, httpx2.InvalidURL, OSError, UnicodeError) as error:
        raise SkillError(f"it cannot be fetched: {_without_logins(str(error)) or type(error).__name__}") from None
    raise SkillError(f"it redirects more than {MAX_REDIRECTS} times")


async def git_tar(address: str, source: Source, config: Config, env: Mapping[str, str]) -> bytes:
    """One commit's files. Nothing is checked out, so no hook, filter or submodule comes into play."""
    env = {name: value for name, value in env.items() if _INHERITED.fullmatch(name)} | _GIT_ENVIRONMENT
    with tempfile.TemporaryDirectory(prefix="hubbub-git-", ignore_cleanup_errors=True) as name:
        scratch = Path(name)
        tar = scratch / "files.tar"
        for arguments in (
            ["init", "--quiet", "--bare", "--template="],
            ["fetch", "--quiet", "--depth=1", "--no-tags", "--no-recurse-submodules", "--", address, source.ref],
            ["archive", "--format=tar", f"--output={tar}", "FETCH_HEAD", "--", source.path.strip("/") or "."],
        ):
            await _git(arguments, scratch, env, config)
        return tar.read_bytes()


async def _git(arguments: Sequence[str], scratch: Path, env: Mapping[str, str], config: Config) -> None:
    import signal

    command = ["git", f"--git-dir={scratch}", *(word for each in _GIT_SETTINGS for word in ("-c", each)), *arguments]
    with (scratch / "errors").open("w+b") as errors:
        try:
            process = await trio.lowlevel.open_process(
                command, stdin=subprocess.DEVNULL, stdout=errors, stderr=errors, env=env, start_new_session=True
            )
        except OSError as error:
            raise SkillError(f"git cannot be started ({error.strerror}). Install it") from None
        try:
            while process.returncode is None:
                with trio.move_on_after(0.1):
                    await process.wait()
                if _largest(scratch) > tar_limit(config):
                    raise too_large(config)
        finally:
            if process.returncode is None:
                with suppress(ProcessLookupError):  # its helpers too
                    os.killpg(process.pid, signal.SIGKILL) if hasattr(os, "killpg") else process.kill()
                with trio.CancelScope(shield=True):
                    await process.wait()
        if process.returncode:
            errors.seek(0)
            raise SkillError(f"git failed: {_without_logins(errors.read(2000).decode(errors='replace'))}")


def _largest(folder: Path) -> int:
    """A fetch is kept as one pack, so one file tells its size."""
    sizes = [0]
    for above, _, names in os.walk(folder):
        for name in names:
            with suppress(FileNotFoundError):
                sizes.append(os.path.getsize(os.path.join(above, name)))
    return max(sizes)


def _without_logins(text: str) -> str:
    return one_line(re.sub(r"(?<=://)[^/\s]*@", "", text), 300).rstrip(".")
