"""The discord adapter under the conformance suite."""

import pytest

from hubbub.contrib.testing.adapters import AdapterSuite


class TestDiscord(AdapterSuite):
    @pytest.fixture
    async def platform(self, discord):
        return discord
