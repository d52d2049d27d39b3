"""Skipping a test for want of something that `make test-tools` installs.

The reason of such a skip is "needs" and the thing's name, which the last line of a run repeats.
"""

import shutil
import subprocess

import pytest


def program(name):
    """Its path. Skips the test if it is not on PATH."""
    return shutil.which(name) or pytest.skip(f"needs {name}")


def needs(name):
    """The mark of a test that runs this program."""
    return pytest.mark.skipif(not shutil.which(name), reason=f"needs {name}")


def succeeds(name, *arguments):
    return bool(shutil.which(name)) and subprocess.run([name, *arguments], capture_output=True).returncode == 0


# Desktops come with bubblewrap, but it may be older than 0.8, or be denied its namespaces.
_JAIL = "--unshare-all --unshare-user --disable-userns --ro-bind / / --proc /proc --dev /dev true"
needs_jail = pytest.mark.skipif(not succeeds("bwrap", *_JAIL.split()), reason="needs a working bubblewrap")
