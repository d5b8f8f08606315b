"""Google's Gemini CLI."""

import json
import re
import sys
from pathlib import Path

from adapters.agents import homes
from adapters.agents.acp import owner
from adapters.agents.acp.preset import Json, PermissionRequest, Preset
from adapters.agents.gate_client import gate_not_in_force
from adapters.agents.programs import command_line
from imbridge.ports.agent import Folders, Launch, SkillFolder, Traits
from imbridge.ports.calls import Action, Fetch, Other, Read, Run, Think, ToolCall
from imbridge.ports.process import Program

_SYSTEM_POLICIES = Path(
    "/Library/Application Support/GeminiCli" if sys.platform == "darwin" else "/etc/gemini-cli",
    "policies",
)
_INHERITED = (
    *("GEMINI_API_*", "GEMINI_MODEL", "GEMINI_CLI_HOME", "GEMINI_CLI_CUSTOM_HEADERS"),
    *("GOOGLE_API_KEY", "GOOGLE_CLOUD_*", "GOOGLE_GENAI_*", "GOOGLE_*_BASE_URL"),
)
_LOGIN = ("oauth_creds.json", "google_accounts.json", "gemini-credentials.json")
_GOOGLE_HOSTS = ("generativelanguage", "cloudcode-pa", "oauth2", "www", "aiplatform")
_TURNED_OFF = (
    *("invoke_agent", "ask_user", "enter_plan_mode", "exit_plan_mode", "save_memory"),
    "activate_skill",
)
_THINKING = ("write_todos", "update_topic", "list_background_processes", "read_background_output")
_THINKING_BUDGETS = {"low": 1024, "medium": 8192, "high": 24576}  # tokens, for Gemini 2.5
# Without `argsPattern`, commands on Gemini's own list of safe ones would run unasked.
_POLICY = """\
[[rule]]
toolName = {turned_off}
decision = "deny"
priority = 999

[[rule]]
toolName = "*"
argsPattern = "."
decision = "ask_user"
priority = 998
"""
_SETTINGS: Json = {
    "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False, "maxAttempts": 3},
    "advanced": {"ignoreLocalEnv": True},  # the repository's `.env` could swap the key
    "hooksConfig": {"enabled": False},
    "skills": {"enabled": False},
    # An edit that does not fit is not asked about, so no second model may make it fit.
    "tools": {"disableLLMCorrection": True, "shell": {"enableInteractiveShell": False}},
    # The usual fetch tool does not show all of the addresses that it is going to open.
    "experimental": {"directWebFetch": True, "enableAgents": False, "autoMemory": False},
}


class Gemini(Preset):
    """The preset for Gemini CLI."""

    name = "Gemini CLI"
    traits = Traits(
        gated=True,
        binary="gemini",
        tested_versions=("0.72.0", "0.72.0"),
        images=True,
        weaker_when_contained=None,
        skill_folders=(
            SkillFolder(".gemini", ".", "GEMINI_CLI_HOME", ".gemini"),
            homes.SHARED_SKILLS,
        ),
        efforts=tuple(_THINKING_BUDGETS),
    )
    oldest_version = "0.60.0"
    instruction_files = ("GEMINI.md",)
    login_command = "gemini"
    required_mode = "default"
    takes_brief = takes_model = takes_effort = uses_bash = True

    def program(self, launch: Launch) -> Program:
        for policy in _SYSTEM_POLICIES.glob("*.toml"):  # with one, `--admin-policy` is ignored
            raise gate_not_in_force(self.name, str(policy))
        env = launch.launcher.environment(_INHERITED)
        owners = homes.owners_folder(env, "GEMINI_CLI_HOME", ".") / ".gemini"
        settings = owner.carried_over(
            owners / "settings.json", ("model", "modelConfigs", "privacy")
        )
        inherit = (*_INHERITED, *owner.named_variables(settings))
        saved = owner.saved_variables(owners, inherit, launch.launcher.environment(inherit))

        if launch.effort:
            _set_effort(settings, launch.effort)

        home = homes.new_home(launch.folders, "gemini")
        private = _populate(home, settings | _SETTINGS, launch.folders)
        owner.write_context(private / "GEMINI.md", owners, launch)
        policy = launch.folders.settings / "gemini-policy.toml"
        turned_off = json.dumps((*_TURNED_OFF, *launch.unknown_tools))
        policy.write_text(_POLICY.format(turned_off=turned_off))

        arguments = ["--acp", f"--admin-policy={policy}"]
        if launch.pictures:  # its file tools reach no folder but those that it is given
            Path(launch.pictures).mkdir(exist_ok=True)
            arguments.append(f"--include-directories={launch.pictures}")
        if model := self.model(launch):
            arguments.append(f"--model={model}")
        moved = [url for name, url in {**env, **saved}.items() if name.endswith("_BASE_URL")]
        region = {**env, **saved}.get("GOOGLE_CLOUD_LOCATION")
        hosts = (*_GOOGLE_HOSTS, *([f"{region}-aiplatform"] if region else []))
        return Program(
            command_line(self.settings, "gemini", *arguments),
            env={
                **saved,
                "GEMINI_CLI_HOME": str(home),
                "GEMINI_CLI_TRUST_WORKSPACE": "false",  # so its settings and servers are ignored
                "GEMINI_CLI_NO_RELAUNCH": "true",
                "NO_BROWSER": "true",
            },
            inherit=inherit,
            readable=homes.link_in(owners, private, *_LOGIN),
            writable=(home,),
            read_only=(private / "settings.json",),
            model_urls=tuple(moved or (f"https://{host}.googleapis.com" for host in hosts)),
        )

    def call(self, request: PermissionRequest, workspace: Path) -> ToolCall:
        """Gemini sends no arguments, only a title made from them and the tool's name in the id."""
        tool = request.id.partition("__")[0]
        action: Action = Other()
        match tool, request.kind:
            case "run_shell_command", "execute":
                if (folder := _shell_folder(request)) is not None:
                    return request.call(tool, Run(request.title), workspace / folder)
            case (("write_file" | "replace"), "edit") if request.edits:
                action = request.whole_files()
            case "read_file", "read" if request.paths:
                action = Read(request.paths)
            # These titles abridge their paths, but the tools do not leave the workspace.
            case "grep_search", "search":
                action = Read((str(workspace),), "tree")
            case "list_directory", "search":
                action = Read((str(workspace),), "names")
            case "glob", "search" if found := re.fullmatch(r"'([^']*)'[^']*", request.title):
                action = Read((str(workspace),), "names", glob=found[1])
            case "web_fetch", "fetch" if request.title.startswith("Fetching content from: "):
                action = Fetch(request.title.partition(": ")[2])
            case _ if tool in _THINKING:
                action = Think()
        return request.call(tool, action, workspace)

    def outlives_cancel(self, request: PermissionRequest, call: ToolCall) -> bool:
        background = any(note.endswith("[background]") for note in request.notes)
        return background or super().outlives_cancel(request, call)


def _set_effort(settings: Json, effort: str) -> None:
    """Each family of models extends one alias, and has a setting of its own."""
    by_alias = {
        "chat-base-2.5": {"thinkingBudget": _THINKING_BUDGETS[effort]},
        "chat-base-3": {"thinkingLevel": effort.upper()},
    }
    settings.setdefault("modelConfigs", {}).setdefault("customOverrides", []).extend(
        {
            "match": {"model": alias},
            "modelConfig": {"generateContentConfig": {"thinkingConfig": how}},
        }
        for alias, how in by_alias.items()
    )


def _populate(home: Path, settings: Json, folders: Folders) -> Path:
    private = home / ".gemini"
    # Only `chats` lasts: beside it, Gemini keeps programs that it runs and memories that it obeys.
    project = private / "tmp/task"
    project.mkdir(parents=True)
    (project / "chats").symlink_to(homes.lasting_folder(folders, "gemini-chats"))
    (project / ".project_root").write_text(str(folders.workspace), encoding="utf-8")
    (private / "projects.json").write_text(
        json.dumps({"projects": {str(folders.workspace): "task"}})
    )
    (private / "settings.json").write_text(json.dumps(settings))
    return private


def _shell_folder(request: PermissionRequest) -> str | None:
    """From `[in FOLDER] (description) [background]`; None if it can be read in two ways."""
    note = "".join(request.notes)
    if note.startswith("[current working directory "):
        return ""
    found = re.fullmatch(r"\[in ([^\]]*)\][^\]]*", note.removesuffix(" [background]"))
    return found[1] if found else None
