"""The permissions that the app needs."""

from typing import NamedTuple


class Scope(NamedTuple):
    """A permission, and what the bot cannot do without it."""

    use: str
    essential: bool = False
    others: tuple[str, ...] = ()  # any of these serves as well


SCOPES = {
    "im:message.group_at_msg:readonly": Scope(
        "see mentions", True, ("im:message.group_at_msg", "im:message.group_msg")
    ),
    "im:message:send_as_bot": Scope("post", True, ("im:message",)),
    "im:message.p2p_msg:readonly": Scope("get direct messages", others=("im:message.p2p_msg",)),
    "im:message:readonly": Scope("read quotes or get files", others=("im:message",)),
    "im:message.group_msg": Scope("read threads"),
    "im:resource": Scope("send files", others=("im:resource:upload",)),
    "im:message.reactions:write_only": Scope("show that it took a request", others=("im:message",)),
    "contact:contact.base:readonly": Scope(
        "look people up", others=("contact:contact:readonly_as_app",)
    ),
    "contact:user.base:readonly": Scope(
        "show people's names", others=("contact:contact:readonly_as_app",)
    ),
}
