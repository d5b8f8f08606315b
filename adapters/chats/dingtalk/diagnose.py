"""What `imbridge doctor` checks on DingTalk."""

from collections.abc import Awaitable

from adapters.chats.dingtalk.api import Api, Rejected
from adapters.chats.dingtalk.cards import Cards
from adapters.chats.dingtalk.outbound import Outbound
from adapters.chats.dingtalk.render import Outgoing, render
from adapters.chats.dingtalk.settings import CardStyleName
from approvals_cards import Card
from imbridge.ports.chat import ChatError, Finding, Place

# Connections to a topic share its events at random, so the test takes one that a robot never uses.
_IDLE_TOPIC = "/v1.0/graph/api/invoke"
_NOWHERE = "imbridge-doctor"


async def diagnose(
    api: Api, outbound: Outbound, cards: Cards, style: CardStyleName | None
) -> list[Finding]:
    card = Outgoing.model_validate_json(render(Card(_NOWHERE), style)[0].payload)
    for_cards = "AICard.Instance.Write" if style == "a2ui" else "Card.Instance.Write"
    message = {"title": _NOWHERE, "text": _NOWHERE}
    return [
        await _socket(api),
        await _permission("qyapi_robot_sendmsg", outbound.send_markdown(Place(_NOWHERE), message)),
        await _permission(for_cards, cards.update(_NOWHERE, card)),
    ]


async def _socket(api: Api) -> Finding:
    try:
        await (await api.connect(_IDLE_TOPIC)).close()
    except ChatError as error:
        fix = "Allow outgoing WebSocket connections to *.dingtalk.com, or set HTTPS_PROXY."
        return Finding(False, str(error), fix)
    return Finding(True, "the socket connects")


async def _permission(name: str, attempt: Awaitable[object]) -> Finding:
    """No API lists an app's permissions, but a call to nowhere is refused for them first."""
    try:
        await attempt
    except Rejected as error:
        if "PermissionDenied" in error.code:
            fix = f"Add {name} under Permissions at https://open-dev.dingtalk.com, then publish."
            return Finding(False, f"the app lacks the permission {name}", fix)
        if "AccessDenied" in error.code:
            return Finding(False, str(error), "Check the app's security settings (安全设置).")
    except ChatError as error:
        return Finding(False, f"could not check {name}: {error}", "Try again.", fatal=False)
    return Finding(True, f"the app has the permission {name}")
