"""What the forges' REST APIs share: a token, pages, ETags, rate limits and errors."""

import json
import time
from collections import OrderedDict
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from functools import cache
from typing import TypeVar, cast

import aiohttp
from pydantic import TypeAdapter, ValidationError
from yarl import URL

from adapters.chats.shared.web import new_session, reaching, read_at_most
from imbridge.ports.chat import ChatError
from imbridge.ports.forge import BadToken, Forbidden, ForgeError, NoAnswer, NotFound, RateLimited

T = TypeVar("T")

_MOST_PAGES = 30
_LARGEST_ANSWER = 16 * 10**6
_LARGEST_CACHE = 8 * 10**6
_LOG_TAIL = 256_000  # bytes; a job's clean-up may come after its error
_LONGEST_REASON = 300
_REASON_KEYS = ("message", "errors", "error_description")
_MOST_REDIRECTS = 3
_LONGEST_WAIT = 3600
_USUAL_WAIT = 60  # what GitHub asks for when it names no time
_ERRORS: dict[int, type[ForgeError]] = {401: BadToken, 403: Forbidden, 404: NotFound, 408: NoAnswer}


@dataclass(frozen=True, slots=True)
class _Answer:
    content: bytes
    etag: str
    has_next: bool


class Rest:
    """A client for the paths below one address."""

    def __init__(self, root: str, headers: Mapping[str, str], page_size: tuple[str, int]) -> None:
        """`headers` hold the token. `page_size` is the parameter's name and its value."""
        self._root = root
        self._headers = headers
        self._page_size = page_size
        self._session = new_session()
        self._cache: OrderedDict[URL, _Answer] = OrderedDict()

    async def get(self, kind: type[T], path: str, **query: str | int) -> T:
        return _parsed(kind, (await self._read(self._url(path, query))).content)

    async def pages(
        self, kind: type[T], path: str, *, within: str = "", **query: str | int
    ) -> list[T]:
        """The items of all pages. `within` is their key, if a page is an object."""
        name, size = self._page_size
        items: list[T] = []
        for page in range(1, _MOST_PAGES + 1):
            answer = await self._read(self._url(path, {**query, name: size, "page": page}))
            listed = _parsed(object, answer.content)
            if within and isinstance(listed, dict):
                listed = listed.get(within)
            if not isinstance(listed := listed or [], list):
                raise _not_understood()
            items += (_checked(kind, item) for item in listed)
            # A full page keeps its ETag, and so its old links, when a next one begins.
            if not answer.has_next and len(listed) != size:
                break
        return items

    async def post(self, kind: type[T], path: str, body: Mapping[str, object]) -> T:
        async with self._request("POST", self._url(path, {}), body=body) as response:
            return _parsed(kind, await read_at_most(response, _LARGEST_ANSWER))

    async def tail(self, path: str) -> str:
        """The end of a text of any length, which may be kept on another host."""
        end = b""
        async with self._request("GET", self._url(path, {}), may_leave=True) as response:
            async for chunk in response.content.iter_chunked(2**16):
                end = (end + chunk)[-_LOG_TAIL:]
        return end.decode("utf-8-sig", errors="replace")

    async def close(self) -> None:
        await self._session.close()

    def _url(self, path: str, query: Mapping[str, str | int]) -> URL:
        return URL(self._root + path, encoded=True).with_query(query)

    async def _read(self, url: URL) -> _Answer:
        known = self._cache.get(url)
        condition = {"If-None-Match": known.etag} if known else {}
        async with self._request("GET", url, condition) as response:
            if known and response.status == 304:
                answer = known
            else:
                content = await read_at_most(response, _LARGEST_ANSWER)
                answer = _Answer(
                    content, response.headers.get("ETag", ""), "next" in response.links
                )
        self._cache.pop(url, None)
        if answer.etag:
            self._cache[url] = answer
        if answer is not known:
            size = sum(len(each.content) for each in self._cache.values())
            while size > _LARGEST_CACHE:
                size -= len(self._cache.popitem(last=False)[1].content)
        return answer

    @asynccontextmanager
    async def _request(
        self,
        method: str,
        url: URL,
        condition: Mapping[str, str] | None = None,
        *,
        body: Mapping[str, object] | None = None,
        may_leave: bool = False,
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        """Redirects are followed here, so that the token never goes with one to another host."""
        home = url.origin()
        try:
            with reaching(str(home)):
                for _ in range(_MOST_REDIRECTS + 1):
                    headers = {**self._headers, **(condition or {})} if url.origin() == home else {}
                    async with self._session.request(
                        method,
                        url,
                        headers=headers,
                        json=body,
                        allow_redirects=False,
                    ) as response:
                        if response.status not in (301, 302, 303, 307, 308):
                            await _check(response)
                            yield response
                            return
                        url = url.join(URL(response.headers.get("Location", ""), encoded=True))
                    secure = url.scheme in ("https", home.scheme)
                    if url.origin() != home and not (may_leave and secure):
                        raise ForgeError(f"it redirects to {url.origin()}, which is not followed")
                    if body and response.status not in (307, 308):
                        raise ForgeError("the repository has moved")
                raise ForgeError("it redirects too many times")
        except ChatError as error:
            raise NoAnswer(str(error)) from None


async def _check(response: aiohttp.ClientResponse) -> None:
    if (status := response.status) < 400:
        return
    reason = _reason(await read_at_most(response, _LARGEST_ANSWER)) or f"HTTP {status}"
    if status == 429 or (status == 403 and "rate limit" in reason.lower()):
        raise RateLimited(min(max(_wait(response.headers), 1), _LONGEST_WAIT))
    raise _ERRORS.get(status, NoAnswer if status >= 500 else ForgeError)(reason)


def _wait(headers: Mapping[str, str]) -> float:
    if (seconds := headers.get("Retry-After", "")).isdecimal():
        return int(seconds)
    for prefix in ("X-RateLimit", "RateLimit"):
        reset = headers.get(f"{prefix}-Reset", "")
        if headers.get(f"{prefix}-Remaining") == "0" and reset.isdecimal():
            now = time.time()
            with suppress(ValueError):  # the forge's own time, since this machine's may be wrong
                now = parsedate_to_datetime(headers.get("Date", "")).timestamp()
            return int(reset) - now + 1
    return _USUAL_WAIT


def _reason(content: bytes) -> str:
    """Empty unless it is JSON: a proxy's page of HTML explains nothing."""
    try:
        return "; ".join(_sentences(json.loads(content)))[:_LONGEST_REASON]
    except (ValueError, RecursionError):
        return ""


def _sentences(error: object) -> list[str]:
    match error:
        case str() if error:
            return [" ".join(error.split())]
        case list():
            return [sentence for each in error for sentence in _sentences(each)]
        case {"field": str(name), "code": str(code), **more} if "message" not in more:
            return [f"{name} is {code}"]
        case dict(fields):
            if known := [fields[key] for key in _REASON_KEYS if key in fields]:
                return _sentences(known)
            return [f"{key}: {each}" for key in fields for each in _sentences(fields[key])]
    return []


def _parsed(kind: type[T], content: bytes) -> T:
    try:
        return _checked(kind, json.loads(content))
    except (ValueError, RecursionError):
        raise _not_understood() from None


def _checked(kind: type[T], value: object) -> T:
    try:
        return cast(T, _adapter(cast(type, kind)).validate_python(value))
    except ValidationError:
        raise _not_understood() from None


def _not_understood() -> NoAnswer:
    return NoAnswer("its answer is not that of this kind of forge: check `kind` and `api_url`")


@cache
def _adapter(kind: type) -> TypeAdapter[object]:
    return TypeAdapter(kind)
