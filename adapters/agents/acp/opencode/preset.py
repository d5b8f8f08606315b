"""OpenCode, gated by a plugin: see `gate.js`."""

import json
import re
import secrets
from collections.abc import Iterator, Mapping
from pathlib import Path

from adapters.agents import homes
from adapters.agents.acp.opencode.calls import action_of
from adapters.agents.acp.opencode.home import CONFIG_FILES, OpenCodeHome, database
from adapters.agents.acp.preset import EFFORTS, PermissionRequest, Preset
from adapters.agents.gate_client import gate_not_in_force
from adapters.agents.programs import command_line
from imbridge.ports.agent import Launch, SkillFolder, Traits
from imbridge.ports.calls import Run, ToolCall
from imbridge.ports.phrase import phrase
from imbridge.ports.process import Program

_PROVIDERS = {
    "ANTHROPIC": "https://api.anthropic.com",
    "OPENAI": "https://api.openai.com",
    "OPENCODE": "https://opencode.ai",
    "OPENROUTER": "https://openrouter.ai",
    "GEMINI": "https://generativelanguage.googleapis.com",
    "GOOGLE_GENERATIVE_AI": "https://generativelanguage.googleapis.com",
    "DEEPSEEK": "https://api.deepseek.com",
    "GROQ": "https://api.groq.com",
    "MISTRAL": "https://api.mistral.ai",
    "XAI": "https://api.x.ai",
}
_INHERITED = (
    *("OPENCODE_CONFIG", "OPENCODE_CONFIG_CONTENT", "OPENCODE_CONFIG_DIR", "OPENCODE_*MODELS_*"),
    *(f"{provider}_{suffix}" for provider in _PROVIDERS for suffix in ("API_KEY", "BASE_URL")),
)
_NAMED_VARIABLE = re.compile(r"\{env:(\w+)\}")
_PLUGIN_KEY = re.compile(rb'"plugins?"|\\u00[67]')  # or a letter in disguise


class OpenCode(Preset):
    """The preset for OpenCode."""

    name = "OpenCode"
    traits = Traits(
        gated=True,
        binary="opencode",
        tested_versions=("1.19.5", "1.19.5"),
        images=True,
        compact=True,
        weaker_when_contained=phrase(
            "It runs the copy's plugins when it starts. The bridge looks for them first, but a "
            "command that was left running could add one just then, which could read its login "
            "and reach its model."
        ),
        skill_folders=(
            SkillFolder(".opencode", ".config", "XDG_CONFIG_HOME", "opencode"),
            homes.CLAUDE_SKILLS,
            homes.SHARED_SKILLS,
        ),
        subagents=True,
        efforts=(*EFFORTS, "xhigh", "max"),
    )
    oldest_version = "1.18.0"
    login_command = "opencode auth login"
    compact_command = "/compact"
    required_notification = "_imbridge/gate"
    takes_brief = hears_reasons = uses_bash = True

    def program(self, launch: Launch) -> Program:
        workspace = launch.folders.workspace
        for plugin_file in _repository_plugins(workspace):
            raise gate_not_in_force(self.name, str(plugin_file))
        env = launch.launcher.environment(_INHERITED)
        home = OpenCodeHome(homes.new_home(launch.folders, "opencode"), env)
        config = home.populate(launch)
        inherit = (*_INHERITED, *_NAMED_VARIABLE.findall(config))
        overrides = {
            **home.variables,
            # It serves its whole API on a loopback port, which every local user can reach.
            "OPENCODE_SERVER_PASSWORD": secrets.token_urlsafe(32),
            "OPENCODE_DB": str(database(launch.folders)),
            "OPENCODE_DISABLE_PROJECT_CONFIG": "1",
            "OPENCODE_DISABLE_EXTERNAL_SKILLS": "1",
            "OPENCODE_DISABLE_CLAUDE_CODE": "1",  # whose files it would take from a writable home
            "OPENCODE_DISABLE_AUTOUPDATE": "1",
            "IMBRIDGE_UNKNOWN_TOOLS": json.dumps(launch.unknown_tools),
        }
        for_commands = dict.fromkeys(overrides, "") | home.owners_variables
        return Program(
            command_line(self.settings, "opencode", "acp", "--hostname=127.0.0.1", "--no-mdns"),
            env={**overrides, "IMBRIDGE_COMMAND_ENV": json.dumps(for_commands)},
            inherit=inherit,
            # Not writable, as an entry in `auth.json` can name settings to download and obey.
            readable=home.link_login(),
            writable=(home.folder,),
            read_only=home.settings_folders,
            model_urls=_model_urls(config, launch.launcher.environment(inherit)),
        )

    def call(self, request: PermissionRequest, workspace: Path) -> ToolCall:
        action = action_of(request)
        folder = request.input.get("workdir") if isinstance(action, Run) else None
        return request.call(request.name or request.kind, action, workspace / (folder or ""))


def _repository_plugins(workspace: Path) -> Iterator[Path]:
    """OpenCode runs these at start-up, even when told to ignore the repository's settings."""
    root = homes.repository_root(workspace)
    for folder in (f for f in (workspace, *workspace.parents) if f.is_relative_to(root)):
        yield from folder.glob(".opencode/plugin*/*.[jt]s")
        for file in (*folder.glob("opencode.json*"), *folder.glob(".opencode/*.json*")):
            is_settings = file.name in CONFIG_FILES and file.is_file()
            # A file in /proc may block or never end, so it counts unread.
            if is_settings and (
                file.resolve().is_relative_to("/proc") or _PLUGIN_KEY.search(file.read_bytes())
            ):
                yield file


def _model_urls(config: str, env: Mapping[str, str]) -> tuple[str, ...]:
    expanded = _NAMED_VARIABLE.sub(lambda found: env.get(found[1], ""), config)
    named = re.findall(r'"baseURL"\s*:\s*"(http[^"]+)', expanded)
    by_key = (
        env.get(f"{p}_BASE_URL", url) for p, url in _PROVIDERS.items() if f"{p}_API_KEY" in env
    )
    return (*named, *by_key)
