"""How a file tool tells the sandbox both names of a path."""


class Located(str):
    """A path from its workspace. `absolute` is the same place as a command sees it."""

    absolute = ""
