"""A command on a pseudo-terminal, with a person at the keyboard."""

import fcntl
import os
import re
import select
import termios

from running import DEADLINE, until

ENTER, UP, LEFT, BACKSPACE, CTRL_C, CTRL_D = "\r", "\x1b[A", "\x1b[D", "\x7f", "\x03", "\x04"

_ESCAPES = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]|\r")
_PROMPT = "\x1b[?2004h"  # a line editor turns bracketed paste on when it begins to read


class Terminal:
    def __init__(self, home, *arguments, **how):
        self._master, self._slave = os.openpty()
        termios.tcsetwinsize(self._slave, (24, 100))
        self._modes = termios.tcgetattr(self._slave)
        self._written, self._seen, self._prompts = b"", 0, 0
        env = {name: value for name, value in home.env.items() if name != "NO_COLOR"}
        self.process = home.start(
            *arguments,
            **dict.fromkeys(("stdin", "stdout", "stderr"), self._slave) | how,
            env=env | {"TERM": "xterm-256color", "PROMPT_TOOLKIT_NO_CPR": "1", "PYTHONUTF8": "1"},
            preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
        )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        os.close(self._master)
        os.close(self._slave)

    @property
    def raw(self):
        while select.select([self._master], [], [], 0)[0]:
            self._written += os.read(self._master, 2**16)
        return self._written.decode(errors="ignore")

    @property
    def text(self):
        """All that was ever drawn, in order, without escape sequences."""
        return _ESCAPES.sub("", self.raw)

    def press(self, *keys):
        os.write(self._master, "".join(keys).encode())

    def wait_for_prompt(self):
        self._prompts += 1
        until(lambda: self.raw.count(_PROMPT) >= self._prompts, lambda: self.text)

    def enter(self, *keys):
        """Type a line at the next prompt."""
        self.wait_for_prompt()
        self.press(*keys, ENTER)

    def expect(self, pattern):
        """Wait for a match after the last one."""
        found = until(lambda: re.compile(pattern).search(self.text, self._seen), lambda: self.text)
        self._seen = found.end()
        return found

    def wait_for_exit(self):
        """The exit code. The terminal must be as it was found."""
        until(lambda: self.raw and self.process.poll() is not None, lambda: self.text, DEADLINE)
        assert "Traceback" not in self.text, self.text
        assert termios.tcgetattr(self._slave) == self._modes
        assert self.raw.rfind("\x1b[?25h") >= self.raw.rfind("\x1b[?25l"), "the cursor is hidden"
        return self.process.returncode
