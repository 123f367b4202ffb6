"""Cached `GET /points` against a bare FastAPI route that returns the same bytes from Redis. Needs `wrk`.

python -m benchmarks.throughput
"""

import asyncio
import os
import re
import subprocess
import sys
import tempfile
from collections import defaultdict
from contextlib import suppress
from pathlib import Path
from statistics import median

import httpx
import redis.asyncio
from fastapi import FastAPI, Response

from tests.support.deployment import Command, Redis, Service, environment, free_port, until
from tests.support.service import call, fresh

RECIPE = {"d": 10, "n": 1_000}
ROUNDS, SECONDS, CONNECTIONS, WAITERS = 3, 3, 16, 500


def bare_app():
    app, client = FastAPI(), redis.asyncio.Redis.from_url(os.environ["REDIS_URL"])

    @app.get("/points")
    async def points() -> Response:
        return Response(await client.get("bare"), media_type="application/octet-stream")

    return app


def rate(url):
    command = ["wrk", "-t1", f"-c{CONNECTIONS}", f"-d{SECONDS}s", url]
    report = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert "Non-2xx" not in report, report
    return float(re.search(r"Requests/sec:\s+(\S+)", report)[1])


async def rates_while_clients_wait(service, urls):
    sample_id = service.submit(**fresh())["id"]  # no worker takes it
    waiters = [asyncio.create_task(call(service, "GET", f"/samples/{sample_id}?wait=300")) for _ in range(WAITERS)]
    await asyncio.to_thread(until, lambda: f"waiting_clients {WAITERS}.0" in service.http.get("/metrics").text)
    rates = {name: rate(url) for name, url in urls.items()}
    service.http.delete(f"/samples/{sample_id}")
    await asyncio.gather(*waiters)
    return rates


def fetch(url):
    with suppress(httpx.TransportError):
        return httpx.get(url, trust_env=False).content


def main():
    with tempfile.TemporaryDirectory() as name, Redis(folder := Path(name)) as store:
        with Service(folder, redis_url=store.url) as trainer:
            trainer.sample(**RECIPE)
        port = free_port()
        command = [sys.executable, "-m", "uvicorn", "--factory", "benchmarks.throughput:bare_app", "--no-access-log"]
        command += ["--port", str(port), "--app-dir", str(Path(__file__).parents[1])]
        with (
            Service(folder, "--workers", "0", redis_url=store.url) as service,
            Command(command, folder, environment(redis_url=store.url)),
        ):
            lookup, bare = f"{service.url}/points?d={RECIPE['d']}&n={RECIPE['n']}", f"http://127.0.0.1:{port}/points"
            urls = {"bare route, NPY": bare}
            urls |= {f"`/points`, {format.upper()}": f"{lookup}&format={format}" for format in ("npy", "json", "csv")}
            urls |= {"`/health`": f"{service.url}/health"}
            service.wait_until_warm()
            store.client.set("bare", body := fetch(urls["`/points`, NPY"]))
            assert until(lambda: fetch(bare)) == body
            rates = defaultdict(list)
            for _ in range(ROUNDS):
                for label, url in urls.items():
                    rates[label].append(rate(url))
                crowded = {
                    f"{label}, {WAITERS} clients waiting": urls[label] for label in ("`/points`, NPY", "`/health`")
                }
                for label, value in asyncio.run(rates_while_clients_wait(service, crowded)).items():
                    rates[label].append(value)
    print("| call | requests a second | against the bare route |\n| --- | --- | --- |")
    for label, values in rates.items():
        print(f"| {label} | {median(values):,.0f} | {median(values) / median(rates['bare route, NPY']):.0%} |")


if __name__ == "__main__":
    main()
