"""Studies in Redis. Each has a revision of its own, so that results for one never wait for another, or for a sample."""

import threading
import time
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from functools import cached_property
from itertools import chain
from typing import Any

import redis
from redis.exceptions import LockError

from equipoint.errors import NotFound, StoreFull
from equipoint.studies.records import Run, StudyRecord
from equipoint.studies.storage import FITS, ORIGIN, Change, Decision, T
from equipoint_worker.store.connection import explain_redis
from equipoint_worker.store.records import STUDIES, STUDY_SERIAL, USED, key
from equipoint_worker.store.samples import CHECK_PERMISSIONS, LISTING_BATCH, Store

RESULTS_HEADROOM = 1.25  # times the store's limit, up to which runs that exist still take their results
INDEX_BYTES = 250  # that Redis takes for a run besides its entry, most of them in the two indexes
RUNS_TO_A_COMMAND = 1_000  # Lua unpacks at most 8,000 words
TURN_SECONDS = 2.0  # besides twice the time of the change that needs the turn
TURN_POLL_SECONDS = 0.005
THREAD_LOCKS = 64

Command = list[Any]

# Runs commands as one, unless the study has changed or another writer has the turn (0), or it would outgrow the store
# (-1). ARGV: the revision that was read, our turn's token, the growth, the limit; then each command after its length.
# Redis refuses only a script's first write for want of memory, so that one must be of a kind that it refuses.
_COMMIT = f"""
if (redis.call('HGET', KEYS[1], 'revision') or '') ~= ARGV[1] then return 0 end
if (redis.call('GET', KEYS[2]) or ARGV[2]) ~= ARGV[2] then return 0 end
local growth = tonumber(ARGV[3])
if growth > 0 and ARGV[4] ~= '' and (redis.call('GET', KEYS[3]) or 0) + growth > tonumber(ARGV[4]) then return -1 end
local commands, at = {{}}, 5
while at <= #ARGV do
    commands[#commands + 1] = {{unpack(ARGV, at + 1, at + ARGV[at])}}
    at = at + ARGV[at] + 1
end
{CHECK_PERMISSIONS}
for _, command in ipairs(commands) do redis.call(unpack(command)) end
return 1
"""
_COMMITTED, _NO_ROOM = 1, -1


class Studies:
    def __init__(self, store: Store) -> None:
        self.store, self.redis = store, store.redis
        self._script = store.redis.register_script(_COMMIT)
        self._locks = [threading.Lock() for _ in range(THREAD_LOCKS)]

    def storage(self, study_id: str) -> "StoredStudy":
        return StoredStudy(self, study_id, self._locks[hash(study_id) % THREAD_LOCKS])

    def record(self, study_id: str) -> StudyRecord | None:
        stored = self.redis.hget(key("study", study_id), "record")
        return StudyRecord.decode(stored) if stored else None

    def size(self, study_id: str) -> int:
        return int(self.redis.hget(key("study", study_id), "size") or 0)

    def count(self) -> int:
        return self.redis.zcard(STUDIES)

    def newest(self, before: int | None = None) -> Iterator[tuple[int, StudyRecord]]:
        """Yield each study with its place in the order of creation."""
        bound = f"({before}" if before else "+inf"
        while entries := self.redis.zrevrangebyscore(STUDIES, bound, "-inf", 0, LISTING_BATCH, withscores=True):
            with self.redis.pipeline(transaction=False) as batch:
                for study_id, _ in entries:
                    batch.hget(key("study", study_id.decode()), "record")
                stored = batch.execute()
            for (_, serial), record in zip(entries, stored, strict=True):
                if record:
                    yield int(serial), StudyRecord.decode(record)
            bound = f"({serial}"

    def create(self, first: Change) -> bool:
        """Return False, and change nothing, if the id is taken."""
        study_id = first.record.id
        commands, size = _writes(first, None)
        commands.append(["ZADD", STUDIES, self.redis.incr(STUDY_SERIAL), study_id])
        return self.commit(study_id, b"", commands, size, self.store.capacity)

    def delete(self, study_id: str) -> None:
        """This takes no turn, which a Redis that is out of memory would refuse to store."""
        keys = [key(kind, study_id) for kind in ("study", "runs", "pending", "inputs")]
        while True:
            reading = _Reading(self.redis, study_id)
            if self.commit(study_id, reading.revision, [["UNLINK", *keys], ["ZREM", STUDIES, study_id]], -reading.size):
                return
            time.sleep(TURN_POLL_SECONDS)

    def commit(
        self,
        study_id: str,
        revision: bytes,
        commands: list[Command],
        growth: int,
        limit: float = float("inf"),
        turn: str = "",
    ) -> bool:
        """Return whether the commands were run, which is once Redis has written them to its file."""
        commands = [*commands, ["INCRBY", USED, growth]]
        words = chain.from_iterable([len(command), *command] for command in commands)
        arguments = [revision, turn, growth, "" if limit == float("inf") else int(limit), *words]
        outcome = self._script([key("study", study_id), key("turn", study_id), USED], arguments)
        if outcome == _NO_ROOM:
            taken = f"{self.store.used():,} of the store's {self.store.capacity:,} are taken"
            mend = "delete samples or studies, or raise EQUIPOINT_STORE_BYTES"
            raise StoreFull(f"the study needs {growth:,} more bytes, and {taken}; nothing was changed; {mend}")
        self.redis.ping()  # Redis takes the write that fills its disk, and complains only at the next command
        return outcome == _COMMITTED


class StoredStudy:
    """One study's `Storage`."""

    def __init__(self, studies: Studies, study_id: str, lock: threading.Lock) -> None:
        self._studies, self._id = studies, study_id
        self._lock = lock  # spares this process's threads from undoing each other's reads

    def reading(self) -> "nullcontext[_Reading]":
        return nullcontext(_Reading(self._studies.redis, self._id))

    def change(self, decide: Decision[T]) -> T:
        """A writer that was overtaken takes the turn, or a long upload would lose for ever to a stream of short ones.

        The revision alone keeps changes safe, so a turn that runs out or dies with its process does no harm.
        """
        try:
            with self._lock:
                began = time.monotonic()
                is_stored, outcome = self._attempt(decide, "")
                while not is_stored:
                    with self._turn(TURN_SECONDS + 2 * (time.monotonic() - began)) as turn:
                        began = time.monotonic()
                        is_stored, outcome = self._attempt(decide, turn)
                return outcome
        except redis.ResponseError as error:
            raise explain_redis(error) from None

    def _attempt(self, decide: Decision[T], turn: str) -> tuple[bool, T]:
        studies = self._studies
        reading = _Reading(studies.redis, self._id)
        change, outcome = decide(reading)
        if change is None:
            studies.redis.ping()  # what was read may be a write that a full disk has not taken
            return True, outcome
        commands, growth = _writes(change, reading)
        grows = change.record.runs.total > reading.record.runs.total or any(map(change.parts.get, (ORIGIN, FITS)))
        limit = studies.store.capacity * (1 if grows else RESULTS_HEADROOM)
        return studies.commit(self._id, reading.revision, commands, growth, limit, turn), outcome

    @contextmanager
    def _turn(self, seconds: float) -> Iterator[str]:
        turn, token = self._studies.redis.lock(key("turn", self._id), seconds, TURN_POLL_SECONDS), uuid.uuid4().hex
        turn.acquire(token=token)
        try:
            yield token
        finally:
            with suppress(LockError):
                turn.release()


class _Reading:
    def __init__(self, connection: Any, study_id: str) -> None:
        self._redis, self._id = connection, study_id
        self.stored_record, self.revision, size = connection.hmget(key("study", study_id), "record", "revision", "size")
        if self.stored_record is None:
            raise missing_study(study_id)
        self.size = int(size)
        self.run_bytes: dict[int, int] = {}  # of each run that was read

    @cached_property
    def record(self) -> StudyRecord:
        return StudyRecord.decode(self.stored_record)

    def now(self) -> float:
        seconds, microseconds = self._redis.time()
        return seconds + microseconds / 1e6

    def part(self, name: str) -> bytes | None:
        content, revision = self._redis.hmget(key("study", self._id), f"part:{name}", "revision")
        if revision is None:
            raise missing_study(self._id)
        return content

    def part_bytes(self, name: str) -> int:
        return self._redis.hstrlen(key("study", self._id), f"part:{name}")

    def runs(self, numbers: Sequence[int]) -> list[Run]:
        runs: list[Run] = []
        for chunk in _chunks(numbers):
            entries = self._redis.hmget(key("runs", self._id), list(chunk))
            if None in entries and not self._redis.exists(key("study", self._id)):
                raise missing_study(self._id)
            self.run_bytes |= {number: len(entry) for number, entry in zip(chunk, entries, strict=True) if entry}
            runs += map(Run.decode, filter(None, entries))
        return runs

    def list_run_numbers(self) -> list[int]:
        if not (fields := self._redis.hkeys(key("runs", self._id))):
            raise missing_study(self._id)
        last_run_number = self.record.last_run_number
        return sorted(number for number in map(int, fields) if number <= last_run_number)

    def unleased(self, now: float, most: int) -> list[int]:
        return list(map(int, self._redis.zrangebyscore(key("pending", self._id), 0, now, 0, most)))

    def within(self, ranges: Sequence[tuple[float, float]]) -> set[int]:
        with self._redis.pipeline(transaction=False) as batch:
            for low, high in ranges:
                batch.zrangebyscore(key("inputs", self._id), low, high)
            return set(map(int, chain.from_iterable(batch.execute())))


def missing_study(study_id: str) -> NotFound:
    return NotFound(f"there is no study {study_id[:80]!r}; `GET /studies` lists those there are")


def _writes(change: Change, before: _Reading | None) -> tuple[list[Command], int]:
    """Return the commands that store a change, and the bytes by which the study grows."""
    record, stored = change.record, change.record.encode()
    study, runs, pending, inputs = (key(kind, record.id) for kind in ("study", "runs", "pending", "inputs"))
    earlier_runs = before.record.last_run_number if before else 0
    commands: list[Command] = [["HSET", study, "record", stored, "revision", uuid.uuid4().hex]]
    growth = len(stored) - (len(before.stored_record) if before else 0)
    for name, content in change.parts.items():
        commands.append(["HSET", study, f"part:{name}", content] if content else ["HDEL", study, f"part:{name}"])
        growth += len(content or b"") - (before.part_bytes(name) if before else 0)
    for chunk in _chunks(change.runs):
        entries = {run.number: run.encode() for run in chunk}
        new = [run for run in chunk if run.number > earlier_runs]
        growth += sum(map(len, entries.values())) + INDEX_BYTES * len(new)
        growth -= sum(before.run_bytes[number] for number in entries if number <= earlier_runs) if before else 0
        words: dict[tuple[str, str], Command] = {
            ("HSET", runs): list(chain.from_iterable(entries.items())),
            ("ZADD", inputs): [word for run in new for word in (run.point[record.indexed], run.number)],
            ("ZADD", pending): [
                w for run in chunk if run.status == "pending" for w in (run.leased_until, _member(run))
            ],
            ("ZREM", pending): [_member(run) for run in chunk if run.status != "pending"],
        }
        commands += [[*command, *rest] for command, rest in words.items() if rest]
    for chunk in _chunks(change.removed):
        numbers = [run.number for run in chunk]
        commands += [["HDEL", runs, *numbers], ["ZREM", inputs, *numbers], ["ZREM", pending, *map(_member, chunk)]]
        growth -= sum(before.run_bytes[number] + INDEX_BYTES for number in numbers) if before else 0
    return [*commands, ["HINCRBY", study, "size", growth]], growth


def _member(run: Run) -> str:
    """Redis orders the members of one score as text."""
    return f"{run.number:07d}"


def _chunks(items: Sequence[T]) -> Iterator[Sequence[T]]:
    return (items[start : start + RUNS_TO_A_COMMAND] for start in range(0, len(items), RUNS_TO_A_COMMAND))
