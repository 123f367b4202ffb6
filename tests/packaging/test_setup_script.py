"""`.ci/setup`, with the real uv, on a project that has one small dependency in its `gpu` extra."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from tests.support.manual import ROOT

PYPROJECT = """
[build-system]
requires = ["hatchling"]
build-backend = "hatchling.build"

[project]
name = "probe"
version = "1"
optional-dependencies.gpu = ["iniconfig"]
"""
VERSION = "{}.{}".format(*sys.version_info)


@pytest.fixture
def checkout(tmp_path):
    directory = tmp_path / "a checkout"
    shutil.copytree(ROOT / ".ci", directory / ".ci")
    shutil.copy(ROOT / "constraints.txt", directory)
    for name, text in {"pyproject.toml": PYPROJECT, ".python-version": f"{VERSION}\n", "probe.py": ""}.items():
        (directory / name).write_text(text)
    return directory


def run_setup(checkout, **variables):
    """Return the progress messages."""
    environment = os.environ | {"PATH": f"{os.environ['PATH']}:{Path(sys.executable).parent}"} | variables
    return subprocess.run([checkout / ".ci/setup"], env=environment, capture_output=True, text=True, check=True).stderr


def get_module_path(checkout, module):
    command = [checkout / ".venv/bin/python", "-Ic", f"import {module}; print({module}.__file__)"]
    return Path(subprocess.check_output(command, text=True).strip())


def test_a_stale_environment_is_replaced_and_a_current_one_is_kept(checkout):
    (python := checkout / ".venv/bin/python").parent.mkdir(parents=True)
    python.write_text("#!/bin/sh\necho 3.11\n")
    python.chmod(0o755)
    (checkout / ".venv/checkout").write_text(f"{checkout}\n")
    assert "Installing" in run_setup(checkout)
    assert get_module_path(checkout, "probe") == checkout / "probe.py"
    assert run_setup(checkout) == ""

    run_setup(moved := checkout.rename(checkout.with_name("moved")))
    assert get_module_path(moved, "probe") == moved / "probe.py"


def test_a_driver_adds_the_gpu_extra(checkout, tmp_path):
    any_library = next(mapping.path for mapping in psutil.Process().memory_maps() if "/libm.so" in mapping.path)
    (tmp_path / "libcuda.so.1").symlink_to(any_library)
    run_setup(checkout, LD_LIBRARY_PATH=str(tmp_path))
    assert get_module_path(checkout, "iniconfig").is_relative_to(checkout)
