"""The irc adapter under the conformance suite: on ngircd, and logged in to a server with accounts."""

import pytest

from hubbub.contrib.testing.adapters import AdapterSuite


class TestNgircd(AdapterSuite):
    @pytest.fixture
    async def platform(self, real):
        return real


class TestIrcV3(AdapterSuite):
    @pytest.fixture
    async def platform(self, ircv3):
        return ircv3
