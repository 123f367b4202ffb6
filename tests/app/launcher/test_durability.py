"""Acknowledged results after damage to the private Redis's files, and after a failed fsync."""

import random
import re
import shutil
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

import equipoint
from equipoint.errors import Unavailable
from equipoint_app.launcher.append_only import CHECKSUMS_FILE
from equipoint_app.launcher.private_redis import private_redis, url_of
from equipoint_worker.store.connection import connect
from equipoint_worker.store.samples import Store
from equipoint_worker.store.studies import Studies
from tests.support.deployment import EQUIPOINT, Service, environment, other_server, until
from tests.support.service import refusal

RESULT_COUNT = 40
# `equipoint serve`, with an fsync that fails once after the file `fail-fsync` appears, as Linux's does.
SERVE_WITH_FAILING_FSYNC = """
import errno, os, sys
from equipoint_app.cli import main

def fsync(file, real_fsync=os.fsync):
    if os.path.exists("fail-fsync"):
        os.remove("fail-fsync")
        raise OSError(errno.EIO, os.strerror(errno.EIO))
    real_fsync(file)

os.fsync = fsync
main()
"""


def create_study(service):
    archive = equipoint.Study(None, d=2, n=RESULT_COUNT, effort="none").archive()
    response = service.http.post("/studies/import", content=archive)
    return response.headers["location"]


def count_results(data):
    with private_redis(data) as (url, _), connect(url) as connection:
        return sum(record.runs.done for _, record in Studies(Store(connection)).newest())


@pytest.fixture(scope="module")
def killed_data(tmp_path_factory):
    """The data directory of a service that was killed right after it acknowledged its last result."""
    with Service(tmp_path_factory.mktemp("killed"), "--workers", "0") as service:
        path = create_study(service)
        for run in range(1, RESULT_COUNT + 1):
            assert service.http.post(f"{path}/results", json=[{"run": run, "y": 1_000 + run}]).is_success
        service.kill()
    return service.data


@pytest.fixture
def data(killed_data, tmp_path):
    return Path(shutil.copytree(killed_data, tmp_path / "data", ignore=shutil.ignore_patterns("*.sock")))


@pytest.fixture
def aof(data):
    (path,) = data.rglob("*.aof")
    return path


def assert_refused(data, aof, content, message):
    aof.write_bytes(content)
    with pytest.raises(Unavailable, match=message):
        count_results(data)
    assert aof.read_bytes() == content


def replace_byte(content, index, byte=b"\0"):
    return content[:index] + byte + content[index + 1 :]


def test_serve_refuses_to_start_with_a_zeroed_byte_in_the_middle(data, aof):
    content = aof.read_bytes()
    aof.write_bytes(replace_byte(content, content.index(b"HSET", len(content) // 2) - 1))
    command = [EQUIPOINT, "serve", "--port", "0", "--workers", "0"]
    process = subprocess.run(command, env=environment(data=data), capture_output=True, text=True, timeout=120)
    assert process.returncode
    assert f"{aof} is damaged" in process.stderr


def test_any_changed_byte_up_to_the_last_result_is_refused(data, aof):
    content, rng = aof.read_bytes(), random.Random(0)
    last_result = content.rindex(b"1040")
    in_key, in_commit = content.rindex(b"equipoint:runs:"), content.index(b"EXEC", last_result)
    for index in [0, in_key, last_result, in_commit, *rng.sample(range(last_result), 20)]:
        assert_refused(data, aof, replace_byte(content, index, bytes([content[index] ^ 2])), "fail their checksum")
    aof.write_bytes(content)
    assert count_results(data) == RESULT_COUNT


def test_a_truncated_file_is_refused(data, aof):
    content = aof.read_bytes()
    for length in (0, len(content) // 2, content.rindex(b"*1\r\n$5\r\nMULTI", 0, content.rindex(b"1040"))):
        assert_refused(data, aof, content[:length], f"has only {length:,} of its")


@pytest.mark.parametrize("pattern", ["*.aof", "*.manifest"])
def test_a_missing_file_is_refused(data, pattern):
    next(data.rglob(pattern)).unlink()
    with pytest.raises(Unavailable, match="is missing"):
        count_results(data)


@pytest.mark.parametrize("checksums", [None, b"\0" * 512], ids=["absent", "damaged"])
def test_without_checksums_a_syntax_error_before_the_end_of_a_result_is_refused(data, aof, checksums):
    path = data / "redis" / CHECKSUMS_FILE
    path.write_bytes(checksums) if checksums else path.unlink()
    content = aof.read_bytes()
    for result in (b"1004", b"1040"):
        index = content.index(b"\r\n*", content.rindex(result + b".0}")) + 2
        assert_refused(data, aof, replace_byte(content, index), "is damaged at byte")
    aof.write_bytes(content)
    assert count_results(data) == RESULT_COUNT


def test_the_steps_in_the_error_accept_the_loss(data, aof):
    content = aof.read_bytes()
    assert_refused(data, aof, content[: content.rindex(b"1031.0}")], re.escape(f"delete {data}/redis/{CHECKSUMS_FILE}"))
    (data / "redis" / CHECKSUMS_FILE).unlink()
    assert count_results(data) == 30


def test_a_torn_write_that_a_sync_recorded_is_truncated(data, aof):
    with private_redis(data), aof.open("ab") as file:
        file.write(b"*3\r\n$3\r\nSET\r\n")
    assert [count_results(data), count_results(data)] == [RESULT_COUNT] * 2


@pytest.mark.parametrize("package", ["redis-server 6.2.*", "redis-server 8.*"])
def test_a_rewrite_after_the_last_sync_is_accepted_unless_it_is_damaged(tmp_path, monkeypatch, package):
    monkeypatch.setenv("PATH", str(Path(other_server(package)).parent))
    checksums = tmp_path / "redis" / CHECKSUMS_FILE
    for value in (b"first value", b"second value"):
        with private_redis(tmp_path) as (url, sync), connect(url) as connection:
            connection.set(value, value)
            sync()
            stale_checksums = checksums.read_bytes()
            connection.bgrewriteaof()
            until(lambda: not connection.info()["aof_rewrite_in_progress"])
        checksums.write_bytes(stale_checksums)
    with private_redis(tmp_path) as (url, _), connect(url) as connection:
        assert connection.dbsize() == 2
    (snapshot,) = (path for path in tmp_path.rglob("appendonly.aof*") if b"first value" in path.read_bytes())
    assert_refused(tmp_path, snapshot, snapshot.read_bytes().replace(b"first", b"fir\0t"), "did not start|is damaged")


@pytest.mark.parametrize("pattern", ["*.rdb", "*.manifest"])
def test_losing_the_snapshot_of_a_rewrite_is_refused(data, pattern):
    with private_redis(data) as (url, _), connect(url) as connection:
        connection.bgrewriteaof()
        until(lambda: not connection.info()["aof_rewrite_in_progress"])
    (path,) = data.rglob(pattern)
    content = path.read_bytes()
    assert_refused(data, path, content.partition(b"\n")[2] if path.suffix == ".manifest" else b"", r"base\.rdb")
    path.write_bytes(content)
    assert count_results(data) == RESULT_COUNT


def test_a_failed_fsync_is_an_error_until_redis_has_rewritten_its_file(launch):
    service = launch.service("--workers", "0", program=(sys.executable, "-c", SERVE_WITH_FAILING_FSYNC, "serve"))
    path, (failed_file,) = create_study(service), service.data.rglob("*.aof")

    def post_result():
        return service.http.post(f"{path}/results", json=[{"run": 1, "y": 0.5}])

    with connect(url_of(service.data)) as connection:
        connection.config_set("rdb-key-save-delay", 10**9)  # holds the rewrite
        (launch.folder / "fail-fsync").touch()
        for response in (post_result(), post_result(), service.http.get("/ready")):
            refusal(response, 503, "cannot be synced", "Input/output error")
        assert service.http.get(path).is_success
        until(lambda: connection.info()["aof_rewrite_in_progress"])
        connection.config_set("rdb-key-save-delay", 0)
        redis_process = psutil.Process(connection.info()["process_id"])
    redis_process.children()[0].kill()
    until(lambda: post_result().is_success)
    assert not failed_file.exists()
    service.kill()
    assert count_results(service.data) == 1
