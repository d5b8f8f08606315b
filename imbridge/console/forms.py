"""Read a request's form, within the limits."""

import asyncio
from http import HTTPStatus

from aiohttp import web
from aiohttp.http import HttpProcessingError

from imbridge.console.visit import Refusal
from imbridge.ports.chat import File
from imbridge.ports.phrase import phrase

_READ_SECONDS = 120


async def read_form(request: web.Request, limit: int) -> tuple[dict[str, str], tuple[File, ...]]:
    """The fields, and the files. `limit` is in bytes, for all of them together."""
    too_large = Refusal(
        HTTPStatus.REQUEST_ENTITY_TOO_LARGE,
        phrase("This is too large. The limit is {size} MB.", size=f"{limit / 10**6:g}"),
    )
    if (request.content_length or 0) > limit:
        raise too_large
    try:
        async with asyncio.timeout(_READ_SECONDS):
            form = await request.clone(client_max_size=limit).post()
    except web.HTTPRequestEntityTooLarge:
        raise too_large from None
    except (TimeoutError, ValueError, LookupError, ConnectionError, HttpProcessingError):
        reason = phrase("The form did not arrive whole. Send it again.")
        raise Refusal(HTTPStatus.BAD_REQUEST, reason) from None
    fields = {name: value for name, value in form.items() if isinstance(value, str)}
    uploads = [value for value in form.values() if isinstance(value, web.FileField)]
    return fields, await asyncio.to_thread(_read, uploads) if uploads else ()


def _read(uploads: list[web.FileField]) -> tuple[File, ...]:
    files = []
    for upload in uploads:
        with upload.file as content:
            files.append(File(upload.filename, content.read()))
    return tuple(files)
