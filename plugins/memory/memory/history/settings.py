"""The table `[plugins.memory.history]`."""

from hubbub.kernel import Settings


class HistorySettings(Settings):
    pass
