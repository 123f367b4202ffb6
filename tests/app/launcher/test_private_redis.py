"""The private Redis's folder under other servers, and after a power cut."""

import os
import shutil
from pathlib import Path

import pytest

from equipoint.errors import Unavailable
from equipoint_app.launcher import redis_servers
from equipoint_app.launcher.private_redis import private_redis
from equipoint_worker.store.connection import connect
from equipoint_worker.store.records import SampleRecord
from equipoint_worker.store.samples import Store
from tests.support.deployment import other_server, redis_server, until

PACKAGES = {
    "6.2": "redis-server 6.2.*",
    "7.0": "redis-server 7.0.*",
    "8": "redis-server 8.*",
    "valkey": "valkey-server 9.*",
}
BLOCK = 4_096


@pytest.fixture
def put_on_path(monkeypatch):
    """Make the named servers the only ones on the PATH."""

    def put(*names):
        folders = [str(Path(other_server(PACKAGES[name])).parent) for name in names]
        monkeypatch.setenv("PATH", os.pathsep.join(folders))

    return put


def write(data, *ids, rewrite=False):
    """Store records, and return the server that took them."""
    with private_redis(data) as (url, _), connect(url) as connection:
        for each in ids:
            Store(connection).change(each, lambda _, each=each: SampleRecord(id=each, status="finished", d=1, n=1))
        if rewrite:
            connection.bgrewriteaof()
            until(lambda: not connection.info()["aof_rewrite_in_progress"])
        return connection.info()["executable"]


def read(data):
    with private_redis(data) as (url, _), connect(url) as connection:
        return [record.id for record in Store(connection).tagged("all")], connection.info()["executable"]


def as_released(data):
    """Version 0.1.0 kept no record of the server."""
    (data / "redis" / redis_servers.LAST_SERVER).unlink()


def appended_file(data):
    (path,) = (data / "redis").rglob("*.aof")
    return path


@pytest.mark.parametrize("writer", PACKAGES)
def test_a_folder_keeps_its_server_whatever_is_on_the_path(tmp_path, put_on_path, writer):
    put_on_path(writer)
    server = write(tmp_path, "a")
    put_on_path(*(name for name in PACKAGES if name != writer))
    assert read(tmp_path) == (["a"], server)


@pytest.mark.parametrize(
    ("writer", "path", "reader"),
    [
        ("8", ["6.2", "7.0", "valkey", "8"], "8"),
        ("valkey", ["6.2", "7.0", "8", "valkey"], "valkey"),
        ("7.0", ["6.2", "valkey"], "valkey"),
        ("6.2", ["8"], "8"),
    ],
)
def test_a_folder_with_no_record_gets_a_server_that_reads_it(tmp_path, put_on_path, writer, path, reader):
    put_on_path(writer)
    write(tmp_path, "a", rewrite=True)
    write(tmp_path, "b")
    as_released(tmp_path)
    put_on_path(*path)
    assert read(tmp_path) == (["a", "b"], other_server(PACKAGES[reader]))


def test_with_no_fit_server_one_is_downloaded_without_a_home(tmp_path, put_on_path, monkeypatch, caplog):
    put_on_path("valkey")
    write(tmp_path, "a")
    as_released(tmp_path)
    put_on_path("6.2", "8")
    for name in ("HOME", "XDG_CACHE_HOME"):
        monkeypatch.setenv(name, os.devnull)
    assert read(tmp_path) == (["a"], str(tmp_path / "redis-server" / "bin" / "redis-server"))
    assert "it is Redis 6.2, and this folder needs Valkey 9" in caplog.text


def test_a_server_that_is_too_old_or_broken_is_passed_over(tmp_path, monkeypatch, caplog):
    """conda-forge has no Redis before 6.2, so a script gives its version."""
    fit, folders = redis_server(), [tmp_path / "old", tmp_path / "broken"]
    for folder, script in zip(folders, ["echo Redis server v=6.0.16 sha=00000000:0", "exit 127"], strict=True):
        folder.mkdir()
        (folder / "redis-server").write_text(f"#!/bin/sh\n{script}\n")
        (folder / "redis-server").chmod(0o755)
    monkeypatch.setenv("PATH", os.pathsep.join(map(str, [*folders, Path(fit).parent])))
    assert write(tmp_path / "data", "a") == fit
    assert "it is Redis 6.0, and this folder needs Redis 6.2 or later" in caplog.text


def test_a_server_that_is_replaced_in_place_by_an_older_one_is_not_trusted(tmp_path, put_on_path, monkeypatch):
    link = tmp_path / "bin" / "redis-server"
    link.parent.mkdir()
    link.symlink_to(other_server(PACKAGES["8"]))
    older = other_server(PACKAGES["6.2"])
    monkeypatch.setenv("PATH", str(link.parent))
    write(tmp_path / "data", "a")
    link.unlink()
    link.symlink_to(older)
    put_on_path("8")
    assert read(tmp_path / "data")[0] == ["a"]


@pytest.mark.parametrize(
    ("server", "tail"),
    [
        *((name, bytes(BLOCK)) for name in PACKAGES),
        ("8", b"\0"),
        ("8", b"*1\r\n$5\r\nMULTI\r\n*3\r\n$3\r\nSET\r\n$18\r\nequipoint:record:a\r\n$9\r\n{" + bytes(BLOCK)),
        ("8", b"*3\r\n$3\r\nSET\r\n$18\r\nequipoint:record:a\r\n$9\r\n{" + bytes(10)),  # Redis would load this one
        ("8", bytes(BLOCK) + b"*2\r\n$3\r\nDEL\r\n$5\r\nlease\r\n"),
        ("8", b"another file's bytes\r\n"),
    ],
    ids=lambda value: value if isinstance(value, str) else len(value),
)
def test_a_damaged_tail_is_cut_off_and_kept(tmp_path, put_on_path, caplog, server, tail):
    put_on_path(server)
    write(tmp_path, "a", rewrite=True)
    write(tmp_path, "b")
    assert not caplog.text
    with appended_file(tmp_path).open("ab") as file:
        file.write(tail)
    write(tmp_path, "c")
    assert read(tmp_path)[0] == ["a", "b", "c"]
    (copy,) = (tmp_path / "redis").glob("damaged-tail-*")
    assert copy.read_bytes() == tail
    assert str(copy) in caplog.text


def test_damage_before_stored_samples_is_refused_and_left_as_it_is(tmp_path, put_on_path):
    put_on_path("8")
    write(tmp_path, "a", "b", "c")
    path = appended_file(tmp_path)
    damaged = path.read_bytes().replace(b"$6\r\nINCRBY", bytes(10), 1)
    path.write_bytes(damaged)
    with pytest.raises(Unavailable, match="is damaged"):
        read(tmp_path)
    assert path.read_bytes() == damaged


def test_a_data_folder_that_cannot_be_made_names_its_setting(tmp_path):
    shutil.copy(__file__, tmp_path / "file")
    with pytest.raises(Unavailable, match="EQUIPOINT_DATA"):
        read(tmp_path / "file" / "data")
