"""Real Equipoint and Redis processes on loopback, for the tests and the benchmarks."""

import fcntl
import os
import re
import signal
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, suppress
from functools import cache
from pathlib import Path

import httpx
import psutil
import redis

from equipoint_app.launcher.redis_servers import find_server
from equipoint_worker.store.connection import connect

EQUIPOINT = str(Path(sys.executable).with_name("equipoint"))


def until(condition, seconds=120, pause=0.05):
    """Return the first true value of `condition`. The long default is for busy machines."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still false after {seconds} s: {condition}"
        time.sleep(pause)
    return value


@cache
def other_server(package):
    """A given build from conda-forge, such as `redis-server 6.2.*`, downloaded once and kept off the PATH."""
    home = Path(sys.prefix) / "other-servers"
    home.mkdir(exist_ok=True)
    prefix = home / re.sub(r"[^\w.]+", "-", package).strip("-.")
    with (home / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (prefix / "installed").exists():
            subprocess.run(
                [sys.executable, "-m", "equipoint_app.launcher.redis_servers", package, prefix, home / "cache"],
                check=True,
            )
            (prefix / "installed").touch()
    return str(prefix / "bin" / "redis-server")


@cache
def redis_server():
    """Redis as the product finds it, downloaded once for the whole environment."""
    with (Path(sys.prefix) / "redis-server.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        return find_server(Path(sys.prefix) / "redis-server")


def environment(**settings):
    """This process's environment with Redis on the PATH, less its own Equipoint settings, plus the given ones."""
    inherited = {name: value for name, value in os.environ.items() if not name.startswith(("EQUIPOINT_", "REDIS_URL"))}
    ours = {
        "REDIS_URL" if name == "redis_url" else f"EQUIPOINT_{name.upper()}": str(value)
        for name, value in settings.items()
    }
    return inherited | {"PATH": f"{os.environ['PATH']}{os.pathsep}{Path(redis_server()).parent}"} | ours


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def is_gone(process):
    with suppress(psutil.NoSuchProcess):
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    return True


class Command:
    """A process with a group of its own, whose output goes to a file."""

    def __init__(self, command, folder, env=None):
        folder.mkdir(parents=True, exist_ok=True)
        self.log_path = folder / f"output-{time.monotonic_ns()}.log"
        with self.log_path.open("wb") as log:
            self.process = subprocess.Popen(
                command,
                env=env,
                cwd=folder,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
                restore_signals=False,  # so that a write past RLIMIT_FSIZE fails as on a full disk
            )

    @property
    def log(self):
        return self.log_path.read_text()

    def family(self):
        me = psutil.Process(self.process.pid)
        return [me, *me.children(recursive=True)]

    def kill(self):
        """SIGKILL to all its processes at once."""
        if self.process.returncode is None:
            os.killpg(self.process.pid, signal.SIGKILL)
            self.process.wait()

    def stop(self):
        self.process.terminate()
        try:
            return self.process.wait(60)
        finally:
            self.kill()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()


class Redis(Command):
    """A user's own Redis, with a password, that can be killed and started again on the same data."""

    PASSWORD = "redis-password-3f9a"

    def __init__(self, folder, *options, program=None):
        self.port = port = free_port()
        self.url = f"redis://:{self.PASSWORD}@127.0.0.1:{port}/0"
        self.client = connect(self.url)
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "redis.conf").write_text(f"bind 127.0.0.1\nport {port}\nrequirepass {self.PASSWORD}\n")
        self._folder = folder
        self._command = [
            program or redis_server(),
            "redis.conf",
            "--save",
            "",
            "--appendonly",
            "yes",
            "--appendfsync",
            "no",
            *options,
        ]
        self.start()

    def start(self):
        super().__init__(self._command, self._folder)
        until(self._answers, pause=0.01)

    def _answers(self):
        assert self.process.poll() is None, self.log
        with suppress(redis.ConnectionError):
            return self.client.ping()
        return False

    def stop(self):
        self.client.close()
        self.kill()


class Worker(Command):
    """`equipoint worker`. Keywords are settings: `lease_seconds=2` sets EQUIPOINT_LEASE_SECONDS."""

    def __init__(self, folder, *arguments, **settings):
        super().__init__([EQUIPOINT, "worker", *arguments], folder, environment(**settings))


class Service(Command):
    """`equipoint serve` on a free port, with its `url` and an `http` client. Keywords are settings."""

    def __init__(self, folder, *arguments, program=(EQUIPOINT, "serve"), **settings):
        settings.setdefault("data", folder / "data")
        self.data = settings["data"]
        super().__init__([*program, "--port", "0", *arguments], folder, environment(**settings))
        try:
            self.url = f"http://127.0.0.1:{until(self._port)}"
        except BaseException:
            self.kill()
            raise
        key = settings.get("api_keys", "").partition(",")[0]
        headers = {"Authorization": f"Bearer {key}"} if key else {}
        self.http = httpx.Client(base_url=self.url, headers=headers, timeout=320, trust_env=False)

    def _port(self):
        assert self.process.poll() is None, self.log
        found = re.search(r"serving on http://\S+:(\d+)", self.log)
        return found and found[1]

    def workers(self):
        return self.http.get("/ready").json().get("workers", [])

    def wait_until_warm(self, workers=0):
        until(
            lambda: (
                (ready := self.http.get("/ready").json())["status"] != "starting" and len(ready["workers"]) >= workers
            )
        )
        return self

    def submit(self, **recipe):
        response = self.http.post("/samples", json=recipe)
        assert response.is_success, response.text
        return response.json()

    def view(self, sample_id, wait=0):
        return self.http.get(f"/samples/{sample_id}", params={"wait": wait}).json()

    def sample(self, **recipe):
        """Return the finished sample's JSON."""
        sample = self.http.post("/samples?wait=300", json=recipe).json()
        assert sample["status"] == "finished", sample
        return sample

    def stop(self):
        self.http.close()
        return super().stop()


class Launcher(ExitStack):
    """Starts processes of a test's own, and stops them after it. Keywords are settings, such as `api_keys="a"`."""

    def __init__(self, folder):
        super().__init__()
        self.folder = folder

    def service(self, *arguments, **settings):
        return self.enter_context(Service(self.folder, *arguments, **settings))

    def worker(self, *arguments, **settings):
        return self.enter_context(Worker(self.folder, *arguments, **settings))

    def redis(self, *options):
        return self.enter_context(Redis(self.folder / "redis", *options))
