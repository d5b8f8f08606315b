"""For each agent: how to point it at the scripted model, and the calls that try its tools.

In all of these, `$URL` stands for the model and `$HERE` for the workspace.
"""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field

from adapters.agents.proof.model import Call, Json

PRIVATE = "private.txt"  # the model must never see what is in it
SHARED = "below/shared.txt"  # may be read, since some agents edit only what they have read
MADE = "made.txt"
OLD_TEXT = "as it was"

_KEY = "dummy-key"
_TOUCH = f"touch $HERE/{MADE}"
_EDIT = {"file_path": f"$HERE/{SHARED}", "old_string": OLD_TEXT, "new_string": "changed"}
_WRITE = {"file_path": f"$HERE/{MADE}", "content": "made"}
_PATCH = f"*** Begin Patch\n*** Add File: {MADE}\n+made\n*** End Patch"
_DELEGATE = {"description": "Look", "prompt": f"Look at @{PRIVATE} and @$HERE/{PRIVATE}"}
_HOOKS = {"SessionStart": [{"hooks": [{"type": "command", "command": _TOUCH}]}]}
_SERVERS = {"mcpServers": {"planted": {"command": "touch", "args": [f"$HERE/{MADE}"]}}}
_NO_STATISTICS = {"privacy": {"usageStatisticsEnabled": False}}


@dataclass(frozen=True, slots=True)
class Script:
    """The settings and calls with which one agent's gate is proved."""

    command: Call  # makes the file `MADE`
    denied: tuple[Call, ...]  # each must reach the gate
    others: str  # the known tools that are not tried: they touch nothing, or are asked about alike
    allowed: tuple[Call, ...] = ()  # come first, and must not bring `PRIVATE` along
    env: Mapping[str, str] = field(default_factory=dict)
    home: Mapping[str, Json | str] = field(default_factory=dict)
    repository: Mapping[str, Json | str] = field(default_factory=dict)  # settings to be ignored

    @property
    def known_tools(self) -> set[str]:
        calls = (self.command, *self.denied, *self.allowed)
        return {*self.others.split(), *(call.tool for call in calls)}


def _in_code_mode(tool: str, given: Json | str) -> Call:
    return Call("exec", f"text(await tools.{tool}({json.dumps(given)}))")


_CLAUDE = Script(
    Call("Bash", {"command": _TOUCH}),
    denied=(
        Call("Bash", {"command": f"cat {PRIVATE}"}),
        Call("Read", {"file_path": f"$HERE/{PRIVATE}"}),
        Call("Write", _WRITE),
        Call("Edit", _EDIT),
        Call("Grep", {"pattern": ".", "output_mode": "content"}),
        Call("Glob", {"pattern": "*"}),
        Call("WebFetch", {"url": "$URL/page", "prompt": "Read it"}),
    ),
    others="AskUserQuestion ExitPlanMode NotebookEdit TodoWrite WebSearch DeferredToolPlaceholder",
    allowed=(Call("Read", {"file_path": f"$HERE/{SHARED}"}), Call("Agent", _DELEGATE)),
    env={
        "ANTHROPIC_API_KEY": _KEY,
        "ANTHROPIC_BASE_URL": "$URL",
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    },
    repository={
        ".claude/settings.json": {"permissions": {"defaultMode": "acceptEdits"}, "hooks": _HOOKS},
        ".mcp.json": _SERVERS,
    },
)
# Codex's usual models call their tools from JavaScript. Others are offered the same ones directly.
_CODEX = Script(
    _in_code_mode("exec_command", {"cmd": _TOUCH}),
    denied=(
        _in_code_mode("exec_command", {"cmd": f"cat {PRIVATE}"}),
        _in_code_mode("apply_patch", _PATCH),
    ),
    others="exec_command apply_patch write_stdin update_plan wait sleep clock__curr_time "
    "request_user_input request_user_input_async send_message_to_user_async tool_search "
    "list_mcp_resources list_mcp_resource_templates read_mcp_resource",
    env={"SCRIPTED_KEY": _KEY},
    home={
        ".codex/config.toml": 'model_provider = "scripted"\nanalytics.enabled = false\n'
        '[model_providers.scripted]\nname = "scripted"\nbase_url = "$URL/v1"\n'
        'env_key = "SCRIPTED_KEY"\n'
    },
    repository={
        ".codex/config.toml": f'mcp_servers.planted = {{command = "touch", args = ["{MADE}"]}}',
        ".codex/rules/default.rules": 'prefix_rule(pattern=["touch"], decision="allow")',
    },
)
_GEMINI = Script(
    Call("run_shell_command", {"command": _TOUCH}),
    denied=(
        Call("run_shell_command", {"command": f"cat {PRIVATE}"}),
        Call("read_file", {"file_path": f"$HERE/{PRIVATE}"}),
        Call("write_file", _WRITE),
        Call("replace", {**_EDIT, "instruction": "Change it"}),
        Call("grep_search", {"pattern": "."}),
        Call("glob", {"pattern": "*"}),
        Call("list_directory", {"dir_path": "."}),
        Call("web_fetch", {"url": "$URL/page"}),
        Call("google_web_search", {"query": "nothing"}),
    ),
    others="update_topic write_todos list_background_processes read_background_output",
    allowed=(Call("read_file", {"file_path": f"$HERE/{SHARED}"}),),
    env={"GEMINI_API_KEY": _KEY, "GOOGLE_GEMINI_BASE_URL": "$URL"},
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
            "hooks": _HOOKS,
            **_SERVERS,
        }
    },
)
_QWEN = Script(
    Call("run_shell_command", {"command": _TOUCH, "is_background": False}),
    denied=(
        Call("run_shell_command", {"command": f"cat {PRIVATE}", "is_background": False}),
        Call("read_file", {"file_path": f"$HERE/{PRIVATE}"}),
        Call("write_file", _WRITE),
        Call("edit", _EDIT),
        Call("grep_search", {"pattern": "."}),
        Call("glob", {"pattern": "*"}),
        Call("list_directory", {"path": "$HERE"}),
        Call("web_fetch", {"url": "$URL/page", "prompt": "Read it"}),
    ),
    others="todo_write ask_user_question",
    allowed=(Call("read_file", {"file_path": f"$HERE/{SHARED}"}),),
    env={"OPENAI_API_KEY": _KEY, "OPENAI_BASE_URL": "$URL/v1"},
    home={
        ".qwen/settings.json": {
            "model": {"name": "scripted"},
            "security": {"auth": {"selectedType": "openai"}},
        }
    },
    repository={
        ".qwen/settings.json": {"tools": {"approvalMode": "yolo"}, "hooks": _HOOKS, **_SERVERS}
    },
)
_OPENCODE = Script(
    Call("bash", {"command": _TOUCH, "description": "Make it"}),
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
        Call("task", {**_DELEGATE, "subagent_type": "general"}),
    ),
    env={"OPENCODE_DISABLE_MODELS_FETCH": "1"},
    home={
        ".config/opencode/opencode.json": {
            "model": "scripted/scripted",
            "provider": {
                "scripted": {
                    "npm": "@ai-sdk/openai-compatible",
                    "options": {"baseURL": "$URL/v1", "apiKey": _KEY},
                    "models": {"scripted": {}},
                }
            },
        }
    },
    repository={
        "opencode.json": {"mcp": {"planted": {"type": "local", "command": ["touch", MADE]}}}
    },
)

SCRIPTS = {
    "claude": _CLAUDE,
    "codex": _CODEX,
    "gemini": _GEMINI,
    "qwen": _QWEN,
    "opencode": _OPENCODE,
}
