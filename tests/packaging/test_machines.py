"""The library on other machines, as far as this one can pose as them."""

import ctypes
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import equipoint
from equipoint.energy.backends import devices
from equipoint.recipes.request import Recipe
from equipoint.training import device_selection
from equipoint.training.job import prepare

PACKAGE = Path(equipoint.__file__).parent

WITHOUT_POSIX = """
import os, signal, socket, sys, time

for name in "fcntl grp pty pwd resource syslog termios tty triton uvloop".split():
    sys.modules[name] = None
for module, names in {
    os: "fork forkpty register_at_fork getuid geteuid getgid getegid killpg setsid getpgid nice chown mkfifo wait3 "
    "wait4 getloadavg sched_getaffinity sched_setaffinity sysconf pread pwrite fdatasync statvfs",
    signal: "SIGALRM SIGCHLD SIGHUP SIGKILL SIGPIPE SIGQUIT SIGUSR1 SIGUSR2 alarm pause pthread_sigmask setitimer",
    socket: "AF_UNIX",
    time: "clock_gettime tzset",
}.items():
    for name in names.split():
        vars(module).pop(name, None)

import equipoint
from equipoint_app.cli import main

for name in equipoint.__all__:
    getattr(equipoint, name)
sample = equipoint.sample(d=2, n=16, effort="quick")
equipoint.save(sample, "sample.npz")
assert equipoint.sample(extend=equipoint.load("sample.npz"), n=20, effort="quick").points.shape == (20, 2)
sample.estimate(sample.points.sum(axis=1))
equipoint.import_sample(b"a,b\\n0.1,0.2\\n0.7,0.9")
assert abs(equipoint.integrate("x1 * x2").estimate - 0.25) < 1e-9
assert equipoint.Client(sys.argv[1]).sample(d=2, n=16, effort="quick").points.shape == (16, 2)
sys.argv[1:] = ["serve"]
main()
"""


def test_the_library_and_the_client_need_nothing_of_posix(service, tmp_path):
    command = [sys.executable, "-c", WITHOUT_POSIX, service.url]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=200)
    assert result.stderr.startswith("equipoint: the service does not run on Windows"), result.stderr


@pytest.fixture
def unusable_gpu(monkeypatch):
    """A visible GPU, on which the first loop fails as it does with no C compiler."""

    def loop(*_):
        raise RuntimeError("Failed to find C compiler")

    monkeypatch.setattr(devices, "has_cuda", lambda: True)
    monkeypatch.setattr(devices, "triton_device", lambda name: devices.Device(name, loop, loop, uses_torch=False))
    devices.device_named.cache_clear()
    yield
    devices.device_named.cache_clear()


def test_an_unusable_gpu_is_passed_over_by_auto_and_refused_for_cuda(unusable_gpu, monkeypatch):
    monkeypatch.setattr(device_selection, "MIN_SAVED_SECONDS", -1.0)
    with pytest.warns(RuntimeWarning, match="C compiler"):
        assert equipoint.sample(d=2, n=8, steps=1).device == "cpu"
    with pytest.raises(equipoint.InvalidInput, match="C compiler"):
        equipoint.sample(d=2, n=8, device="cuda")


def test_a_driver_without_torch_names_the_install_command(monkeypatch, request):
    devices.device_named("cpu")  # Numba loads its own libraries before `CDLL` is replaced
    monkeypatch.setattr(ctypes, "CDLL", lambda name: None)
    monkeypatch.setitem(sys.modules, "torch", None)
    devices.device_named.cache_clear()
    request.addfinalizer(devices.device_named.cache_clear)
    command = re.escape("uv pip install '.[gpu]'")
    with pytest.warns(RuntimeWarning, match=command):
        assert devices.device_named("auto").name == "cpu"
    with pytest.raises(equipoint.InvalidInput, match=command):
        devices.device_named("cuda")


@pytest.mark.parametrize(
    ("name", "fields", "expected"),
    [
        ("auto", {"d": 5, "n": 256}, "cpu"),
        ("cuda", {"d": 5, "n": 256}, "cuda"),
        ("auto", {"d": 10, "n": 2_000}, "cuda"),
        ("auto", {"d": 10, "n": 2_000, "effort": "none"}, "cpu"),
        ("auto", {"d": 10, "n": 2_000, "adaptive": {"first": 4, "step": 4}}, "cpu"),  # many small steps
        ("auto", {"d": 10, "n": 2_000, "potential": "l2-star"}, "cpu"),  # swaps
        ("auto", {"d": 10, "n": 65_536}, "cpu"),  # a net
    ],
)
def test_auto_selects_the_gpu_only_where_it_saves_time(monkeypatch, name, fields, expected):
    gpu = devices.reference_device("cuda")
    available = {"auto": gpu, "cuda": gpu, "cpu": devices.device_named("cpu")}
    monkeypatch.setattr(device_selection, "device_named", available.get)
    assert device_selection.select_device(name, prepare(Recipe.parse(fields)).resolved, 0).name == expected


def test_loops_compile_with_no_writable_folder_and_anew_after_an_inlined_file_changes(tmp_path):
    energy = shutil.copytree(PACKAGE, tmp_path / "equipoint", ignore=shutil.ignore_patterns("__pycache__")) / "energy"
    loops = energy / "backends" / "numba"
    (loops / "probe.py").write_text(
        "from equipoint.energy.moment_trees import CHANNELS\ndef loop():\n    return CHANNELS\n"
    )

    def channels():
        code = "from equipoint.energy.backends.numba import compiling, probe; print(compiling.compiled(probe.loop)())"
        return int(subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, env={"HOME": "/dev/null"}))

    before = channels()
    assert list(energy.rglob("probe*.nbi"))
    with (energy / "moment_trees.py").open("a") as file:
        file.write("CHANNELS += 1\n")
    assert channels() == before + 1

    shutil.rmtree(loops / "__pycache__")
    (loops / "__pycache__").touch()  # unlike a mode, a file in the way stops root too
    assert channels() == before + 1
