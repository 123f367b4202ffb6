"""HTTP calls to a service, repeated while it is away or busy, with its problems raised as the library's errors."""

import time
import weakref
from collections.abc import Mapping
from typing import Any
from urllib.parse import quote

import httpx
from pydantic_core import to_json

from equipoint import errors
from equipoint.errors import EquipointError, InvalidInput, NotFound, Unavailable

LONGEST_ANSWER = 120  # seconds: a held answer, and a formula's own time after it
LONGEST_CONNECT = 5
FIRST_PAUSE, LONGEST_PAUSE = 0.1, 2.0  # seconds between tries; each pause is twice the last
_WORTH_REPEATING = {408, 429, 502, 503, 504}
_ERRORS = {name: kind for name, kind in vars(errors).items() if isinstance(kind, type)}


class Connection:
    def __init__(self, url: str, key: str, retry_seconds: float) -> None:
        try:
            address = httpx.URL(url if "://" in url else f"http://{url}")
        except httpx.InvalidURL:
            address = httpx.URL()
        if address.scheme not in ("http", "https") or not address.host:
            raise InvalidInput("should look like http://127.0.0.1:8000", "url")
        if not (key.isascii() and key.isprintable()):  # or httpx would quote the key in its own complaint
            raise InvalidInput("must be one line of ASCII text", "key")
        self._name = f"{address.scheme}://{address.netloc.decode()}"  # with no password
        self._retry_seconds, self._arguments = retry_seconds, (url, key, retry_seconds)
        self._http = httpx.Client(
            base_url=address,
            headers={"Authorization": f"Bearer {key}"} if key else {},
            timeout=httpx.Timeout(LONGEST_ANSWER, connect=LONGEST_CONNECT),
            trust_env=address.host not in ("localhost", "127.0.0.1", "::1"),  # a proxy cannot reach our loopback
        )
        weakref.finalize(self, self._http.close)  # so that `Client(url).sample(…)` leaves no socket open

    def __reduce__(self) -> tuple[type, tuple[str, str, float]]:
        """A pickle holds the address and the API key, and opens a new connection."""
        return Connection, self._arguments

    def close(self) -> None:
        self._http.close()

    def call(
        self,
        method: str,
        path: str,
        body: bytes | dict[str, Any] | None = None,
        *,
        key: str | None = None,
        **query: Any,
    ) -> httpx.Response:
        """Every call is safe to repeat: equal requests share one id and one job, or else an idempotency `key`.

        When a resource is deleted, a 404 after an attempt whose outcome is unknown means that the attempt succeeded.
        """
        headers = {"Content-Type": "application/json" if isinstance(body, dict) else "application/octet-stream"}
        request = self._http.build_request(
            method,
            path,
            params={name: value for name, value in query.items() if value is not None} or None,
            content=as_json(body) if isinstance(body, dict) else body,
            headers=headers | ({"Idempotency-Key": key} if key else {}),
        )
        is_deletion = method == "DELETE" and not query  # with a query, it deletes only a part
        deadline, pause, may_have_succeeded = None, FIRST_PAUSE, False
        while True:
            asked_pause = 0.0
            try:
                response = self._http.send(request)
            except httpx.TransportError as cause:
                may_have_succeeded |= not isinstance(cause, httpx.ConnectError | httpx.ConnectTimeout)
                error: EquipointError = Unavailable(
                    f"no answer from {self._name} ({cause}); check the address, and that `equipoint serve` runs there"
                )
            else:
                if response.is_success:
                    return response
                error = self._error(response)
                if is_deletion and may_have_succeeded and isinstance(error, NotFound):
                    return response
                if response.status_code not in _WORTH_REPEATING:
                    raise error
                may_have_succeeded |= response.is_server_error
                if response.headers.get("Retry-After", "").isdecimal():
                    asked_pause = float(response.headers["Retry-After"])
            deadline = deadline or time.monotonic() + self._retry_seconds
            if (left := deadline - time.monotonic()) <= 0:
                raise error
            time.sleep(min(max(pause, asked_pause), left))
            pause = min(2 * pause, LONGEST_PAUSE)

    def _error(self, response: httpx.Response) -> EquipointError:
        if response.headers.get("Content-Type") != "application/problem+json":
            status = f"{response.status_code} {response.reason_phrase}"
            return Unavailable(f"{self._name} answered {status}, and not as Equipoint does; check the address")
        problem = response.json()
        kind = _ERRORS.get(problem.get("code"), InvalidInput if response.is_client_error else EquipointError)
        field = problem.get("field")
        return kind(problem.get("detail", "").removeprefix(f"{field}: "), field, problem.get("position"))


def as_json(value: Any) -> bytes:
    """NaN and infinity travel as they are, so that the service judges them as the library would."""

    def convert(value: Any) -> Any:
        if hasattr(value, "columns"):  # a data frame; its index is no column
            return {name: value[name] for name in value}
        return value.tolist() if hasattr(value, "tolist") else str(value)

    return to_json(value, inf_nan_mode="constants", exclude_none=True, fallback=convert)


def as_query(fields: Mapping[str, Any]) -> dict[str, Any]:
    """Beside a file, or in a GET, a body's fields go in the query."""
    return {name: as_json(value).decode() for name, value in fields.items() if value is not None}


def path_of(collection: str, name: str, rest: str = "") -> str:
    # Dots too, since `..` would otherwise climb out of the path.
    return f"/{collection}/{quote(name, safe='').replace('.', '%2E')}{rest}"
