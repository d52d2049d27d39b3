"""Input far past each limit is refused by name, in a process that has too little memory to take it in."""

import resource
import socket
import subprocess
import zipfile
from functools import partial

import httpx2
import pytest
from ports import free_port
from running import until

MEMORY = 512 * 2**20
HUGE = 2 * MEMORY
SKILL = "---\nname: tea\ndescription: Brew it.\n---\n"

capped = partial(resource.setrlimit, resource.RLIMIT_DATA, (MEMORY, MEMORY))


def huge(path, start=b""):
    with path.open("wb") as file:
        file.write(start)
        file.truncate(HUGE)


def is_open(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def written(text):
    return lambda path: path.write_text(text)


def bomb(path):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("tea/SKILL.md", SKILL)
        with archive.open("tea/leaves", "w") as leaves:
            for _ in range(MEMORY >> 20):
                leaves.write(bytes(2**20))


def heap(path):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("tea/SKILL.md", SKILL)
        for number in range(20_000):
            archive.writestr(f"tea/{number}", "")


STAGES = "stages:\n" + "".join(f"- {{name: s{number}, action: text}}\n" for number in range(501))
CASES = {
    "config": ("plugins.toml", huge, "check", "1,048,576 bytes"),
    "env": (".env", huge, "check", "1,048,576 bytes"),
    "config nesting": ("plugins.toml", written(f"a = {'[' * 100}{']' * 100}"), "check", "nested too deeply"),
    "endless config nesting": ("plugins.toml", written(f"a = {'[' * 500_000}"), "check", "nested too deeply"),
    "document": ("a.txt", huge, "knowledge add a.txt", "max_document_bytes"),
    "chat log": ("a.jsonl", partial(huge, start=b'{"id": 1'), "history import a.jsonl --chat a:b", "the limit of"),
    "skill archive": ("tea.zip", huge, "skills install ./tea.zip", "max_archive_bytes"),
    "skill archive unpacked": ("tea.zip", bomb, "skills install ./tea.zip", "max_archive_bytes"),
    "skill files": ("tea.zip", heap, "skills install ./tea.zip", "max_archive_files"),
    "pipeline": ("p.yaml", huge, "pipeline run p.yaml", "1,048,576 bytes"),
    "pipeline stages": ("p.yaml", written(STAGES), "pipeline run p.yaml", "`max_stages` is 500"),
    "pipeline nesting": ("p.yaml", written("[" * 500_000), "pipeline run p.yaml", "64"),
}


@pytest.mark.parametrize("case", CASES)
def test_a_file(case, home):
    name, make, command, limit = CASES[case]
    make(home.folder / name)
    refusal = home.run(*command.split(), code=2, preexec_fn=capped)
    assert limit in refusal.stdout + refusal.stderr


def test_a_text_on_standard_input(home, model):
    huge(home.folder / "text", b"a")
    with (home.folder / "text").open() as text:
        refusal = home.run("ask", "-", code=2, stdin=text, preexec_fn=capped)
    assert "more than 8,388,608 characters" in refusal.stderr
    assert not model.requests


def test_a_text_and_an_attachment_over_http(home, model):
    port, token = free_port(), "http-hush-0123456789"
    home.configure(f'[plugins.http]\nlisten = {port}\ntoken = "{token}"', plugins=["http", "media"])
    home.start("run", stdin=subprocess.DEVNULL, stderr=subprocess.DEVNULL, preexec_fn=capped)
    until(lambda: is_open(port))
    with httpx2.Client(headers={"Authorization": f"Bearer {token}"}, timeout=30, trust_env=False) as client:
        post = partial(client.post, f"http://127.0.0.1:{port}/v1/chat/completions")

        def ask(content):
            return post(json={"model": "helper", "messages": [{"role": "user", "content": content}]})

        assert "max_text_bytes" in ask("a" * 30 * 2**20).text
        over = {"filename": "a.bin", "file_data": "AAAA" * (50 * 2**20 // 3 + 1)}
        assert "the limit of 52,428,800 bytes" in ask([{"type": "file", "file": over}]).text
        assert "max_body_bytes" in post(content=iter([b" " * 2**20] * 80)).text
        assert ask("hello").json()["choices"][0]["message"]["content"] == "ok"
    assert len(model.requests) == 1
