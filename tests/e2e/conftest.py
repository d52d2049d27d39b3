import pytest
from fake_openai import FakeOpenAI
from running import Home, model_environment


@pytest.fixture
def model():
    with FakeOpenAI() as server:
        yield server


@pytest.fixture
def home(tmp_path, model):
    """An empty folder, and an environment that names the fake model."""
    with Home(tmp_path, model_environment(model)) as made:
        yield made
