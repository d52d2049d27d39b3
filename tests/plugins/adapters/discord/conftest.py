import pytest
from fake_discord import FakeDiscord

from hubbub.contrib.testing.adapters import Rig


@pytest.fixture
async def discord():
    async with FakeDiscord().serving() as fake:
        yield fake


@pytest.fixture
async def rig(discord, tmp_path):
    return Rig(discord, tmp_path)
