"""`pr` and `push`. Each only asks: the card that follows decides."""

from imbridge.chat.command import ChatCommand, Reply
from imbridge.chat.context import MessageContext
from imbridge.ports.phrase import phrase
from imbridge.ports.publishing import Publish


def _publish(context: MessageContext, wish: Publish) -> Reply:
    context.submit(wish.command, "publish", context.require_task(), wish)
    return []


COMMANDS = (
    ChatCommand(
        ("pr",),
        "pr[: TITLE]",
        phrase("open a pull request, or add to this task's"),
        lambda context, title: _publish(context, Publish(True, title)),
        text_after_colon=True,
    ),
    ChatCommand(
        ("push", "推送"),
        "push",
        phrase("push this task's branch"),
        lambda context, _: _publish(context, Publish(False)),
    ),
)
