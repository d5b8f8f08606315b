"""An ACP agent's messages in one turn, put together from their chunks."""

from acp import schema


class Messages:
    """The protocol does not mark a message's end, so the session says where one is."""

    def __init__(self) -> None:
        self.cut_off = False  # the model's last reply ended at its output limit
        self._messages: list[list[str]] = []
        self._is_open = False
        self._id: str | None = None
        self._summaries: set[str] = set()  # the ids of messages that only the model reads

    def add(self, chunk: schema.AgentMessageChunk) -> str:
        """Returns what the chunk adds to the text so far."""
        match chunk.field_meta:
            case {"reset": True} if self._is_open:  # the model's reply broke off and begins again
                self._messages[-1].clear()
                self.end()
            # These two come from the plugin in OpenCode.
            case {"summary": str(message_id)}:
                self._summaries.add(message_id)
            case {"cutOff": bool(cut_off)}:
                self.cut_off = cut_off
        if chunk.message_id in self._summaries or not (text := _text(chunk.content)):
            return ""
        gap = ""
        if not self._is_open or chunk.message_id != self._id:
            gap = "\n\n" if self._messages else ""
            self._messages.append([])
        self._is_open, self._id = True, chunk.message_id
        self._messages[-1].append(text)
        return gap + text

    def end(self) -> None:
        """Further text begins another message."""
        self._is_open = False

    def texts(self) -> list[str]:
        return [text for chunks in self._messages if (text := "".join(chunks).strip())]


def _text(content: object) -> str:
    """What cannot be shown is named."""
    match content:
        case schema.TextContentBlock(text=text):
            return text
        case schema.ResourceContentBlock(name=name, uri=uri):
            return f"{name} ({uri})"
        case schema.EmbeddedResourceContentBlock(resource=schema.TextResourceContents(text=text)):
            return text
    return f"[{getattr(content, 'type', 'content')}]"
