"""The private Redis's append-only files: syncing them to disk, and checking them before Redis loads them.

Their format has no checksum, so Redis loads a file that was truncated, or damaged inside a key or a value, without an
error. Each sync therefore records the length and CRC-32 of what has reached the disk, and each start verifies them.
"""

import errno
import json
import logging
import os
import re
import subprocess
import threading
import time
import zlib
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO, NamedTuple

from equipoint.errors import StoreFull, Unavailable
from equipoint_worker.store.records import key

CHECKSUMS_FILE = "checksums.json"
SECTOR_BYTES = 512
CHUNK_BYTES = 1 << 20
PREAMBLE_BYTES = 80  # of an RDB snapshot: they include its creation time and memory use, and no snapshot is shorter

log = logging.getLogger("equipoint.redis")


class FileIdentity(NamedTuple):
    """A rewrite changes the name from Redis 7.0 on. In 6.2 it changes only the snapshot that the file starts with."""

    name: str
    preamble_crc: int | None  # None without a snapshot


class Checksum(NamedTuple):
    """Of the first `length` bytes of a file."""

    length: int = 0
    crc: int = 0


class AppendOnlyFiles:
    def __init__(self, directory: Path) -> None:
        self._directory, self._checksums_path = directory, directory / CHECKSUMS_FILE
        self._lock = threading.Lock()
        self._checksums: dict[FileIdentity, Checksum] = {}
        # Linux reports a failed writeback only once, and then drops the data. So the error stands until a rewrite.
        self._sync_errors: dict[FileIdentity, OSError] = {}

    def sync(self) -> None:
        """Return once all that Redis has written is on the disk.

        Redis's own policies are worse: `everysec` can reply before it writes, and `always` exits on a full disk.
        """
        with self._lock:
            try:
                checksums = self._sync_files()
            except OSError as error:
                error_class = StoreFull if error.errno in (errno.ENOSPC, errno.EDQUOT) else Unavailable
                raise error_class(
                    f"the private Redis's append-only file cannot be synced to disk ({error.strerror}), so a change "
                    "may not be durable; check the disk of EQUIPOINT_DATA, and repeat the request"
                ) from None
            if checksums != self._checksums:
                self._checksums = checksums
                self._save_checksums()

    def recover(self, program: str) -> None:
        """Raise `Unavailable` if loading the files would lose acknowledged data. Otherwise truncate a damaged tail."""
        with self._lock:
            paths = self._list_files()
            self._checksums = self._load_checksums()
            for identity, checksum in self._checksums.items():
                self._verify_file(identity, checksum, paths)
            if paths and paths[-1].suffix == ".aof" and paths[-1].exists():
                self._truncate_damaged_tail(paths[-1], _measure_valid_length(program, paths[-1]))

    def _list_files(self) -> list[Path]:
        """Return the files that Redis loads, in order. A `.rdb` has its own checksum, but may be empty."""
        manifest = self._directory / "appendonlydir" / "appendonly.aof.manifest"
        if not manifest.exists():
            return [self._directory / "appendonly.aof"]
        names = re.findall(r"^file (\S+) seq \d+ type [bi]", manifest.read_text(errors="replace"), re.MULTILINE)
        return [manifest.with_name(name) for name in names]

    def _sync_files(self) -> dict[FileIdentity, Checksum]:
        while True:
            paths = self._list_files()
            try:
                return dict(map(self._sync_file, paths))
            except FileNotFoundError:
                if paths == self._list_files():  # else a rewrite has just replaced the file
                    raise

    def _sync_file(self, path: Path) -> tuple[FileIdentity, Checksum]:
        with path.open("rb") as file:
            identity, length = _identify_file(path, file), os.fstat(file.fileno()).st_size
            checksum = self._checksums.get(identity, Checksum())
            if length > checksum.length and identity not in self._sync_errors:
                try:
                    os.fsync(file)
                except OSError as error:
                    self._sync_errors[identity] = error
            if identity in self._sync_errors:
                raise self._sync_errors[identity].with_traceback(None)
            return identity, _extend_checksum(checksum, file, length)

    def _save_checksums(self) -> None:
        """Overwrite one sector in place. It needs no sync: older checksums cover a prefix, so they remain valid."""
        content = json.dumps([[*identity, *checksum] for identity, checksum in self._checksums.items()])
        with suppress(OSError), self._checksums_path.open("r+" if self._checksums_path.exists() else "w") as file:
            file.write(content.ljust(SECTOR_BYTES))
            file.truncate()

    def _load_checksums(self) -> dict[FileIdentity, Checksum]:
        try:
            entries = json.loads(self._checksums_path.read_bytes())
            return {FileIdentity(name, preamble): Checksum(length, crc) for name, preamble, length, crc in entries}
        except FileNotFoundError:
            return {}
        except (TypeError, ValueError):
            log.warning("%s is damaged, so only the syntax of the append-only file is checked", self._checksums_path)
            return {}

    def _verify_file(self, identity: FileIdentity, expected: Checksum, paths: list[Path]) -> None:
        path = next((path for path in paths if path.name == identity.name), None)
        if path is None and any(_is_successor(other.name, identity.name) for other in paths):
            return  # replaced by a rewrite
        if path is None or not path.exists():
            raise self._explain_damage(f"{identity.name} is missing from {self._directory}, or from its manifest")
        with path.open("rb") as file:
            if _identify_file(path, file).preamble_crc not in (None, identity.preamble_crc):
                return  # replaced by a rewrite
            actual = _extend_checksum(Checksum(), file, expected.length)
        if actual.length < expected.length:
            raise self._explain_damage(f"{path} has only {actual.length:,} of its {expected.length:,} synced bytes")
        if actual.crc != expected.crc:
            raise self._explain_damage(f"{path} is damaged: its {expected.length:,} synced bytes fail their checksum")

    def _truncate_damaged_tail(self, path: Path, valid_length: int) -> None:
        """Move the bytes after `valid_length` to a file of their own."""
        with path.open("r+b") as file:
            file.seek(valid_length)
            if not (tail := file.read()):
                return
            if _has_complete_change(tail):
                raise self._explain_damage(f"{path} is damaged at byte {valid_length:,}, and complete changes follow")
            copy_path = self._directory / f"damaged-tail-{time.time_ns()}.bin"
            with copy_path.open("xb") as copy:
                copy.write(tail)
                copy.flush()
                os.fsync(copy)
            self._checksums = {}  # they cover part of the tail if Redis was killed during a write
            self._save_checksums()
            file.truncate(valid_length)
        message = "the last %d bytes of %s were damaged, as by a power cut; they are cut off, and a copy is kept in %s"
        log.warning(message, len(tail), path, copy_path)

    def _explain_damage(self, cause: str) -> Unavailable:
        return Unavailable(
            f"{cause}, so samples or results could be lost; restore a backup. To accept the loss instead, copy "
            f"{self._directory}, run `redis-check-aof --fix` on the file, and delete {self._checksums_path}"
        )


def _identify_file(path: Path, file: BinaryIO) -> FileIdentity:
    head = file.read(PREAMBLE_BYTES)
    return FileIdentity(path.name, zlib.crc32(head) if head.startswith(b"REDIS") else None)


def _is_successor(name: str, old_name: str) -> bool:
    """Base and incremental files are numbered separately. Redis 6.2's one file becomes the first base, unnumbered."""
    new, old = (re.search(r"\.(\d+)\.(base|incr)\.", each) for each in (name, old_name))
    old_sequence, old_kind = old.groups() if old else (0, "base")
    return new is not None and new[2] == old_kind and int(new[1]) > int(old_sequence)


def _extend_checksum(checksum: Checksum, file: BinaryIO, length: int) -> Checksum:
    """Continue `checksum` up to `length`, or to the end of the file."""
    file.seek(checksum.length)
    while checksum.length < length and (chunk := file.read(min(CHUNK_BYTES, length - checksum.length))):
        checksum = Checksum(checksum.length + len(chunk), zlib.crc32(chunk, checksum.crc))
    return checksum


def _measure_valid_length(program: str, path: Path) -> int:
    """The server is its own checker when called by that name. What it cannot judge is left for it to load."""
    check = subprocess.run(["redis-check-aof", path], executable=program, capture_output=True)
    verdict = re.search(rb"ok_up_to=(\d+)", check.stdout)
    return int(verdict[1]) if verdict else path.stat().st_size


def _has_complete_change(tail: bytes) -> bool:
    """Whether a transaction on a sample or a study ends in `tail`. It may have been acknowledged."""
    last_commit = max(tail.rfind(b"\r\nEXEC\r\n"), 0)
    return any(prefix.encode() in tail[:last_commit] for prefix in (key("record", ""), key("study", "")))
