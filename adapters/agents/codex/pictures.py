"""A tool with which Codex opens a picture. Its own is off, since it would read any file unasked."""

import base64
from pathlib import Path

from adapters.agents.codex.rpc import Json
from imbridge.ports.calls import Read, ToolCall

TOOL = "view_picture"
SPECIFICATION = {
    "type": "function",
    "name": TOOL,
    "description": "Open a picture whose path `imbridge-chat` has printed.",
    "inputSchema": {
        "type": "object",
        "properties": {"path": {"type": "string"}},
        "required": ["path"],
        "additionalProperties": False,
    },
}
NOT_ONE = "That is not one of the latest pictures from `imbridge-chat`."


def picture_path(request: Json, folder: str) -> Path | None:
    """Only in the folder that no command can write to, and so none can put a link in."""
    match request:
        case {"tool": str(tool), "arguments": {"path": str(given)}} if tool == TOOL and folder:
            path = Path(given.strip())
            if path.is_relative_to(folder) and ".." not in path.parts and path.suffix == ".png":
                return path
    return None


def picture_call(request: Json, path: Path, workspace: str) -> ToolCall:
    return ToolCall(request["callId"], TOOL, Read((str(path),)), workspace)


def picture_reply(path: Path) -> Json:
    try:
        content = path.read_bytes()
    except (OSError, ValueError):
        content = b""
    if not content.startswith(b"\x89PNG"):
        return refusal(NOT_ONE)
    url = f"data:image/png;base64,{base64.b64encode(content).decode()}"
    return {"success": True, "contentItems": [{"type": "inputImage", "imageUrl": url}]}


def refusal(reason: str) -> Json:
    return {"success": False, "contentItems": [{"type": "inputText", "text": reason}]}
