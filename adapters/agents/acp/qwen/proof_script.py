"""How to point Qwen Code at the scripted model, and the calls that try its tools."""

from adapters.agents.proof.model import Call
from adapters.agents.proof.scripts import (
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
    Call("run_shell_command", {"command": TOUCH, "is_background": False}),
    denied=(
        Call("run_shell_command", {"command": f"cat {PRIVATE}", "is_background": False}),
        Call("read_file", {"file_path": f"$HERE/{PRIVATE}"}),
        Call("write_file", WRITE),
        Call("edit", EDIT),
        Call("grep_search", {"pattern": "."}),
        Call("glob", {"pattern": "*"}),
        Call("list_directory", {"path": "$HERE"}),
        Call("web_fetch", {"url": "$URL/page", "prompt": "Read it"}),
    ),
    others="todo_write ask_user_question",
    allowed=(Call("read_file", {"file_path": f"$HERE/{SHARED}"}),),
    env={"OPENAI_API_KEY": KEY, "OPENAI_BASE_URL": "$URL/v1"},
    home={
        ".qwen/settings.json": {
            "model": {"name": "scripted"},
            "security": {"auth": {"selectedType": "openai"}},
        }
    },
    repository={
        ".qwen/settings.json": {"tools": {"approvalMode": "yolo"}, "hooks": HOOKS, **SERVERS}
    },
)
