import pytest
from fake_slack import FakeSlack

from hubbub.contrib.testing.adapters import Rig


@pytest.fixture
async def slack():
    async with FakeSlack().serving() as fake:
        yield fake


@pytest.fixture
async def rig(slack, tmp_path):
    return Rig(slack, tmp_path)
