"""Run as a script in the jail: set resource limits, and become the command. `limit.py NAME=N… -- PROGRAM ARG…`"""

import os
import resource
import signal
import sys


def main(arguments: list[str]) -> None:
    end = arguments.index("--")
    for name, _, value in (argument.partition("=") for argument in arguments[:end]):
        kind = getattr(resource, f"RLIMIT_{name}")
        ceiling = resource.getrlimit(kind)[1]
        limit = int(value) if ceiling == resource.RLIM_INFINITY else min(int(value), ceiling)
        if sys.platform == "linux" or name != "DATA":  # macOS refuses a limit on data
            resource.setrlimit(kind, (limit, limit))
    os.nice(19)  # the bot, and its watch over this command, come first
    for ignored in (signal.SIGPIPE, signal.SIGXFSZ):  # by Python, and a program would inherit that
        signal.signal(ignored, signal.SIG_DFL)
    try:
        os.execvp(arguments[end + 1], arguments[end + 1 :])
    except OSError as error:
        print(f"{arguments[end + 1]}: {error.strerror}", file=sys.stderr)
        sys.exit(127)


if __name__ == "__main__":
    main(sys.argv[1:])
