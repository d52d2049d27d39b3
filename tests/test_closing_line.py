"""How a run of this suite ends, and how a second run takes up what the first left."""

import shutil
import subprocess
import sys

import pytest
from surface import ROOT

SAMPLE = """
import os, pytest

def test_plain(): ...

@pytest.mark.slow
def test_long(): ...

@pytest.mark.parametrize("word", ["a b", "茶"])
@pytest.mark.skipif("EQUIPPED" not in os.environ, reason="needs a kettle")
def test_boiling(word): ...
"""
WHOLE_MODULE = """
import os, pytest

if "EQUIPPED" not in os.environ:
    pytest.skip("needs a pot", allow_module_level=True)

def test_brewing(): ...
"""


@pytest.fixture
def run(tmp_path):
    (tests := tmp_path / "tests").mkdir()
    shutil.copy(ROOT / "tests/conftest.py", tests)
    (tmp_path / "pytest.ini").write_text("[pytest]\nmarkers = slow")
    (tests / "test_sample.py").write_text(SAMPLE, "utf-8")
    (tests / "test_whole_module.py").write_text(WHOLE_MODULE)

    def run(*options):
        command = [sys.executable, "-m", "pytest", "--disable-plugin-autoload", "-p", "xdist", "tests", *options]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stdout.splitlines()

    return run


def test_the_last_line_names_what_is_missing_and_a_second_run_does_the_rest(run, monkeypatch):
    *_, totals, last = run("--numprocesses=2", "--write-passed=passed")
    assert "1 passed, 3 skipped" in totals
    assert last == "Skipped 3: for want of a kettle (2), a pot (1). To install the rest: make test-tools"
    monkeypatch.setenv("EQUIPPED", "1")
    assert "4 passed, 1 deselected" in run("--slow", "--no-skips", "--except-passed=passed")[-1]


def test_failures_are_listed_and_what_cannot_be_installed_is_counted_apart(run, tmp_path):
    (tmp_path / "tests/test_more.py").write_text(
        "import pytest\ndef test_wrong(): assert 0\ndef test_unfit(): pytest.skip('this system has no tap')"
    )
    *_, failure, _, last = run()
    assert failure.startswith("FAILED tests/test_more.py::test_wrong")
    assert last.startswith("Skipped 4: for want of a kettle (2), a pot (1); 1 that this system cannot run. To")


def test_an_async_test_that_skips_itself_keeps_its_reason(run, tmp_path):
    (tmp_path / "tests/test_more.py").write_text("import pytest\nasync def test_pouring(): pytest.skip('needs a cup')")
    assert "a cup (1)" in run("-p", "trio", "-otrio_mode=true")[-1]


def test_with_no_skips_a_skipped_test_or_module_fails(run):
    assert "1 passed, 1 deselected, 3 errors" in run("--no-skips", "--continue-on-collection-errors")[-1]
