"""The matrix adapter under the conformance suite, on Synapse."""

from hubbub.contrib.testing.adapters import AdapterSuite


class TestMatrix(AdapterSuite):
    pass
