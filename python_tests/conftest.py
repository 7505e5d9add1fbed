"""Fixtures. This file needs only torch, NumPy and pytest, and so do the kernels' tests."""

import logging
import os
import signal
import sys
from contextlib import ExitStack

import backends
import pytest
import torch

from usvs_ext.devices import why_no_cuda

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # for tests that import it themselves


def pytest_configure(config):
    if config.pluginmanager.has_plugin("hypothesispytest"):
        from hypothesis import HealthCheck, settings

        settings.register_profile(
            "seeded",
            derandomize=True,
            database=None,
            deadline=None,
            max_examples=25,
            suppress_health_check=list(HealthCheck),
        )
        settings.load_profile("seeded")


def pytest_runtest_setup(item):
    torch.manual_seed(0)
    if item.get_closest_marker("gpu") and why_no_cuda():
        pytest.skip(why_no_cuda())


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.skipped and os.environ.get("CI") and not item.get_closest_marker("gpu"):
        report.outcome, report.longrepr = (
            "failed",
            f"only GPU tests may skip in CI: {report.longrepr}",
        )
    return report


def _backend(request, threads):
    threads(max(2, torch.get_num_threads()))  # so that the sharing of work is always tested
    with ExitStack() as stack:
        yield backends.enter(request.param, stack)


device = pytest.fixture(_backend, name="device", params=backends.CPU + backends.GPU)
cpu_device = pytest.fixture(_backend, name="cpu_device", params=backends.CPU)
gpu_device = pytest.fixture(_backend, name="gpu_device", params=backends.GPU)


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def real_device(request):
    """The devices as users have them, for tests of what surrounds the kernels."""
    return torch.device(request.param)


@pytest.fixture
def threads():
    """Sets torch's thread count for one test."""
    before = torch.get_num_threads()
    yield torch.set_num_threads
    torch.set_num_threads(before)


@pytest.fixture
def usvs(monkeypatch, capsys):
    from usvs_ext.cli import main

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["usvs", *map(str, arguments)])
        handler = signal.getsignal(signal.SIGTERM)
        with pytest.raises(SystemExit) as ending:
            main()
        signal.signal(signal.SIGTERM, handler)
        return ending.value.code, *capsys.readouterr()

    return run


@pytest.fixture(scope="session")
def segment():
    from usvs_ext import Segmenter

    return Segmenter(device="cpu")


@pytest.fixture(scope="session")
def public_data():
    import drawn

    return drawn.public_data()


@pytest.fixture
def logged(monkeypatch):
    """What the package has logged, as lines."""
    lines, handler = [], logging.Handler()
    handler.emit = lambda record: lines.append(record.getMessage())
    monkeypatch.setattr(logging.getLogger("usvs_ext"), "handlers", [handler])
    return lines
