"""`--no-skips`, for a machine that should have all that the tests need."""

import pytest

pytest.register_assert_rewrite("qq_bot", "running", "terminal")


def pytest_addoption(parser):
    parser.addoption("--no-skips", action="store_true", help="Fail each test or module that would be skipped.")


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
