"""`hubbub skills`, each kind of source, and archives that must not be unpacked."""

import hashlib
import io
import json
import socket
import subprocess
import tarfile
import threading
import zipfile
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from click.testing import CliRunner
from needs import needs
from running import HUBBUB, clean_environment, json_lines

from hubbub.kernel.cli import main
from hubbub.plugins.reasoning.skills.package import Package

TEA = b"---\nname: tea\ndescription: Use when: brewing tea\n---\nSteep.\n"
FILES = {"SKILL.md": TEA, "references/heat.md": b"80 degrees"}
HASH = Package("tea", "", FILES).digest
NESTED = {f"pack/green/{name}": data for name, data in FILES.items()}

needs_git = needs("git")


def write(folder, files):
    for name, data in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data)


def zipped(files):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return buffer.getvalue()


def tarred(files, odd=None):
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w:gz") as archive:
        for name, data in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(data)
            archive.addfile(member, io.BytesIO(data))
        if odd:
            member = tarfile.TarInfo("odd")
            member.type, member.linkname = odd, "../../outside"
            archive.addfile(member)
    return buffer.getvalue()


def git(folder, *words):
    command = ["git", "-c", "user.name=t", "-c", "user.email=t@example.org", "-c", "commit.gpgsign=false", *words]
    return subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True).stdout.strip()


def commit(folder, files):
    write(folder, files)
    for words in (["init"], ["add", "."], ["commit", "-m", "x"]):
        git(folder, *words)
    return git(folder, "rev-parse", "HEAD")


@pytest.fixture
def skills(tmp_path, monkeypatch):
    """Runs a command with these settings, and gives its rows, or with `fails` its complaint."""
    monkeypatch.setattr("hubbub.kernel.logs.configure", lambda *_: None)
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")

    def run(*words, toml=None, fails=0):
        config = tmp_path / "plugins.toml"
        if toml is not None or not config.exists():
            config.write_text(f"[plugins.skills]\n{toml or ''}")
        result = CliRunner().invoke(
            main, ["skills", *map(str, words), "-c", str(config), "--json"], catch_exceptions=False
        )
        assert result.exit_code == fails, result.output
        return result.stderr if fails else json_lines(result.stdout)

    return run


@pytest.fixture
def site(tmp_path):
    class Handler(SimpleHTTPRequestHandler):
        def do_GET(self):
            if not self.path.startswith("/go/"):
                return super().do_GET()
            self.send_response(302)
            self.send_header("Location", self.path.removeprefix("/go/"))
            self.end_headers()

        def log_message(self, *_):
            pass

    (tmp_path / "site").mkdir()
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=tmp_path / "site")) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def publish(tmp_path, data, url="tea.zip", **fields):
    row = {"name": "tea", "description": "Tea", "url": url, "digest": f"sha256:{hashlib.sha256(data).hexdigest()}"}
    index = json.dumps({"skills": [7, {"name": "bare"}, row | fields]}).encode()
    write(tmp_path / "site", {"index.json": index, url.rpartition("/")[2]: data})


def test_list_needs_no_config_or_model_and_a_hopeless_file_harms_no_other(tmp_path):
    write(tmp_path / "skills", {"bad/SKILL.md": b"\0\1", "copy/SKILL.md": TEA, "green/SKILL.md": TEA})
    command = [HUBBUB, "skills", "list", "--json"]
    done = subprocess.run(command, cwd=tmp_path, env=clean_environment(), capture_output=True, text=True, check=True)
    bad, first, second = json_lines(done.stdout)
    assert bad["error"]
    assert (first["name"], first["description"], first["error"]) == ("tea", "Use when: brewing tea", None)
    assert first["path"] == str(tmp_path / "skills/copy/SKILL.md")
    assert (second["error"], second["warnings"]) == (
        None,
        [f"its name is taken by {first['path']}, so it goes by `green`"],
    )
    assert [path.name for path in tmp_path.iterdir()] == ["skills"]


def test_the_shipped_skills_are_found_installed_and_removed(skills):
    assert skills("list") == []
    assert [row["name"] for row in skills("search")] == ["chat-digest", "group-decision", "split-bill"]
    assert skills("search", "who", "owes", "expenses")[0]["name"] == "split-bill"
    (row,) = skills("install", "split-bill")
    assert (row["source"], row["warnings"]) == ("builtin", [])
    assert skills("list") == [row]
    skills("remove", "split-bill")
    assert skills("list") == []
    assert skills("install", "split-bil", fails=2).endswith("Did you mean `split-bill`?\n")


@pytest.mark.parametrize("path", ["./green", "green/", "green/SKILL.md", "TEA.ZIP"])
def test_a_skill_is_installed_from_a_path_as_people_type_it(tmp_path, skills, monkeypatch, path):
    monkeypatch.chdir(tmp_path)
    write(tmp_path / "green", FILES)
    write(tmp_path, {"TEA.ZIP": zipped(FILES)})
    assert skills("install", path)[0]["sha256"] == HASH


def test_a_wrong_path_or_name_is_told_what_to_do(tmp_path, skills, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write(tmp_path, {"green/SKILL.md": TEA, "skills/bad/SKILL.md": b""})
    assert "write ./green" in skills("install", "green", fails=2)
    assert "does not exist" in skills("install", "./black", fails=2)
    assert f"delete {tmp_path / 'skills/bad'}" in skills("remove", "bad", fails=2)


@pytest.mark.parametrize("kind", ["folder", "zip", "tar", "web", "index", pytest.param("git", marks=needs_git)])
def test_each_kind_of_source_gives_the_same_skill_and_hash(tmp_path, skills, site, kind):
    write(tmp_path, {"a.zip": zipped(NESTED | {"__MACOSX/._x": b""}), "site/a.tgz": tarred(NESTED)})
    commit(tmp_path / "team", NESTED) if kind == "git" else write(tmp_path / "team", NESTED)
    publish(tmp_path, zipped(FILES))
    places = {"folder": "team", "zip": "a.zip", "tar": "site/a.tgz", "git": "team/.git"}
    places |= {"web": f"{site}/go/{site}/a.tgz", "index": f"{site}/index.json"}
    assert skills("search", "tea", toml=f'sources.team = "{places[kind]}"')[0]["source"] == "team"
    (row,) = skills("install", "tea", "--sha256", HASH)
    assert (row["name"], row["sha256"]) == ("tea", HASH)
    assert Path(row["path"]).with_name("references").joinpath("heat.md").read_text() == "80 degrees"


@needs_git
def test_a_repository_is_pinned_by_commit_and_narrowed_by_path(tmp_path, skills):
    first = commit(tmp_path / "repo", NESTED | {f"docs/{n}": b"" for n in range(9)})
    commit(tmp_path / "repo", {"pack/green/new.md": b"later"})
    toml = f'max_archive_files = 5\nsources.team = {{ git = "repo", ref = "{first}", path = "pack" }}'
    assert skills("install", "tea", toml=toml)[0]["sha256"] == HASH
    assert "git failed" in skills("search", toml='sources.team = { git = "repo", ref = "nope" }', fails=1)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (zipped(FILES | {"../outside": b""}), "not safe"),
        (zipped(FILES | {"a\\..\\..\\outside": b""}), "not safe"),
        (tarred(FILES | {"C:/outside": b""}), "not safe"),
        (tarred(FILES | {"a/" * 70 + "b": b""}), "not safe"),
        *((tarred(FILES, odd), "link or a device") for odd in (tarfile.SYMTYPE, tarfile.LNKTYPE, tarfile.FIFOTYPE)),
        (zipped(FILES | {"big": bytes(10**6)}), "max_archive_bytes"),
        (tarred(FILES | {"big": bytes(10**6)}), "max_archive_bytes"),
        (zipped(FILES | dict.fromkeys("abcdefghijk", b"")), "max_archive_files"),
        (zipped(FILES | {"skill.md": TEA}), "same place"),
        (zipped(FILES | {"references": b""}), "same place"),
        (zipped(FILES)[:-30], "no sound zip or tar"),
        (b"<html>", "no sound zip or tar"),
        (zipped({"SKILL.md": b"Steep."}), "no header"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_archive_is_refused_and_leaves_nothing(tmp_path, skills, data, cause):
    write(tmp_path, {"a.zip": data})
    assert cause in skills(
        "install", tmp_path / "a.zip", toml="max_archive_bytes = 9999\nmax_archive_files = 9", fails=2
    )
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.zip", "plugins.toml"]


def test_a_wrong_hash_is_refused_wherever_it_is_pinned(tmp_path, skills, site):
    publish(tmp_path, zipped(FILES), digest="0" * 64)
    for source in (f'"{site}/index.json"', f'{{ archive = "site/tea.zip", sha256 = "{"0" * 64}" }}'):
        assert "not the pinned" in skills("install", "tea", toml=f"sources.team = {source}", fails=2)
    assert "not the pinned" in skills("install", tmp_path / "site/tea.zip", "--sha256", "0" * 64, fails=2)
    assert skills("list") == []


def test_an_index_leads_only_to_the_hosts_that_its_source_names(tmp_path, skills, site):
    other = site.replace("127.0.0.1", "localhost")
    for url in (f"{other}/SKILL.md", f"/go/{other}/SKILL.md"):
        publish(tmp_path, TEA, url)
        assert "`hosts`" in skills("install", "tea", toml=f'sources.team = "{site}/index.json"', fails=2)
    toml = f'sources.team = {{ index = "{site}/index.json", hosts = ["{other.removeprefix("http://")}"] }}'
    assert skills("install", "tea", toml=toml)[0]["name"] == "tea"
    assert "no `digest`" in skills("install", "bare", fails=2)


def test_a_failing_source_hides_no_other_and_shows_no_password(skills, site):
    toml = f'sources.team = "{site.replace("//", "//me:hush@")}/none.json"'
    assert skills("search", toml=toml, fails=1) == "Source team: 127.0.0.1 answered with HTTP 404.\n"
    assert skills("install", "chat-digest")[0]["source"] == "builtin"


def test_an_update_that_fails_keeps_the_old_skill_whole(tmp_path, skills):
    write(tmp_path / "team", FILES)
    old = skills("install", tmp_path / "team")
    write(tmp_path, {"a.zip": zipped(FILES | {"x" * 300: b""})})
    assert "too long" in skills("install", tmp_path / "a.zip", fails=2)
    assert skills("list") == old
    write(tmp_path / "team", {"more.md": b""})
    assert skills("install", tmp_path / "team")[0]["sha256"] != HASH
    assert len(list((tmp_path / ".hubbub").rglob("SKILL.md"))) == 1


def test_a_name_is_no_path_and_the_operators_own_skills_are_left_alone(tmp_path, skills):
    write(tmp_path, {"team/SKILL.md": TEA.replace(b"name: tea", b"name: ../../up"), "skills/tea/SKILL.md": TEA})
    (row,) = skills("install", tmp_path / "team")
    assert Path(row["path"]).resolve().is_relative_to(tmp_path / ".hubbub/skills/assistant")
    skills("remove", "../../up")
    assert "was not installed by Hubbub" in skills("remove", "tea", fails=2)
    assert "in `dirs` already" in skills("install", tmp_path / "skills/tea", fails=2)


def test_a_name_in_two_sources_must_be_chosen(tmp_path, skills):
    write(tmp_path / "team", FILES)
    assert "Name one: a, b" in skills("install", "tea", toml='sources = { a = "team", b = "team" }', fails=2)
    assert skills("install", "tea", "--source", "b")[0]["source"] == "b"


@pytest.mark.parametrize(
    ("toml", "cause"),
    [
        ('dirs = [".hubbub/workspaces/x"]', "they can write to"),
        ('sources.a = { git = "ext::true" }', "https, http or ssh"),
        ('sources.a = { git = "x", ref = "--all" }', "sources.a.ref"),
        ('sources.a = { folder = "x", ref = "main" }', "does not go with"),
        ('sources.a = { index = "x.json" }', "https://"),
        ("sources.a = {}", "give one of"),
    ],
)
def test_bad_settings_are_named(skills, toml, cause):
    assert cause in skills("list", toml=toml, fails=2)


@pytest.mark.parametrize("ending", ["index.json", pytest.param("skills.git", marks=needs_git)])
def test_a_silent_server_is_given_up_on(skills, ending):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        toml = f'fetch_seconds = 0.5\nsources.team = "http://127.0.0.1:{silent.getsockname()[1]}/{ending}"'
        assert "`fetch_seconds`" in skills("search", toml=toml, fails=1)
