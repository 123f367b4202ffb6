"""A user's own Redis: a failover, and users with few permissions."""

import select
import socket
import socketserver
import threading
from contextlib import contextmanager, suppress

import pytest
import redis

from equipoint_worker.queue.jobs import Jobs
from equipoint_worker.store.connection import ACL_RULES, connect, explain_redis
from equipoint_worker.store.records import SampleRecord
from equipoint_worker.store.samples import Store
from tests.support.deployment import Redis, other_server, until
from tests.support.service import fresh, job_of, points_of, refusal


class Forwarder(socketserver.BaseRequestHandler):
    def handle(self):
        with suppress(OSError), socket.create_connection(("127.0.0.1", self.server.target)) as upstream:
            other_end = {self.request: upstream, upstream: self.request}
            while True:
                for end in select.select(other_end, [], [])[0]:
                    if not (data := end.recv(1 << 16)):
                        return
                    other_end[end].sendall(data)


@contextmanager
def endpoint(target):
    """Acts as a managed Redis's host name: new connections go to `target`, and open ones stay where they are."""
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Forwarder) as server:
        server.target, server.daemon_threads = target, True
        server.url = f"redis://:{Redis.PASSWORD}@127.0.0.1:{server.server_address[1]}/0"
        threading.Thread(target=server.serve_forever, args=[0.05]).start()
        try:
            yield server
        finally:
            server.shutdown()


def as_user(server, rules):
    """Set the user's rules, and return its URL."""
    server.client.execute_command("ACL", "SETUSER", "limited", "reset", "on", ">word", "resetchannels", *rules.split())
    return f"redis://limited:word@127.0.0.1:{server.port}/0"


def start(launch, url):
    launch.worker("--workers", "0", redis_url=url)
    return launch.service("--workers", "0", redis_url=url)


def test_a_failover_is_followed_even_if_it_loses_the_end_of_a_job(launch, tmp_path):
    old = launch.redis("--repl-diskless-sync-delay", "0")
    following = ["--replicaof", "127.0.0.1", str(old.port), "--masterauth", Redis.PASSWORD]
    new = launch.enter_context(Redis(tmp_path / "replica", *following))
    name = launch.enter_context(endpoint(old.port))
    api = start(launch, name.url)
    stored = api.sample(**fresh())["id"]
    before = points_of(api.http, stored).tobytes()
    until(lambda: Store(old.client).record(stored) == Store(new.client).record(stored))

    # The old primary is left without a link, so whatever still reads from it sees nothing new.
    new.client.replicaof("no", "one")
    old.client.config_set("masterauth", "")
    old.client.replicaof("127.0.0.1", new.port)
    refusal(api.http.get("/ready"), 503, "read-only replica")
    refusal(api.http.post("/samples", json=fresh()), 503, "read-only replica")

    # The replica saw the worker claim this job, but not end it.
    jobs = Jobs(Store(new.client))
    unended = jobs.submit(job_of(fresh()))
    jobs.claim(unended.id, unended.attempt_id, worker_name(new))

    name.target = new.port
    assert api.http.get("/ready").status_code == 200
    later = api.submit(**fresh())["id"]
    for each in (later, unended.id):
        until(lambda each=each: api.view(each).get("status") == "finished", seconds=30)
    assert points_of(api.http, stored).tobytes() == before


def worker_name(server):
    (name,) = server.client.smembers("equipoint:workers")
    return name.decode()


def test_a_limited_user_works_or_is_told_what_it_lacks(launch):
    server = launch.redis()
    url = as_user(server, "~* +@all -@dangerous")  # no INFO, and no channels
    worker = launch.worker("--workers", "0", redis_url=url)
    api = launch.service("--workers", "0", redis_url=url)
    api.sample(**fresh())
    assert "`+info`" in api.http.get("/ready").json()["warnings"][0]

    as_user(server, ACL_RULES)
    assert api.http.delete(f"/samples/{api.sample(**fresh())['id']}").status_code == 204
    assert api.http.get("/ready").json()["warnings"] == []
    assert "lacks" not in worker.log

    as_user(server, "~equipoint:* allchannels +@all")
    refusal(api.http.get("/ready"), 503, "`rq:*`")
    as_user(server, "~* allchannels +@all -@scripting")
    refusal(api.http.get("/ready"), 503, "`+evalsha`")
    refusal(api.http.post("/samples", json=fresh()), 503, "`+evalsha`")
    as_user(server, "~* allchannels +@all -@blocking")
    until(lambda: "lacks the permission `+bl" in worker.log, seconds=30)


def test_ready_and_the_log_report_an_unsafe_fsync_policy(launch, http):
    server = launch.redis("--appendfsync", "everysec")
    api = launch.service("--workers", "0", redis_url=server.url)

    def get_warnings():
        return api.http.get("/ready").json()["warnings"]

    assert "`appendfsync everysec`" in get_warnings()[0]
    assert "`appendfsync everysec`" in api.log
    server.client.config_set("appendfsync", "no")
    assert "`appendfsync no`" in get_warnings()[0]
    server.client.config_set("appendfsync", "always")
    assert get_warnings() == []
    server.client.config_set("no-appendfsync-on-rewrite", "yes")
    assert "`no-appendfsync-on-rewrite no`" in get_warnings()[0]
    assert http.get("/ready").json()["warnings"] == []  # the launcher syncs its private Redis


@pytest.mark.parametrize("package", ["redis-server 6.2.*", "redis-server 7.0.*", "valkey-server 9.*"])
def test_other_servers_take_a_limited_user_and_name_a_replica(tmp_path, package):
    with Redis(tmp_path, program=other_server(package)) as server:
        with connect(as_user(server, "~* +@all -@dangerous")) as connection:
            jobs = Jobs(Store(connection))
            record = jobs.submit(job_of(fresh()))
            attempt = jobs.claim(record.id, record.attempt_id, "worker")
            assert jobs.fail(attempt, explain_redis(redis.OutOfMemoryError())).status == "failed"
            server.client.replicaof("127.0.0.1", server.port)
            with pytest.raises(redis.RedisError) as caught:
                jobs.store.change(record.id, lambda _: None)
        assert "read-only replica" in str(explain_redis(caught.value))


def test_a_missing_permission_leaves_no_change_half_made(tmp_path):
    with (
        Redis(tmp_path, program=other_server("redis-server 7.0.*")) as server,
        connect(as_user(server, "~* +@all -zadd")) as connection,
    ):
        with pytest.raises(redis.RedisError) as caught:
            Store(connection).change("a", lambda _: SampleRecord(id="a", status="finished", d=1, n=1))
        assert "`+zadd`" in str(explain_redis(caught.value))
        assert server.client.keys() == []
