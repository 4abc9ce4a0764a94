"""The HTTP clients."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Generic, Self, TypeVar
from urllib.parse import quote
from uuid import uuid4

import httpx2
import tenacity

from .routes import Routes

# These do no harm when sent twice. Nor does GET.
REPEATABLE = {"/ingest", "/query", "/search", "/briefing", "/procedures/next"}
MAX_PAUSE = 5.0

HTTP = TypeVar("HTTP", httpx2.Client, httpx2.AsyncClient)


class RemragError(Exception):
    """A request failed. `status` is None if no reply came, and `field` names the field at fault, if one is."""

    def __init__(self, detail: str, status: int | None = None, field: str | None = None, retry_after: float | None = None) -> None:
        super().__init__(detail)
        self.status, self.field, self.retry_after = status, field, retry_after

    @property
    def transient(self) -> bool:
        """Whether the same request may succeed later."""
        return self.status in (None, 429, 502, 503, 504)


def with_id(message: dict[str, Any]) -> dict[str, Any]:
    return message | {"id": message.get("id") or uuid4().hex}


def segment(fields: dict[str, Any], name: str) -> str:
    value = str(fields.pop(name, ""))
    if value in ("", ".", ".."):  # the URL would be another route's
        raise RemragError(f'{name}: give one that is not blank, "." or ".."', 400, name)
    return quote(value, safe="")


def decode(response: httpx2.Response) -> Any:
    kind = response.headers.get("Content-Type", "")
    if kind.startswith("application/problem+json"):
        problem, after = response.json(), response.headers.get("Retry-After", "")
        raise RemragError(problem.get("detail"), response.status_code, problem.get("field"), float(after) if after.isdigit() else None)
    if response.is_success and kind.startswith("application/json"):
        return response.json()
    if response.is_success and kind.startswith("application/x-ndjson"):
        return response.text
    detail = f"{response.url.path} answered {response.status_code}: {response.text[:200]!r}; check the URL, and remrag's /healthz"
    raise RemragError(detail, response.status_code)


def worth_retrying(error: BaseException) -> bool:
    return isinstance(error, RemragError) and error.transient and not isinstance(error.__cause__, httpx2.TimeoutException)


def pause(state: tenacity.RetryCallState) -> float:
    asked = getattr(state.outcome and state.outcome.exception(), "retry_after", None)
    return min(MAX_PAUSE, tenacity.wait_random_exponential(0.5)(state) if asked is None else asked)


class Base(Routes, Generic[HTTP]):
    _http: HTTP
    _http_type: type[HTTP]

    def __init__(self, url: str | None = None, key: str | None = None, *, timeout: float = 30, retries: int = 2) -> None:
        """The URL defaults to $REMRAG_URL or http://localhost:8000, and the key to $REMRAG_KEY. The timeout is in seconds."""
        self._url = url or os.environ.get("REMRAG_URL") or "http://localhost:8000"
        if not self._url.startswith(("http://", "https://")):
            raise ValueError("remrag's URL must begin with http:// or https://")
        key = (key or os.environ.get("REMRAG_KEY", "")).strip()
        self._timeout, self._retries = timeout, retries
        self._http = self._http_type(base_url=self._url, timeout=timeout, headers={"Authorization": f"Bearer {key}"} if key else None)

    def _prepare(self, method: str, path: str, fields: dict[str, Any]) -> tuple[httpx2.Request, dict[str, Any]]:
        """Returns the request, and the policy for sending it again."""
        fields = {name: value for name, value in fields.items() if value is not None}
        if path == "/ingest":  # the server stores an id once, which makes a retry safe
            fields = fields | {"messages": [with_id(m) for m in fields["messages"]]} if "messages" in fields else with_id(fields)
        url = re.sub(r"{(\w+)}", lambda found: segment(fields, found[1]), path)
        if method in ("GET", "DELETE"):
            request = self._http.build_request(method, url, params=fields)
        else:
            request = self._http.build_request(method, url, json=fields)
        stop = tenacity.stop_after_attempt(1 + self._retries if method == "GET" or path in REPEATABLE else 1)
        return request, {"stop": stop, "retry": tenacity.retry_if_exception(worth_retrying), "wait": pause, "reraise": True}

    @contextmanager
    def _reaching(self) -> Iterator[None]:
        host = self._http.base_url.netloc.decode()
        try:
            yield
        except httpx2.TimeoutException as error:
            raise RemragError(f"remrag at {host} gave no answer in {self._timeout} s; check its /healthz, or raise the timeout") from error
        except httpx2.RequestError as error:
            raise RemragError(f"cannot reach remrag at {host} ({error}); start `remrag serve`, or set REMRAG_URL") from error


class Client(Base[httpx2.Client]):
    """Talks to a remrag server. Threads may share it."""

    _http_type = httpx2.Client

    def request(self, method: str, path: str, /, **fields: Any) -> Any:
        """Calls any route, written as in /openapi.json. Each field goes to the path, the query or the body, as the route needs."""
        request, policy = self._prepare(method, path, fields)
        return tenacity.Retrying(**policy)(self._send, request)

    def _send(self, request: httpx2.Request) -> Any:
        with self._reaching():
            return decode(self._http.send(request))

    def close(self) -> None:
        self._http.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class AsyncClient(Base[httpx2.AsyncClient]):
    """The same as Client, with methods to await."""

    _http_type = httpx2.AsyncClient

    async def request(self, method: str, path: str, /, **fields: Any) -> Any:
        """See Client.request."""
        request, policy = self._prepare(method, path, fields)
        return await tenacity.AsyncRetrying(**policy)(self._send, request)

    async def _send(self, request: httpx2.Request) -> Any:
        with self._reaching():
            return decode(await self._http.send(request))

    async def close(self) -> None:
        await self._http.aclose()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()
