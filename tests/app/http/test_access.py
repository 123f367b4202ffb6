"""Keys, and the checks that stand in for them on loopback."""

import httpx
import pytest
from fastapi import Response

from equipoint_app.http.access import Access
from equipoint_app.settings import Settings
from tests.support.service import refusal


@pytest.mark.parametrize("host", ["localhost:8000", "LOCALHOST", "127.0.0.1", "[::1]:8000", "app.localhost"])
def test_loopback_names_are_served(http, host):
    assert http.get("/samples?limit=1", headers={"Host": host}).status_code == 200


@pytest.mark.parametrize("host", ["other.example", "localhost.other.example", "127.0.0.1.other.example:8000", ""])
def test_other_names_are_refused(http, host):
    refusal(http.get("/samples", headers={"Host": host}), 403, "Host")


def test_pages_of_other_sites_cannot_post(service, http):
    refusal(http.post("/samples/import", content=b"0.5", headers={"Origin": "https://other.example"}), 403, "Origin")
    assert http.post("/integrate", json={"function": "1"}, headers={"Origin": service.url}).status_code == 200


@pytest.mark.anyio
@pytest.mark.parametrize("anyio_backend", ["asyncio"])
@pytest.mark.parametrize(
    ("settings", "no_auth", "host", "status"),
    [
        ({}, True, "other.example", 200),
        ({"hosts": "api, Sets.example"}, True, "sets.example:8000", 200),
        ({"hosts": "api"}, True, "other.example", 403),
        ({"read_keys": "r"}, False, "localhost", 401),
    ],
)
async def test_settings_that_widen_or_narrow_access(anyio_backend, settings, no_auth, host, status):
    transport = httpx.ASGITransport(Access(Response(), Settings(**settings), no_auth))
    async with httpx.AsyncClient(transport=transport) as client:
        assert (await client.get(f"http://{host}/samples")).status_code == status
