"""How to point OpenCode at the scripted model, and the calls that try its tools."""

from adapters.agents.proof.model import Call
from adapters.agents.proof.scripts import (
    DELEGATE,
    KEY,
    MADE,
    OLD_TEXT,
    PRIVATE,
    SHARED,
    TOUCH,
    Script,
)

SCRIPT = Script(
    Call("bash", {"command": TOUCH, "description": "Make it"}),
    denied=(
        Call("bash", {"command": f"> {MADE}", "description": "Make it"}),
        Call("read", {"filePath": f"$HERE/{PRIVATE}"}),
        Call("write", {"filePath": f"$HERE/{MADE}", "content": "made"}),
        Call("edit", {"filePath": f"$HERE/{SHARED}", "oldString": OLD_TEXT, "newString": "new"}),
        Call("grep", {"pattern": "."}),
        Call("glob", {"pattern": "*"}),
        Call("webfetch", {"url": "$URL/page"}),
    ),
    others="todowrite apply_patch",
    allowed=(
        Call("read", {"filePath": f"$HERE/{SHARED}"}),
        Call("task", {**DELEGATE, "subagent_type": "general"}),
    ),
    env={"OPENCODE_DISABLE_MODELS_FETCH": "1"},
    home={
        ".config/opencode/opencode.json": {
            "model": "scripted/scripted",
            "provider": {
                "scripted": {
                    "npm": "@ai-sdk/openai-compatible",
                    "options": {"baseURL": "$URL/v1", "apiKey": KEY},
                    "models": {"scripted": {}},
                }
            },
        }
    },
    repository={
        "opencode.json": {"mcp": {"planted": {"type": "local", "command": ["touch", MADE]}}}
    },
)
