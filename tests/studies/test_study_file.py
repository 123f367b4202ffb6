"""A study's file through kills, rival processes, a full disk and damage."""

import os
import random
import resource
import select
import signal
import sqlite3
import subprocess
import sys
import time
from contextlib import ExitStack, closing
from unittest.mock import Mock

import numpy as np
import pytest

import equipoint
from equipoint import InvalidInput, Study
from equipoint.errors import EquipointError, StoreFull
from equipoint.studies.starts import imported

# Forks a writer for each line of its input, since starting Python would be most of the test's time.
WRITERS = """
import os, sys, time, equipoint, equipoint.studies.results
study = equipoint.Study(sys.argv[1])
study.runs()
os.write(1, b"ready 0\\n")
for _ in sys.stdin:
    if os.fork() == 0:
        os.write(1, b"pid %d\\n" % os.getpid())
        for _ in range(20):
            runs = study.ask(3, lease=600)
            study.tell(runs, runs.numbers / 7)
            os.write(1, b"told %d\\n" % runs.numbers[0])
        time.sleep(60)  # until it is killed
        os._exit(0)
    os.wait()
"""


@pytest.fixture(scope="module")
def design():
    return equipoint.import_sample(np.random.default_rng(0).random((1_500, 2)))


def test_rival_writers_that_are_killed_lose_no_told_result_and_tear_no_batch(design, tmp_path):
    study, told, draw = Study(tmp_path / "a.study", sample=design), [], random.Random(0)
    command = [sys.executable, "-W", "ignore", "-c", WRITERS, tmp_path / "a.study"]
    with ExitStack() as stack:
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
        parents = [stack.enter_context(subprocess.Popen(command, **pipes)) for _ in range(2)]

        def hear(parent, wanted):
            while (line := parent.stdout.readline().split())[0] != wanted:
                told.append(int(line[1]))
            return int(line[1])

        for parent in parents:
            hear(parent, b"ready")
        for _ in range(6):
            for parent in parents:
                parent.stdin.write(b"\n")
            writers = {parent: hear(parent, b"pid") for parent in parents}
            while writers:  # one that waits for the lock has its turn once the other is dead
                parent = select.select([each.stdout for each in writers], [], [])[0][0]
                parent = next(each for each in writers if each.stdout is parent)
                told.append(hear(parent, b"told"))
                time.sleep(draw.random() / 200)
                os.kill(writers.pop(parent), signal.SIGKILL)
    done = study.runs("done")
    assert len(set(told)) == len(told)
    assert set(told) <= set(done.numbers)
    assert np.array_equal(done.results["y"], done.numbers / 7)
    assert len(done) == study.counts.done
    assert set(np.bincount((done.numbers - 1) // 3)) <= {0, 3}


def test_a_full_disk_refuses_the_results_and_keeps_the_earlier_ones(design, tmp_path):
    study = Study(tmp_path / "a.study", sample=design)
    study.tell(1, {"first": 0.5})
    usual = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, ((tmp_path / "a.study").stat().st_size, usual[1]))
    try:
        with pytest.raises(StoreFull, match="left as it was"):
            study.tell(range(2, 1_501), dict.fromkeys("abcdef", design.points[1:, 0]))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, usual)
    assert (study.outputs, len(study.runs("done"))) == (["first"], 1)


def test_another_file_is_never_overwritten(design, tmp_path):
    (tmp_path / "results.csv").write_text("run,y\n" * 100)
    with closing(sqlite3.connect(tmp_path / "other.db")) as database:
        database.execute("CREATE TABLE runs (x)")
    for name in ("results.csv", "other.db"):
        before = (tmp_path / name).read_bytes()
        with pytest.raises(InvalidInput, match="is not a study"):
            Study(tmp_path / name, sample=design)
        assert (tmp_path / name).read_bytes() == before
    for path in (tmp_path, tmp_path / "absent" / "a.study"):
        with pytest.raises(InvalidInput, match="file: cannot"):
            Study(path, sample=design)


def test_an_empty_file_or_an_odd_name_becomes_a_study(design, tmp_path):
    path = tmp_path / "50% of a?b #ü.study"
    path.touch()
    assert Study(path, sample=design).name == "50% of a?b #ü"
    assert [each.name for each in tmp_path.iterdir()] == [path.name]


def test_a_damaged_archive_is_refused_or_is_a_study():
    study = Study(sample=equipoint.import_sample([[0.25, 0.5], [0.75, 0.1]]))
    study.tell(1, 2.5)
    archive, draw, refused = study.archive(), random.Random(0), 0
    filled = [place for place, byte in enumerate(archive) if byte]
    for _ in range(300):
        damaged = bytearray(archive)
        damaged[draw.choice(filled)] = draw.randrange(256)
        try:
            assert len(imported(bytes(damaged), "id", None).runs) == 2
        except InvalidInput:
            refused += 1
    assert refused > 100
    with pytest.raises(InvalidInput, match="upgrade Equipoint"):
        imported(archive.replace(b'"format":1', b'"format":3'), "id", None)


def test_a_result_is_told_without_loading_the_heavy_libraries(tmp_path):
    Study(path := tmp_path / "light.study", d=2, n=8, effort="none")
    script = "import sys, equipoint; equipoint.Study(sys.argv[1]).tell(1, 2.5); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script, path], text=True).split()
    assert not {"scipy.special", "scipy.stats", "numba"}.intersection(loaded)


@pytest.mark.parametrize(
    "statement",
    [
        None,
        "UPDATE parts SET content = x'00' WHERE name = 'record'",
        "UPDATE parts SET content = x'00' WHERE name = 'recipe'",
        "UPDATE parts SET content = substr(content, 1, 500) WHERE name = 'origin'",
        "UPDATE runs SET entry = x'5b315d' WHERE number = 3",
        "DELETE FROM runs WHERE number = 3",
        "DROP INDEX by_input",
    ],
)
def test_a_damaged_file_is_reported_as_damaged_and_left_unchanged(tmp_path, statement):
    Study(path := tmp_path / "a.study", d=1, n=8, effort="none").tell(1, 0.5)
    if statement:
        with closing(sqlite3.connect(path, autocommit=True)) as database:
            database.execute(statement)
    else:
        os.truncate(path, 8_192)
    content = path.read_bytes()
    with pytest.raises(InvalidInput, match="is damaged"):
        Study(path).estimate()
    assert path.read_bytes() == content


@pytest.mark.parametrize(
    ("name", "cause"), [("SQLITE_IOERR_LOCK", "cannot lock"), ("SQLITE_IOERR_READ", "failed to access")]
)
def test_a_lock_or_read_error_is_not_reported_as_a_full_disk(tmp_path, monkeypatch, name, cause):
    study = Study(tmp_path / "a.study", d=1, n=8, effort="none")
    error = sqlite3.OperationalError("disk I/O error")  # as on a network file system, which a test cannot mount
    error.sqlite_errorname, error.sqlite_errorcode = name, getattr(sqlite3, name)
    monkeypatch.setattr(sqlite3, "connect", Mock(side_effect=error))
    with pytest.raises(EquipointError, match=f"{cause} .*{name}"):
        study.tell(1, 0.5)


def test_a_damaged_cached_fit_is_replaced(tmp_path):
    study = Study(path := tmp_path / "a.study", d=1, n=8, effort="none")
    study.tell([1, 2, 3], [1.0, 2.0, 4.0])
    expected = study.estimate().results
    with closing(sqlite3.connect(path, autocommit=True)) as database:
        assert database.execute("UPDATE parts SET content = substr(content, 100) WHERE name = 'fits'").rowcount == 1
    assert study.estimate().results == expected
