from contextlib import chdir

import pytest

from hubbub.kernel import App
from hubbub.plugins.reasoning.brain.environment import model_table
from hubbub.schemas import InputError

URL = {"BASE_URL": "http://127.0.0.1:9/v1"}


@pytest.mark.parametrize(
    ("key", "names"),
    [
        ("api_key", ["OPENAI_API_KEY", "API_KEY"]),
        ("base_url", ["OPENAI_BASE_URL", "BASE_URL"]),
        ("model", ["HUBBUB_MODEL", "CORE_AGENT_MODEL", "MODEL_NAME", "OPENAI_MODEL", "MODEL"]),
        ("timeout_seconds", ["HUBBUB_TIMEOUT", "CORE_AGENT_TIMEOUT"]),
    ],
)
def test_each_name_wins_over_the_later_ones_unless_blank(key, names):
    env = URL | {name: str(rank) for rank, name in enumerate(names, 1)}
    for rank, name in enumerate(names, 1):
        assert model_table(env)[key] == str(rank)
        env[name] = " "


def test_bare_names_count_only_beside_a_base_url():
    assert model_table({"API_KEY": "k", "MODEL": "m"}) == model_table({}) == {"use": "local"}
    assert model_table({"OPENAI_API_KEY": "k", "MODEL": "m"}) == {"use": "openai", "api_key": "k"}


def test_the_time_limit_holds_for_the_local_model_too():
    assert model_table({"HUBBUB_TIMEOUT": "2.5"}) == {"use": "local", "timeout_seconds": "2.5"}


@pytest.mark.parametrize(
    ("env", "cause"),
    [
        ({"HUBBUB_MODEL": "m"}, "nothing names its server"),
        (URL | {"CORE_AGENT_TIMEOUT": "soon"}, "CORE_AGENT_TIMEOUT should be a number"),
        ({"BASE_URL": "ftp://x"}, "environment.base_url: should be a URL"),
    ],
)
def test_a_bad_environment_is_one_fault_even_with_no_config(tmp_path, env, cause):
    with chdir(tmp_path), pytest.raises(InputError, match=cause) as caught:
        App(env=env)
    assert "\n" not in str(caught.value)


def test_dotenv_counts_with_no_config(tmp_path):
    (tmp_path / ".env").write_text("HUBBUB_MODEL=m")
    with chdir(tmp_path):
        assert "model" in App(env=URL).agents["assistant"].plugins
        with pytest.raises(InputError, match="HUBBUB_MODEL"):
            App(env={})


@pytest.mark.parametrize(
    ("toml", "name"),
    [
        ('plugins.model.use = "scripted"', "model"),
        ('agents.assistant = { extends = "standard", plugins = ["scripted"] }', "scripted"),
    ],
)
def test_a_configured_model_leaves_the_environment_unread(tmp_path, toml, name):
    (tmp_path / "plugins.toml").write_text(toml)
    assert name in App(tmp_path / "plugins.toml", env={"HUBBUB_MODEL": "m"}).agents["assistant"].plugins
