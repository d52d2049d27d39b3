"""The slack adapter under the conformance suite."""

import pytest

from hubbub.contrib.testing.adapters import AdapterSuite


class TestSlack(AdapterSuite):
    @pytest.fixture
    async def platform(self, slack):
        return slack
