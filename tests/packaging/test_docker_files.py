"""The shell text in the Docker files, run by `sh`. No Docker engine takes part."""

import re
import subprocess
from pathlib import Path

import httpx
import pytest
from fastapi import Response

from equipoint_app.http.access import Access
from equipoint_app.settings import Settings

ROOT = Path(__file__).parents[2]


def shell(script, **variables):
    return subprocess.check_output(["/bin/sh", "-c", script], env=variables, text=True)


@pytest.mark.parametrize("extra", ["", "gpu"])
def test_the_image_has_redis_and_for_a_gpu_a_compiler(tmp_path, extra):
    for name in ("apt-get", "rm"):
        (tmp_path / name).symlink_to("/bin/echo")
    (step,) = re.findall(r"^RUN (.*apt-get.*)", (ROOT / "Dockerfile").read_text().replace("\\\n", ""), re.MULTILINE)
    words = shell(step, PATH=str(tmp_path), EXTRA=extra).split()
    assert "redis-server" in words
    assert ("gcc" in words) == (extra == "gpu")


@pytest.mark.anyio
@pytest.mark.parametrize("anyio_backend", ["asyncio"])
@pytest.mark.parametrize(
    ("given", "host", "status"),
    [
        ({"api_keys": "k"}, "sets.example", 200),
        ({"read_keys": "k"}, "sets.example", 200),
        ({"api_keys": "k", "hosts": "other.example"}, "sets.example", 403),
        ({}, "sets.example", 403),
        ({}, "api", 200),
    ],
)
async def test_compose_serves_any_host_name_only_with_keys(anyio_backend, given, host, status):
    """Compose expands variables as the shell does."""
    (template,) = re.findall(r"EQUIPOINT_HOSTS: (.*)", (ROOT / "docker-compose.yml").read_text())
    hosts = shell(f'echo "{template}"', **{f"EQUIPOINT_{name.upper()}": value for name, value in given.items()})
    transport = httpx.ASGITransport(Access(Response(), Settings(**given | {"hosts": hosts}), any_host=True))
    async with httpx.AsyncClient(transport=transport, headers={"Authorization": "Bearer k"}) as client:
        assert (await client.get(f"http://{host}/samples")).status_code == status
