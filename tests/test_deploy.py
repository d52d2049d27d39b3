"""The deployment files are linted, and their configs load. No image is built."""

import json
import subprocess

import pytest
from needs import program
from outside import npm_package
from running import HUBBUB
from surface import ROOT

from hubbub.kernel import App

DEPLOY = ROOT / "deploy"


def run(name, *arguments):
    return subprocess.run([program(name), *arguments], capture_output=True, text=True, timeout=60)


def lint(name, *arguments):
    done = run(name, *arguments)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


def test_the_dockerfile_is_clean():
    npm_package("dockerfile-utils")
    assert lint("dockerfile-utils", "lint", DEPLOY / "Dockerfile") == ""


@pytest.mark.parametrize(
    ("profile", "services"),
    [
        *((name, {name}) for name in ("bot", "dashboard", "nats", "postgres", "neo4j")),
        ("cluster", {"gateway", "worker", "nats", "postgres"}),
    ],
)
def test_each_compose_profile_resolves(profile, services):
    if run("docker-compose", "version", "--short").stdout.startswith("1."):  # it cannot print JSON
        pytest.skip("needs docker-compose 2")
    resolved = lint("docker-compose", "-f", DEPLOY / "compose.yaml", "--profile", profile, "config", "--format", "json")
    assert json.loads(resolved)["services"].keys() == services


def test_the_unit_is_clean(tmp_path):
    unit = (DEPLOY / "hubbub@.service").read_text().replace("/opt/hubbub/bin/hubbub", str(HUBBUB))
    (tmp_path / "hubbub@all.service").write_text(unit)
    done = run("systemd-analyze", "verify", tmp_path / "hubbub@all.service")
    # It also remarks on the system's own units, in lines that start with their paths.
    ours = [line for line in done.stderr.splitlines() if not line.startswith(("/etc/", "/lib/", "/run/", "/usr/"))]
    assert (done.returncode, done.stdout, ours) == (0, "", [])


def test_the_nats_config_is_valid():
    done = run("nats-server", "-t", "-c", DEPLOY / "nats.conf")
    assert "is valid" in done.stderr + done.stdout


@pytest.mark.parametrize(("name", "role"), [("plugins", "all"), ("cluster", "gateway"), ("cluster", "worker")])
def test_the_configs_load(name, role):
    env = dict.fromkeys(["ONEBOT_TOKEN", "NATS_TOKEN", "POSTGRES_PASSWORD", "OPENAI_API_KEY"], "hush-0123456789")
    assert [*App(DEPLOY / "config" / f"{name}.toml", role=role, env=env).agents] == ["helper"]
