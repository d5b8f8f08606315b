"""The part of the Slack stand-in for status, the Stop button and streams."""

import html
import re

from tests.fakes.chat import Posted
from tests.fakes.slack_blocks import Invalid

SESSIONS, STATUS, STREAMS = "agents.sessions.setStatus", "assistant.threads.setStatus", "streams"
FEATURES = {  # by method
    SESSIONS: SESSIONS,
    STATUS: STATUS,
    **dict.fromkeys(("chat.startStream", "chat.appendStream", "chat.stopStream"), STREAMS),
}
PING = re.compile(r"<[@!][^>\u2060]*>|(?<!\w)@\w+|!\[\]\(@\w+\)")
LINK = re.compile(r"\w+://\S+|\]\(\S+\)")


class SlackFeatures:
    """An app has none of them unless a test adds to `features`."""

    def __init__(self):
        super().__init__()
        self.features = set()
        self.statuses = []  # (thread, status), of either kind
        self.streaming = set()  # ids of the messages that can be extended
        self.streamed = {}  # all that each was ever sent

    def press_stop(self, user, sent):
        where = {"channel": sent.room, "thread_ts": sent.thread, "event_ts": self._stamp()}
        stopped, self.streaming = [*self.streaming], set()
        self.push(
            {
                "type": "agent_session_stopped",
                "user": user,
                "streaming_message_ts": stopped,
                **where,
            }
        )

    def _agents_sessions_set_status(self, fields):
        if fields["status"] not in ("active", "processing", "suspended", "closed"):
            raise Invalid("invalid_status", fields["status"])
        return self._assistant_threads_set_status(fields)

    def _assistant_threads_set_status(self, fields):
        if not {"channel_id", "thread_ts", "status"} <= fields.keys():
            raise Invalid("invalid_arguments", "a status belongs to a thread")
        self.statuses.append((fields["thread_ts"], fields["status"]))
        self.changed()
        return {}

    def _chat_start_stream(self, fields):
        if not {"thread_ts", "recipient_user_id", "recipient_team_id"} <= fields.keys():
            raise Invalid("invalid_arguments", "a stream needs its thread and its reader")
        message = Posted(self._stamp(), fields["channel"], "", fields["thread_ts"])
        self._extend(message, fields["markdown_text"])
        self.streaming.add(message.id)
        self._publish(message, text=message.text)
        return {"channel": message.room, "ts": message.id}

    def _chat_append_stream(self, fields):
        self._extend(self.find(fields["channel"], fields["ts"]), fields["markdown_text"])
        return {}

    def _chat_stop_stream(self, fields):
        self.streaming.remove(fields["ts"])
        return {}

    def _extend(self, message, markdown):
        if not 0 < len(markdown) <= 12_000:
            raise Invalid("msg_too_long", "a piece has 1 to 12,000 characters")
        whole = self.streamed[message.id] = self.streamed.get(message.id, "") + markdown
        message.text = whole.replace("\u2060", "")
        message.pings, message.links = PING.findall(html.unescape(whole)), LINK.findall(whole)
        self.changed()
