"""The errors that cross plugin boundaries."""


class HubbubError(Exception):
    """A fault whose text names the cause and the remedy. Operators see it without a traceback."""


class InputError(HubbubError):
    """Bad input or config. A command exits with status 2."""


class Denied(HubbubError):
    """A guard's veto. The text says why."""
