"""`--slow`; `--no-skips`, for a machine that should have all that the tests need; and clean logging for each test."""

import logging

import pytest

from hubbub.kernel import logs

pytest.register_assert_rewrite("qq_bot", "running", "terminal")


@pytest.fixture(autouse=True)
def _logging():
    """A command that runs inside a test sets it up for the whole process."""
    yield
    logging.root.handlers[:] = [each for each in logging.root.handlers if not isinstance(each, logs._Stderr)]
    logging.getLogger("hubbub").setLevel(logging.NOTSET)


def pytest_addoption(parser):
    parser.addoption("--no-skips", action="store_true", help="Fail each test or module that would be skipped.")
    parser.addoption("--slow", action="store_true", help="Also run the tests that are marked slow.")


def pytest_collection_modifyitems(config, items):
    if not config.getoption("--slow"):
        config.hook.pytest_deselected(items=[item for item in items if item.get_closest_marker("slow")])
        items[:] = [item for item in items if not item.get_closest_marker("slow")]


def _unskipped(report, config):
    if report.skipped and not hasattr(report, "wasxfail") and config.getoption("--no-skips"):
        report.outcome, report.longrepr = "failed", f"{report.longrepr[2]} (and --no-skips is set)"
    return report


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport(item):
    return _unskipped((yield), item.config)


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_make_collect_report(collector):
    return _unskipped((yield), collector.config)
