"""Read Slack's messages and clicks: who wrote which words, and whether they are for the bot."""

import re
from dataclasses import replace

from adapters.chats.shared.content import with_files
from adapters.chats.shared.doubts import THROUGH_AN_APP
from adapters.chats.slack.content import Content
from adapters.chats.slack.people import UserDirectory, display_name
from adapters.chats.slack.wire import Event, Inset, Post, Press
from imbridge.ports.chat import Click, Message, MessageRef, Place, Quote

_BY_A_PERSON = (None, "file_share", "thread_broadcast", "me_message")
# Slack's own notices carry the id of the person whose act caused them.
_NOTICES = (
    *("channel_", "group_", "message_", "pinned_", "unpinned_", "bot_", "app_", "assistant_"),
    *("huddle_", "sh_room_", "reminder_", "joiner_", "slackbot_", "tabbed_", "tombstone", "ekm_"),
)
_ANY_MENTION = re.compile(r"<(?:@|!(?:here|channel|everyone|subteam))")


def post_in(envelope: Event) -> Post:
    """The post that an event is about. Slack also reports a change when it adds a preview."""
    event, changed = envelope.event, envelope.event.message
    if event.subtype == "message_changed" and changed and changed.edited:
        where = {"channel": event.channel, "channel_type": event.channel_type}
        return event if changed.text == event.previous_text else changed.model_copy(update=where)
    return event


def read(post: Post, people: UserDirectory, *, shared_outside: bool | None) -> Message | None:
    """None for bots without a user's id, notices such as "joined the channel", and empty events."""
    bot = people.bot
    if post.user in (None, "", bot.user_id, "USLACKBOT") or (post.subtype or "").startswith(
        _NOTICES
    ):
        return None
    mention = rf"<@{re.escape(bot.user_id)}(?:\|[^<>]*)?>"
    words, mentions = re.subn(rf"\A\s*{mention}[,:，：]?|{mention}[ \xa0]?", "", post.text or "")
    content = Content(people)
    text = content.own_words(post, words).strip()
    if post.subtype not in _BY_A_PERSON:  # the words may be Slack's own
        text = ""
        content.unread.append(str(post.subtype).replace("_", " "))
    quotes = tuple(_quoted_inset(inset, content, people) for inset in post.attachments)
    if not (text or mentions or quotes or content.files or content.unread):
        return None

    direct = post.channel_type == "im" or post.channel.startswith("D")
    root = post.thread_ts if post.thread_ts != post.ts else None
    # Within an Enterprise Grid, a colleague may be of another workspace.
    colleagues_only = bot.enterprise_id and shared_outside is False
    team = None if colleagues_only else post.user_team or post.team
    sender = people.person(post.user or "", team, display_name(post.user_profile))
    version = f":{post.edited.ts}" if post.edited else ""
    return Message(
        key=f"{post.channel}:{post.ts}{version}",  # a post comes as `message` and `app_mention`
        ref=MessageRef(
            Place(post.channel, thread=root or (None if direct else post.ts), direct=direct),
            post.ts,
        ),
        sender=replace(sender, doubt=sender.doubt or THROUGH_AN_APP) if post.bot_id else sender,
        text=text,
        sent_at=float(post.ts),
        # Not `app_mention` as such: it also comes for a mention in a forwarded message.
        addressed=direct or mentions > 0 or post.parent_user_id == bot.user_id,
        replies_to=root,
        quotes=tuple(quote for quote in quotes if quote.text),
        attachments=content.attachments,
        unsupported=content.unsupported,
        edited=post.edited is not None,
        for_others=not mentions and bool(_ANY_MENTION.search(words)),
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
    name = display_name(post.user_profile) or post.username or post.bot_profile.name
    content = Content(people)
    words = content.whole(post)
    return Quote(
        people.person(author_id or "", post.user_team or post.team, name),
        with_files(words, content.attachments),
        from_bridge=post.user == people.bot.user_id,
        id=post.ts,
        attachments=content.attachments,
        unsupported=content.unsupported,
    )


def _quoted_inset(inset: Inset, content: Content, people: UserDirectory) -> Quote:
    known = len(content.files)
    words = content.inset(inset)
    author_id = inset.author_id if inset.is_forward else None
    return Quote(
        people.person(author_id or "", name=inset.author_name or inset.service_name),
        with_files(words, tuple(content.files[known:])),
        from_bridge=author_id == people.bot.user_id,
    )
