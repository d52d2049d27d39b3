"""The telegram adapter under the conformance suite, in both of its ways to receive."""

import pytest
from ports import free_port

from hubbub.contrib.testing.adapters import AdapterSuite


class TestPolling(AdapterSuite):
    pass


class TestWebhook(AdapterSuite):
    @pytest.fixture
    async def platform(self, platform):
        platform.settings = f'listen = {(port := free_port())}\nwebhook_url = "http://127.0.0.1:{port}/telegram"'
        return platform
