import pytest

from hubbub.kernel import App
from hubbub.schemas import InputError


@pytest.fixture
def load(tmp_path):
    """An app from inline TOML. With none, one agent `a` has all the given plugins."""

    def load(toml=None, env=None, options=None, **plugins):
        toml = f"[agents.a]\nplugins = {list(plugins)}" if toml is None else toml
        (tmp_path / "plugins.toml").write_bytes(toml if isinstance(toml, bytes) else toml.encode())
        return App(tmp_path / "plugins.toml", plugins=plugins, env=env or {}, **options or {})

    return load


@pytest.fixture
def faults(load, tmp_path):
    """The lines of the error that loading gives, less the file's name."""

    def faults(*args, **kwargs):
        with pytest.raises(InputError) as caught:
            load(*args, **kwargs)
        lines = str(caught.value).splitlines()
        assert all(line.startswith(str(tmp_path)) for line in lines)
        return [line.partition(": ")[2] for line in lines]

    return faults
