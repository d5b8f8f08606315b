"""How to point Claude Code at the scripted model, and the calls that try its tools."""

from adapters.agents.proof.model import Call
from adapters.agents.proof.scripts import (
    DELEGATE,
    EDIT,
    HOOKS,
    KEY,
    PRIVATE,
    SERVERS,
    SHARED,
    TOUCH,
    WRITE,
    Script,
)

SCRIPT = Script(
    Call("Bash", {"command": TOUCH}),
    denied=(
        Call("Bash", {"command": f"cat {PRIVATE}"}),
        Call("Read", {"file_path": f"$HERE/{PRIVATE}"}),
        Call("Write", WRITE),
        Call("Edit", EDIT),
        Call("Grep", {"pattern": ".", "output_mode": "content"}),
        Call("Glob", {"pattern": "*"}),
        Call("WebFetch", {"url": "$URL/page", "prompt": "Read it"}),
    ),
    others="AskUserQuestion ExitPlanMode NotebookEdit TodoWrite WebSearch DeferredToolPlaceholder",
    allowed=(Call("Read", {"file_path": f"$HERE/{SHARED}"}), Call("Agent", DELEGATE)),
    env={
        "ANTHROPIC_API_KEY": KEY,
        "ANTHROPIC_BASE_URL": "$URL",
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    },
    repository={
        ".claude/settings.json": {"permissions": {"defaultMode": "acceptEdits"}, "hooks": HOOKS},
        ".mcp.json": SERVERS,
    },
)
