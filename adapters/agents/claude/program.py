"""The command line and environment under which every tool call reaches the bridge."""

import shutil
import uuid
from collections.abc import Mapping
from pathlib import Path

from adapters.agents.claude.instructions import all_but
from adapters.agents.claude.owner import INHERITED, Owner
from adapters.agents.claude.profile import PROJECT, Profile
from adapters.agents.claude.settings import ClaudeSettings
from adapters.agents.programs import command_line
from imbridge.ports.agent import Launch
from imbridge.ports.phrase import Problem, phrase
from imbridge.ports.process import Program

_GATE_SETTINGS = {
    "permissions": {"ask": ["*"]},
    "disableAllHooks": True,
    "crossSessionInbound": "refuse",
}
# Leaving out the repository's settings leaves out CLAUDE.md too; with this, `--add-dir` brings one.
CLAUDE_MD_VARIABLES = {"CLAUDE_CODE_ADDITIONAL_DIRECTORIES_CLAUDE_MD": "1"}
# Otherwise a resumed session keeps the system prompt of wherever it began.
FRESH_SYSTEM_PROMPT = "--system-prompt-snapshot=off"

_TOOLS = (
    "Agent,AskUserQuestion,Bash,Edit,ExitPlanMode,Glob,Grep,NotebookEdit,Read,TodoWrite,"
    "WebFetch,WebSearch,Write"
)
_FIXED_VARIABLES = {
    **CLAUDE_MD_VARIABLES,
    "CLAUDE_CODE_DISABLE_AUTO_MEMORY": "1",
    "CLAUDE_CODE_DISABLE_BACKGROUND_TASKS": "1",
    "CLAUDE_CODE_DISABLE_CRON": "1",  # the repository can bring a file of scheduled prompts
    "CLAUDE_CODE_ENABLE_TASKS": "0",  # to-do lists then arrive whole, through TodoWrite
    "CLAUDE_CODE_PROJECT_DIR_NAME": PROJECT,
    "CLAUDE_CODE_SIMPLE": "0",  # would skip the hook
    "DISABLE_AUTOUPDATER": "1",
}
_DEFAULT_VARIABLES = {
    # `imbridge-chat ask` waits for a person. The core ends a turn that takes too long.
    "BASH_DEFAULT_TIMEOUT_MS": "3600000",
    "BASH_MAX_TIMEOUT_MS": "3600000",
    "CLAUDE_CODE_MAX_RETRIES": "3",
}
_ANTHROPIC_API = "https://api.anthropic.com"


def gated_program(
    settings: ClaudeSettings, launch: Launch, owner: Owner, instructions: str
) -> Program:
    """Writes the task's profile, to which the program refers."""
    given = launch.launcher.environment(INHERITED)
    profile = Profile(launch.folders)
    profile.create()
    profile.write_json(".claude.json", owner.account)
    claude_md = profile.write_text("instructions/CLAUDE.md", instructions)
    chosen = {**owner.settings, **_GATE_SETTINGS, "claudeMdExcludes": [all_but(claude_md)]}
    if launch.contained and (helper := owner.settings.get("apiKeyHelper")):
        chosen["apiKeyHelper"] = f"cd / || exit; {helper}"  # so that it finds nothing of the copy
    gate = profile.write_json("gate.json", chosen)
    servers = profile.write_json("mcp.json", {"mcpServers": owner.servers(settings.mcp_servers)})
    brief = profile.write_text("brief.md", launch.brief)
    model = launch.model or settings.model
    argv = command_line(
        settings,
        "claude",
        "--print",
        "--verbose",
        "--input-format=stream-json",
        "--output-format=stream-json",
        "--include-partial-messages",
        "--permission-prompt-tool=stdio",
        "--permission-mode=manual",
        "--setting-sources=",
        f"--settings={gate}",
        "--strict-mcp-config",
        f"--mcp-config={servers}",
        f"--tools={_TOOLS}",
        *(f"--disallowedTools={tool}" for tool in launch.unknown_tools),
        f"--add-dir={claude_md.parent}",
        FRESH_SYSTEM_PROMPT,
        f"--append-system-prompt-file={brief}",
        *([f"--model={model}"] if model else []),
        *([f"--effort={launch.effort}"] if launch.effort else []),
        *_resume_arguments(profile, launch.resume),
    )
    env = {
        **{name: value for name, value in _DEFAULT_VARIABLES.items() if name not in given},
        **owner.variables(given),
        **_FIXED_VARIABLES,
        "CLAUDE_CONFIG_DIR": str(profile.folder),
        "CLAUDE_CODE_SHELL": str(profile.write_shell(_bash(given))),
    }
    # The login's file also holds those of MCP servers.
    login = owner.login if owner.uses_login(given) or settings.mcp_servers else None
    return Program(
        argv,
        env,
        INHERITED,
        readable=tuple(filter(None, (login, terminal_transcript(launch.resume)))),
        model_urls=_model_urls({**given, **env}),
    )


def terminal_transcript(token: str | None) -> Path | None:
    """A task's own session is named by its id, and one of the owner's by its file."""
    return Path(token) if token and Path(token).is_absolute() else None


def _resume_arguments(profile: Profile, token: str | None) -> tuple[str, ...]:
    if source := terminal_transcript(token):
        return f"--resume={source}", "--fork-session", f"--session-id={uuid.uuid4()}"
    return (f"--resume={profile.transcript(token)}",) if token else ()


def _bash(env: Mapping[str, str]) -> str:
    if bash := shutil.which("bash", path=env.get("PATH")):
        return bash
    raise Problem(phrase("Claude Code needs bash to run commands, and it is not installed."))


def _model_urls(env: Mapping[str, str]) -> tuple[str, ...]:
    urls = {"ANTHROPIC_BASE_URL": _ANTHROPIC_API} | {
        name: url
        for name, url in env.items()
        if url and name.startswith("ANTHROPIC_") and name.endswith("_BASE_URL")
    }
    return tuple(urls.values())
