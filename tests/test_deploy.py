"""The deployment files are linted, and their configs load. No image is built."""

import json
import shutil
import subprocess

import pytest
from running import HUBBUB
from surface import ROOT

from hubbub.kernel import App

DEPLOY = ROOT / "deploy"


def lint(program, *arguments):
    if not shutil.which(program):
        pytest.skip(f"needs {program}")
    done = subprocess.run([program, *arguments], capture_output=True, text=True, timeout=60)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


def test_the_dockerfile_is_clean():
    assert lint("dockerfile-utils", "lint", DEPLOY / "Dockerfile") == ""


@pytest.mark.parametrize(
    ("profile", "services"),
    [
        *((name, {name}) for name in ("bot", "dashboard", "nats", "postgres", "neo4j")),
        ("cluster", {"gateway", "worker", "nats", "postgres"}),
    ],
)
def test_each_compose_profile_resolves(profile, services):
    resolved = lint("docker-compose", "-f", DEPLOY / "compose.yaml", "--profile", profile, "config", "--format", "json")
    assert json.loads(resolved)["services"].keys() == services


def test_the_unit_is_clean(tmp_path):
    unit = (DEPLOY / "hubbub@.service").read_text().replace("/opt/hubbub/bin/hubbub", str(HUBBUB))
    (tmp_path / "hubbub@all.service").write_text(unit)
    assert lint("systemd-analyze", "verify", tmp_path / "hubbub@all.service") == ""


@pytest.mark.skipif(not shutil.which("nats-server"), reason="needs nats-server")
def test_the_nats_config_is_valid():
    done = subprocess.run(["nats-server", "-t", "-c", DEPLOY / "nats.conf"], capture_output=True, text=True)
    assert "is valid" in done.stderr + done.stdout


@pytest.mark.parametrize(("name", "role"), [("plugins", "all"), ("cluster", "gateway"), ("cluster", "worker")])
def test_the_configs_load(name, role):
    env = dict.fromkeys(["ONEBOT_TOKEN", "NATS_TOKEN", "POSTGRES_PASSWORD", "OPENAI_API_KEY"], "hush-0123456789")
    assert [*App(DEPLOY / "config" / f"{name}.toml", role=role, env=env).agents] == ["helper"]
