"""Which tests run, the closing line on those that were skipped, and clean logging for each test."""

import logging
import os
from collections import Counter
from pathlib import Path

import pytest

from hubbub.kernel import logs

pytest.register_assert_rewrite("qq_bot", "running", "terminal")

# What `make test-tools` installed comes first: the system's PostgreSQL, for one, may lack pgvector.
os.environ["PATH"] = f"{Path(__file__).parents[1] / '.tools/bin'}{os.pathsep}{os.environ['PATH']}"


@pytest.fixture(autouse=True)
def _logging():
    """A command that runs inside a test sets it up for the whole process."""
    yield
    logging.root.handlers[:] = [each for each in logging.root.handlers if not isinstance(each, logs._Stderr)]
    logging.getLogger("hubbub").setLevel(logging.NOTSET)


def pytest_addoption(parser):
    parser.addoption("--no-skips", action="store_true", help="Fail each test or module that would be skipped.")
    parser.addoption("--slow", action="store_true", help="Also run the tests that are marked slow.")
    parser.addoption("--write-passed", type=Path, metavar="FILE", help="List the tests that passed in this file.")
    parser.addoption("--except-passed", type=Path, metavar="FILE", help="Leave out the tests that such a file lists.")


def pytest_collection_modifyitems(config, items):
    listed = config.getoption("--except-passed")
    passed = set(listed.read_text("utf-8").splitlines()) if listed else set()

    def is_wanted(item):
        return item.nodeid not in passed and (config.getoption("--slow") or not item.get_closest_marker("slow"))

    config.hook.pytest_deselected(items=[item for item in items if not is_wanted(item)])
    items[:] = filter(is_wanted, items)


def _unskipped(report, config):
    if report.skipped and not hasattr(report, "wasxfail") and config.getoption("--no-skips"):
        report.outcome, report.longrepr = "failed", f"{report.longrepr[2]} (and --no-skips is set)"
    return report


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport(item, call):
    report = yield
    # pytest-trio skips anew, with no reason, when an async test has skipped itself.
    if report.skipped and isinstance(cause := call.excinfo.value.__context__, BaseExceptionGroup):
        while isinstance(cause, BaseExceptionGroup):
            cause = cause.exceptions[0]
        if isinstance(cause, pytest.skip.Exception):
            report.longrepr = (*report.longrepr[:2], f"Skipped: {cause}")
    return _unskipped(report, item.config)


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_make_collect_report(collector):
    return _unskipped((yield), collector.config)


def _closing_line(skipped):
    """A reason that starts with "needs" names what is missing. Any other is a limit of the system."""
    reasons = Counter(report.longrepr[2].removeprefix("Skipped: ") for report in skipped)
    wants = [f"{why.removeprefix('needs ')} ({n})" for why, n in reasons.most_common() if why.startswith("needs ")]
    unfit = sum(n for why, n in reasons.items() if not why.startswith("needs "))
    parts = [f"for want of {', '.join(wants)}"] if wants else []
    if unfit:
        parts.append(f"{unfit} that this system cannot run")
    remedy = " To install the rest: make test-tools" if wants else ""
    return f"Skipped {len(skipped)}: {'; '.join(parts)}.{remedy}"


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_sessionfinish(session):
    """The outermost wrapper, so that it prints after pytest's own totals. Only xdist's controller knows all results."""
    result = yield
    config = session.config
    if not hasattr(config, "workerinput"):
        terminal = config.pluginmanager.get_plugin("terminalreporter")
        if file := config.getoption("--write-passed"):
            file.write_text("".join(f"{report.nodeid}\n" for report in terminal.stats.get("passed", ())), "utf-8")
        if skipped := terminal.stats.get("skipped"):
            terminal.write_line(_closing_line(skipped))
    return result
