"""What `imbridge doctor` says about a Slack app."""

from adapters.chats.slack import socket_mode
from adapters.chats.slack.api import Api
from imbridge.ports.chat import ChatError, Finding

_ESSENTIAL = ("app_mentions:read", "chat:write")
SCOPES = {
    "app_mentions:read": "see mentions",
    "chat:write": "post",
    "channels:history": "read threads in channels",
    "groups:history": "read threads in private channels",
    "mpim:history": "read threads in group messages",
    "im:history": "get direct messages",
    "im:write": "start a direct message",
    "files:read": "get files",
    "files:write": "send files",
    "reactions:write": "show that it took a request",
    "users:read": "show people's names",
}


async def diagnose(api: Api) -> list[Finding]:
    return [*await _scopes(api), await _socket(api)]


async def _scopes(api: Api) -> list[Finding]:
    listed = (await api.call("auth.test")).headers.get("x-oauth-scopes")
    if listed is None:
        return []
    granted = {scope.strip() for scope in listed.split(",")}
    return [
        Finding(
            False,
            f"without the scope {scope}, the bot cannot {use}",
            "Add it under OAuth & Permissions, then reinstall the app.",
            fatal=scope in _ESSENTIAL,
        )
        for scope, use in SCOPES.items()
        if scope not in granted
    ] or [Finding(True, "the app has every scope that it needs")]


async def _socket(api: Api) -> Finding:
    """Nothing is acknowledged, so Slack repeats any event that it sends here."""
    try:
        await (await socket_mode.connect(api)).close()
    except ChatError as error:
        fix = "Switch on Socket Mode in the app, and let websockets through HTTPS_PROXY if set."
        return Finding(False, str(error), fix)
    return Finding(True, "the socket connects")
