"""The fixtures that test files share. `support/deployment.py` has the classes behind them.

`./test` hands whole files to several processes, and each process has session fixtures of its own.
"""

import os
import signal

import pytest

from equipoint.energy.backends.devices import has_cuda
from tests.support.deployment import Launcher, Service

SLOW_FOLDERS = {"app", "compatibility", "packaging", "worker"}  # their tests start services, and wait for them


def pytest_configure():
    """Triton reads this setting when it is imported, and any test that trains a network imports it."""
    if not has_cuda():
        os.environ["TRITON_INTERPRET"] = "1"
    # A shell's background job ignores Ctrl-C, and the commands under test would inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_collection_modifyitems(items):
    """Slow files go first, so that no process is left alone with one at the end."""
    items.sort(key=lambda item: SLOW_FOLDERS.isdisjoint(item.nodeid.split("/")))


@pytest.fixture(scope="session")
def service(tmp_path_factory):
    """One `equipoint serve` with default settings, shared by all tests: expect other tests' samples in it."""
    with Service(tmp_path_factory.mktemp("service")) as running:
        yield running.wait_until_warm(workers=2)


@pytest.fixture(scope="session")
def http(service):
    """An `httpx.Client` on the shared service."""
    return service.http


@pytest.fixture(scope="session")
def guarded(tmp_path_factory):
    """A service with the keys `writer` and `reader`, and no worker."""
    folder = tmp_path_factory.mktemp("guarded")
    with Service(folder, "--workers", "0", api_keys="writer", read_keys="reader") as running:
        yield running


@pytest.fixture
def launch(tmp_path):
    with Launcher(tmp_path) as launcher:
        yield launcher


@pytest.fixture(scope="module")
def launch_for_module(tmp_path_factory):
    with Launcher(tmp_path_factory.mktemp("deployment")) as launcher:
        yield launcher
