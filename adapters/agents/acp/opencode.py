"""OpenCode, gated by a plugin: see `opencode_gate.js`."""

import json
import re
import secrets
import shutil
import sqlite3
from collections.abc import Mapping
from contextlib import closing
from pathlib import Path

from adapters.agents import homes
from adapters.agents.acp.agent import AcpAgent
from adapters.agents.acp.opencode_calls import action_of
from adapters.agents.acp.preset import Preset, Request
from adapters.agents.programs import command_line
from imbridge.ports.agent import AgentPlugin, Folders, Launch, Traits
from imbridge.ports.calls import Run, ToolCall
from imbridge.ports.process import Program
from imbridge.ports.settings import AgentSettings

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
_XDG = {
    "XDG_CONFIG_HOME": ".config",
    "XDG_DATA_HOME": ".local/share",
    "XDG_STATE_HOME": ".local/state",
    "XDG_CACHE_HOME": ".cache",
}
_CONFIG_FILES = ("config.json", "opencode.json", "opencode.jsonc")
_RELATIVE_FILE = re.compile(r"\{file:(?![/~])")


class OpenCode(Preset):
    name = "OpenCode"
    traits = Traits(
        gated=True,
        binary="opencode",
        tested_versions=("1.19.5", "1.19.5"),
        images=True,
        compact=True,
    )
    login_command = "opencode auth login"
    compact_command = "/compact"
    required_notification = "_imbridge/gate"
    takes_brief = hears_reasons = True

    def program(self, launch: Launch) -> Program:
        env = launch.launcher.environment(_INHERITED)
        owners = {name: homes.owners_folder(env, name, usual) for name, usual in _XDG.items()}
        home = homes.new_home(launch.folders, "opencode")
        private = {
            name: home / usual.rpartition("/")[2].lstrip(".") for name, usual in _XDG.items()
        }
        config, data, state, cache = (
            (owners[name] / "opencode", private[name] / "opencode") for name in _XDG
        )
        for _, folder in (config, data, state, cache):
            folder.mkdir(parents=True)

        texts = _furnish_config(*config, env, launch)
        shown = (
            *homes.link_in(*data, "auth.json"),
            *homes.link_in(*state, "model.json"),  # the model that the owner used last
            *homes.link_in(*cache, "models.json", "bin"),
        )
        inherit = (*_INHERITED, *re.findall(r"\{env:(\w+)\}", texts))
        overrides = {
            **{name: str(folder) for name, folder in private.items()},
            # It serves its whole API on a loopback port, which every local user can reach.
            "OPENCODE_SERVER_PASSWORD": secrets.token_urlsafe(32),
            "OPENCODE_DB": str(_database(launch.folders)),
            "OPENCODE_CONFIG_DIR": str(_gate_folder(home)),
            "OPENCODE_DISABLE_PROJECT_CONFIG": "1",
            "OPENCODE_DISABLE_AUTOUPDATE": "1",
        }
        for_commands = dict.fromkeys(overrides, "") | {n: str(path) for n, path in owners.items()}
        return Program(
            command_line(self.settings, "opencode", "acp", "--hostname=127.0.0.1", "--no-mdns"),
            env={**overrides, "IMBRIDGE_COMMAND_ENV": json.dumps(for_commands)},
            inherit=inherit,
            # Not writable, as an entry in `auth.json` can name settings to download and obey.
            readable=shown,
            writable=(home,),
            read_only=(config[1], home / "gate"),
            model_urls=_model_urls(texts, launch.launcher.environment(inherit)),
        )

    def call(self, request: Request, workspace: Path) -> ToolCall:
        action = action_of(request)
        folder = request.input.get("workdir") if isinstance(action, Run) else None
        return request.call(request.name or request.kind, action, workspace / (folder or ""))


def _furnish_config(owners: Path, private: Path, env: Mapping[str, str], launch: Launch) -> str:
    """Copy the owner's settings, which OpenCode would otherwise rewrite, and return their text."""
    texts = [env.get("OPENCODE_CONFIG_CONTENT", "")]
    if extra := env.get("OPENCODE_CONFIG"):
        texts.append(homes.owners_text(Path(extra)))
    moved = [Path(folder) for folder in [env.get("OPENCODE_CONFIG_DIR")] if folder]
    # OpenCode reads the second folder after the first, as it would have read the owner's two.
    for source, target in zip(
        (owners, *moved), (private, private.parents[1] / "gate"), strict=False
    ):
        target.mkdir(exist_ok=True)
        for name in _CONFIG_FILES:
            if text := homes.owners_text(source / name):
                texts.append(text)
                anchored = f"{{file:{source}/".join(_RELATIVE_FILE.split(text))
                (target / name).write_text(anchored, encoding="utf-8")
    _mark_installed(private)
    guidance = homes.instructions(
        owners / "AGENTS.md", launch.folders.workspace, ("AGENTS.md", "CLAUDE.md")
    )
    (private / "AGENTS.md").write_text(f"{launch.brief}\n\n{guidance}", encoding="utf-8")
    return "\n".join(texts)


def _gate_folder(home: Path) -> Path:
    folder = home / "gate"
    (folder / "plugin").mkdir(parents=True)
    shutil.copyfile(Path(__file__).with_name("opencode_gate.js"), folder / "plugin/imbridge.js")
    _mark_installed(folder)
    return folder


def _mark_installed(folder: Path) -> None:
    """OpenCode would first download its plugin SDK into each folder of settings."""
    (folder / "node_modules").mkdir()
    (folder / ".gitignore").touch()
    lock = {"packages": {"": {"dependencies": {"@opencode-ai/plugin": "*"}}}}
    (folder / "package-lock.json").write_text(json.dumps(lock))


def _database(folders: Folders) -> Path:
    """The task's sessions. It is set aside if a command has put an account in it.

    OpenCode downloads and obeys an account's settings, plugins included.
    """
    folder = homes.lasting_folder(folders, "opencode-sessions")
    file = folder / "opencode.db"
    if file.is_symlink() or (file.exists() and not _only_has_sessions(file)):
        folder.rename(folder.with_name(f"{folder.name}-refused-{secrets.token_hex(4)}"))
        folder.mkdir()
    return file


def _only_has_sessions(file: Path) -> bool:
    if not file.is_file():
        return False
    try:
        with closing(sqlite3.connect(f"{file.as_uri()}?mode=ro", uri=True, timeout=0)) as database:
            scripted = "SELECT 1 FROM sqlite_master WHERE type IN ('trigger', 'view')"
            queries = (scripted, "SELECT 1 FROM account")
            return not any(database.execute(query).fetchone() for query in queries)
    except sqlite3.Error:
        return False


def _model_urls(config: str, env: Mapping[str, str]) -> tuple[str, ...]:
    expanded = re.sub(r"\{env:(\w+)\}", lambda found: env.get(found[1], ""), config)
    named = re.findall(r'"baseURL"\s*:\s*"(http[^"]+)', expanded)
    by_key = (
        env.get(f"{p}_BASE_URL", url) for p, url in _PROVIDERS.items() if f"{p}_API_KEY" in env
    )
    return (*named, *by_key)


plugin = AgentPlugin(AgentSettings, lambda settings: AcpAgent(OpenCode(settings)))
