"""What `imbridge doctor` says about a Feishu app."""

from yarl import URL

from adapters.chats.feishu.api import Api, Rejected
from adapters.chats.feishu.scopes import SCOPES
from adapters.chats.feishu.wire import Bot
from adapters.chats.shared import web
from adapters.chats.shared.wire import Wire
from imbridge.ports.chat import BadCredentials, ChatError, Finding

_GRANTED = 1
_PUBLISH = "then publish a version (版本管理与发布)."


class _Grant(Wire):
    scope_name: str
    grant_status: int = 0
    scope_type: str = "tenant"


class _Grants(Wire):
    scopes: tuple[_Grant, ...] = ()


async def diagnose(api: Api, bot: Bot) -> list[Finding]:
    findings = [*await _scopes(api), await _socket(api)]
    if not bot.is_enabled:
        fix = f"Add the Bot feature (机器人), {_PUBLISH} An administrator may have to approve it."
        findings.insert(0, Finding(False, "the app is not enabled", fix))
    return findings


async def _scopes(api: Api) -> list[Finding]:
    try:
        grants = (await api.call("GET", "/application/v6/scopes", _Grants)).scopes
    except Rejected as refusal:
        fix = "Compare them with docs/feishu.md."
        return [Finding(False, f"the permissions could not be listed: {refusal}", fix, fatal=False)]
    own = (grant for grant in grants if grant.scope_type == "tenant")
    granted = {grant.scope_name for grant in own if grant.grant_status == _GRANTED}
    return [
        Finding(
            False,
            f"without the permission {name}, the bot cannot {scope.use}",
            f"Add it under Permissions (权限管理), {_PUBLISH}",
            fatal=scope.essential,
        )
        for name, scope in SCOPES.items()
        if granted.isdisjoint((name, *scope.others))
    ] or [Finding(True, "the app has every permission that it needs")]


async def _socket(api: Api) -> Finding:
    """No connection is opened, since Feishu would send it some of the bridge's events."""
    try:
        address = (await api.endpoint()).url
        with web.reaching("Feishu's socket"):
            origin = URL(address).origin()
            host = origin.with_scheme(origin.scheme.replace("ws", "http"))
            async with api.session.get(host, allow_redirects=False):
                pass  # any answer will do
    except BadCredentials:
        raise
    except ChatError as error:
        fix = "Only a custom app has the long connection. Let its host through HTTPS_PROXY, if set."
        return Finding(False, str(error), fix)
    return Finding(True, "the long connection's host answers; `doctor --send-card` tests events")
