"""Read Slack's messages and clicks: who wrote which words, and whether they are for the bot."""

import re

from adapters.chats.slack.people import UserDirectory, display_name
from adapters.chats.slack.wire import Event, Post, Press
from imbridge.ports.chat import Attachment, Click, Message, MessageRef, Place, Quote

_BY_A_PERSON = (None, "file_share", "thread_broadcast", "me_message")
_MARKUP = re.compile(r"<([^<>|]*)(?:\|([^<>]*))?>")


def read(envelope: Event, people: UserDirectory) -> Message | None:
    """None for edits, bots, notices such as "joined the channel", and empty events."""
    post, bot = envelope.event, people.bot
    if post.subtype not in _BY_A_PERSON or post.edited or post.bot_id:
        return None
    if not post.user or post.user in (bot.user_id, "USLACKBOT"):
        return None
    mention = rf"<@{re.escape(bot.user_id)}(?:\|[^<>]*)?>"
    words, mentions = re.subn(rf"\A\s*{mention}[,:，：]?|{mention}[ \xa0]?", "", post.text or "")
    quotes = _forwards(post, people)
    if not (words.strip() or mentions or post.files or quotes):
        return None

    direct = post.channel_type == "im" or post.channel.startswith("D")
    root = post.thread_ts if post.thread_ts != post.ts else None
    attachments = tuple(
        Attachment(file.name or "file", address, file.mimetype or "", file.size)
        for file in post.files
        if not file.is_external and (address := file.url_private_download or file.url_private)
    )
    # Within an Enterprise Grid, a colleague may be of another workspace.
    colleagues_only = bot.enterprise_id and envelope.is_ext_shared_channel is False
    team = None if colleagues_only else post.user_team or post.team
    return Message(
        key=f"{post.channel}:{post.ts}",  # one post can come as `message` and as `app_mention`
        ref=MessageRef(
            Place(post.channel, thread=root or (None if direct else post.ts), direct=direct),
            post.ts,
        ),
        sender=people.person(post.user, team, display_name(post.user_profile)),
        text=as_typed(words, people).strip(),
        sent_at=float(post.ts),
        # Not `app_mention` as such: it also comes for a mention in a forwarded message.
        addressed=direct or mentions > 0 or post.parent_user_id == bot.user_id,
        replies_to=root,
        quotes=quotes,
        attachments=attachments,
        unsupported="external file" if len(attachments) < len(post.files) else None,
    )


def click(press: Press, envelope_id: str, people: UserDirectory) -> Click | None:
    if not press.actions:
        return None
    action, user = press.actions[0], press.user
    token = action.value or action.action_id
    key = f"{user.id}:{token}:{action.action_ts or press.trigger_id or envelope_id}"
    clicker = people.person(user.id, user.team_id, user.name or user.username)
    return Click(key, clicker, token, press.container.message_ts)


def quote(post: Post, people: UserDirectory) -> Quote:
    author_id = post.bot_id if post.bot_id and post.user != people.bot.user_id else post.user
    name = display_name(post.user_profile) or post.username
    files = [f"[{file.name}]" for file in post.files if file.name]
    return Quote(
        people.person(author_id or "", post.user_team or post.team, name),
        " ".join([as_typed(post.text or "", people), *files]).strip(),
        from_bridge=post.user == people.bot.user_id,
        id=post.ts,
    )


def as_typed(text: str, people: UserDirectory) -> str:
    """Undo what Slack does to a message: it escapes `&<>`, and wraps names and addresses."""
    unwrapped = _MARKUP.sub(lambda found: _unwrapped(found[1], found[2], people), text)
    return unwrapped.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")


def _unwrapped(target: str, label: str | None, people: UserDirectory) -> str:
    match target[:1]:
        case "@":
            return f"@{people.name(target[1:]) or label or target[1:]}"
        case "#":
            return f"#{label or target[1:]}"
        case "!":
            return label or f"@{target[1:]}"
    # Slack links whatever looks like a host or a mail address, `setup.py` and `git@host.org` too.
    if label and label in (target, target.partition(":")[2].removeprefix("//")):
        return label
    return f"{label} ({target})" if label else target


def _forwards(post: Post, people: UserDirectory) -> tuple[Quote, ...]:
    return tuple(
        Quote(
            people.person(forward.author_id or "", name=forward.author_name),
            as_typed(forward.text, people),
            from_bridge=forward.author_id == people.bot.user_id,
        )
        for forward in post.attachments
        if forward.text and (forward.is_share or forward.is_msg_unfurl)
    )
