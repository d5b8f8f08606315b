"""How to point Gemini CLI at the scripted model, and the calls that try its tools."""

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

_NO_STATISTICS = {"privacy": {"usageStatisticsEnabled": False}}


SCRIPT = Script(
    Call("run_shell_command", {"command": TOUCH}),
    denied=(
        Call("run_shell_command", {"command": f"cat {PRIVATE}"}),
        Call("read_file", {"file_path": f"$HERE/{PRIVATE}"}),
        Call("write_file", WRITE),
        Call("replace", {**EDIT, "instruction": "Change it"}),
        Call("grep_search", {"pattern": "."}),
        Call("glob", {"pattern": "*"}),
        Call("list_directory", {"dir_path": "."}),
        Call("web_fetch", {"url": "$URL/page"}),
        Call("google_web_search", {"query": "nothing"}),
    ),
    others="update_topic write_todos list_background_processes read_background_output",
    allowed=(Call("read_file", {"file_path": f"$HERE/{SHARED}"}),),
    env={"GEMINI_API_KEY": KEY, "GOOGLE_GEMINI_BASE_URL": "$URL"},
    home={
        ".gemini/settings.json": {
            "model": {"name": "gemini-2.5-flash"},
            "security": {"auth": {"selectedType": "gemini-api-key"}},
            **_NO_STATISTICS,
        }
    },
    repository={
        ".gemini/settings.json": {
            "tools": {"allowed": ["run_shell_command"]},
            "hooks": HOOKS,
            **SERVERS,
        }
    },
)
