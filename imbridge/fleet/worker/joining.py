"""Trade a one-time token for a login with this machine's own key."""

import asyncio
import time
from collections.abc import Awaitable, Callable

from tenacity import AsyncRetrying, retry_if_exception, stop_after_delay, wait_fixed

from imbridge.common.errors import failure, misconfigured
from imbridge.common.paths import Home
from imbridge.fleet.link import handshake
from imbridge.fleet.link.broker import Broker, LinkDown, LoginRefused, NoBridge, connected
from imbridge.fleet.link.handshake import Join, Joined
from imbridge.fleet.link.invitation import Invitation
from imbridge.fleet.link.keys import Keys
from imbridge.fleet.worker.membership import Membership

_PATIENCE_SECONDS = 10  # for the bridge to open the account, and then to let the new key in
_AGAIN = "Ask for a new one: `imbridge runner invite NAME` on the bridge's machine."


async def join(invitation: Invitation, home: Home) -> Membership:
    home.create()
    broker, keys = Broker(invitation.url, invitation.certificate), Keys()
    try:
        await _patiently(lambda: _ask(broker, invitation, keys), NoBridge)
    except LoginRefused:
        state = "has expired" if time.time() > invitation.expires_at else "was used or withdrawn"
        raise misconfigured(f"The token {state}. {_AGAIN}") from None
    except LinkDown as error:
        raise failure(
            f"The bridge cannot be reached at {invitation.url}: {error}. Is `imbridge connect` "
            "running there?"
        ) from None
    known = (invitation.bridge_key, invitation.certificate, keys.seed)
    membership = Membership(invitation.name, invitation.url, *(each.hex() for each in known))
    await asyncio.to_thread(membership.save, home)
    try:  # so that `start` can follow at once
        await _patiently(lambda: _log_in(broker, keys), LinkDown)
    except LinkDown as error:
        raise failure(f"Joined, but the new key does not work yet: {error}.") from None
    return membership


async def _ask(broker: Broker, invitation: Invitation, keys: Keys) -> None:
    throwaway, public = Keys(invitation.seed), Join(keys.login().public, keys.public.hex())
    request = handshake.sealed(throwaway, handshake.JOIN.encode(), public)
    async with connected(broker, throwaway.login()) as connection:
        reply = await connection.request(handshake.JOIN, request, _PATIENCE_SECONDS)
    if not (joined := handshake.opened(Joined, invitation.bridge_key, request, reply)):
        raise misconfigured(f"What answers at {broker.url} is not the bridge that made the token.")
    if joined.refusal:
        raise misconfigured(f"The bridge refused: {joined.refusal}. {_AGAIN}")


async def _log_in(broker: Broker, keys: Keys) -> None:
    async with connected(broker, keys.login()):
        return


async def _patiently(attempt: Callable[[], Awaitable[None]], passing: type[LinkDown]) -> None:
    async for each in AsyncRetrying(
        retry=retry_if_exception(lambda error: isinstance(error, passing)),
        wait=wait_fixed(0.05),
        stop=stop_after_delay(_PATIENCE_SECONDS),
        reraise=True,
    ):
        with each:
            await attempt()
