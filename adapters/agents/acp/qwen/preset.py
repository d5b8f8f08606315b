"""Alibaba's Qwen Code."""

import json
import re
from pathlib import Path

from adapters.agents import homes
from adapters.agents.acp import owner
from adapters.agents.acp.preset import EFFORTS, Json, PermissionRequest, Preset
from adapters.agents.programs import command_line
from imbridge.ports.agent import Launch, Question, SkillFolder, Traits
from imbridge.ports.calls import Action, Fetch, Other, Read, Run, ToolCall
from imbridge.ports.process import Program

_INHERITED = (
    *("OPENAI_*", "DASHSCOPE_*", "BAILIAN_*", "QWEN_HOME", "QWEN_MODEL", "QWEN_OAUTH"),
    *("QWEN_DEFAULT_AUTH_TYPE", "QWEN_CODE_MAX_OUTPUT_TOKENS"),
)
_CARRIED_OVER = ("model", "modelProviders", "fastModel", "env", "proxy", "$version")
_QWEN_URLS = ("https://dashscope.aliyuncs.com", "https://chat.qwen.ai", "https://portal.qwen.ai")
_ASKED = (
    *("run_shell_command", "read_file", "grep_search", "glob", "list_directory"),
    *("edit", "write_file", "web_fetch"),
)
# `tools.core` is an allow-list for only some of its tools, and no rule matches all the others.
# The proof finds those of a new version. These are also named, since settings can bring them out.
_TURNED_OFF = (
    # A subagent or a skill from the repository can bring its own approval mode, rules and hooks.
    *("agent", "skill", "workflow", "list_agents", "send_message", "task_stop", "exec"),
    *("enter_plan_mode", "exit_plan_mode", "enter_worktree", "exit_worktree"),
    *("tool_search", "tool_call", "get_goal", "update_goal", "propose_goal", "report_findings"),
    *("artifact", "record_artifact", "record_source", "image_gen", "display_image"),
)
_GATE: Json = {
    "tools": {
        "approvalMode": "default",
        "core": (*_ASKED, "todo_write"),
        "todoWrite": {"enabled": True},
        "sandbox": False,
        "shell": {"enableInteractiveShell": False},  # on a terminal it can lose the last output
    },
    "security": {"folderTrust": {"enabled": True}},
    "disableAllHooks": True,
    "memory": {
        "enableManagedAutoMemory": False,
        "enableManagedAutoDream": False,
        "enableAutoSkill": False,
    },
    "skills": {"disabledLevels": ("project", "user", "extension", "bundled")},
    "ui": {"enableFollowupSuggestions": False},  # a model call after each turn, which nobody sees
    "experimental": {"cron": False, "emitToolUseSummaries": False},
    "general": {"enableAutoUpdate": False},
    "privacy": {"usageStatisticsEnabled": False},
}
_MAY_LEAD_OUT = re.compile(r"\.\.|\\\.\\\.|(^|[{,])[/~]")


class Qwen(Preset):
    """The preset for Qwen Code."""

    name = "Qwen Code"
    # No `compact`: a repository can replace `/compress` with a command that reads any file.
    traits = Traits(
        gated=True,
        binary="qwen",
        tested_versions=("0.15.10", "0.15.10"),
        images=True,
        weaker_when_contained=None,
        skill_folders=(SkillFolder(".qwen", ".qwen", "QWEN_HOME"), homes.SHARED_SKILLS),
        efforts=EFFORTS,
    )
    oldest_version = "0.15.0"
    instruction_files = ("QWEN.md",)
    login_command = "qwen"
    required_mode = "default"
    takes_brief = takes_model = takes_effort = uses_bash = True

    def program(self, launch: Launch) -> Program:
        folders = launch.folders
        owners = homes.owners_folder(launch.launcher.environment(_INHERITED), "QWEN_HOME", ".qwen")
        settings = owner.carried_over(owners / "settings.json", _CARRIED_OVER)
        inherit = (*_INHERITED, *owner.named_variables(settings))
        env = launch.launcher.environment(inherit)
        saved = owner.saved_variables(owners, inherit, env)

        if launch.effort:
            _set_effort(settings, launch.effort)

        home = homes.new_home(folders, "qwen")
        (home / "settings.json").write_text(json.dumps(settings))
        (home / "projects").symlink_to(homes.lasting_folder(folders, "qwen-projects"))
        owner.write_context(home / "QWEN.md", owners, launch)
        gate, trust = folders.settings / "qwen-gate.json", folders.settings / "qwen-trust.json"
        rules = {"ask": _ASKED, "deny": (*_TURNED_OFF, *launch.unknown_tools)}
        gate.write_text(json.dumps({**_GATE, "permissions": rules}))
        # Qwen Code then ignores the repository's settings, servers and `.env`.
        trust.write_text(json.dumps(dict.fromkeys(homes.workspace_names(folders), "DO_NOT_TRUST")))

        arguments = ["--acp", "--approval-mode=default", "--allowed-mcp-server-names=none"]
        if model := self.model(launch):
            arguments.append(f"--model={model}")
        urls = re.findall(
            r'"(?:baseUrl|OPENAI_BASE_URL)": "(http[^"]+)', json.dumps([settings, saved, dict(env)])
        )
        return Program(
            command_line(self.settings, "qwen", *arguments),
            env={
                **saved,
                "QWEN_HOME": str(home),
                "QWEN_RUNTIME_DIR": str(home),
                "QWEN_CODE_MEMORY_BASE_DIR": str(home),
                "QWEN_CODE_SYSTEM_SETTINGS_PATH": str(gate),
                "QWEN_CODE_TRUSTED_FOLDERS_PATH": str(trust),
                "QWEN_CODE_NO_RELAUNCH": "true",
                "QWEN_DISABLE_AUTO_TITLE": "1",
            },
            inherit=inherit,
            readable=homes.link_in(owners, home, "oauth_creds.json"),
            writable=(home,),
            model_urls=tuple(urls) or _QWEN_URLS,
        )

    def call(self, request: PermissionRequest, workspace: Path) -> ToolCall:
        """Qwen Code does not name the tool, so its kind and its arguments have to tell."""
        tool, cwd = request.kind, workspace
        action: Action = Other()
        match request.kind, request.input:
            case "execute", {"command": str(command)}:
                tool = "run_shell_command"
                if request.only_has(
                    "command", "description", "directory", "is_background", "timeout"
                ):
                    action, cwd = Run(command), workspace / (request.input.get("directory") or "")
            case "edit", _ if request.edits:
                tool = "write_file" if "content" in request.input else "edit"
                action = request.whole_files()
            case "read", {"file_path": str(path)}:
                tool, action = "read_file", Read(request.paths or (path,))
            case "search", _:
                action = _search(request)
            case "fetch", {"url": str(url)}:
                tool, action = "web_fetch", Fetch(url)
        return request.call(tool, action, cwd)

    def questions(self, request: PermissionRequest) -> list[Question]:
        if request.kind != "think":
            return []
        return [
            Question(
                question["question"],
                tuple(option["label"] for option in question["options"]),
                bool(question.get("multiSelect")),
            )
            for question in request.input.get("questions", ())
        ]

    def outlives_cancel(self, request: PermissionRequest, call: ToolCall) -> bool:
        return bool(request.input.get("is_background")) or super().outlives_cancel(request, call)


def _set_effort(settings: Json, effort: str) -> None:
    """A model that is listed under `modelProviders` ignores the settings under `model`."""
    if not isinstance(settings.get("model"), dict):  # in the oldest format, it is only a name
        settings["model"] = {"name": settings["model"]} if "model" in settings else {}
    providers = settings.get("modelProviders", {}).values()
    listed = [model for models in providers if isinstance(models, list) for model in models]
    for model in (settings["model"], *listed):
        config = model.setdefault("generationConfig", {})
        config["reasoning"] = {**(config.get("reasoning") or {}), "effort": effort}
        if "samplingParams" in config:  # which are then sent in place of `reasoning`
            config["samplingParams"]["reasoning_effort"] = effort


def _search(request: PermissionRequest) -> Action:
    path = request.input.get("path") or "."
    if "\\" in path or path != path.strip():  # Qwen Code would unescape it into another path
        return Other()
    if "pattern" not in request.input:
        return Read((path,), "names")
    # A grep and a glob look alike, so the call is judged as the worse of the two.
    return Other() if _MAY_LEAD_OUT.search(request.input["pattern"]) else Read((path,), "tree")
