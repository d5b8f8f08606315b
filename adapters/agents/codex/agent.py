"""Starts Codex, and confirms that it will ask about every call."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from dotenv import dotenv_values

from adapters.agents import homes
from adapters.agents.codex import features, home, pictures
from adapters.agents.codex.calls import USE_BASH
from adapters.agents.codex.rpc import Json, Rpc, RpcError
from adapters.agents.codex.session import CodexSession
from adapters.agents.gate_client import gate_not_in_force
from adapters.agents.instructions import with_nested
from adapters.agents.programs import command_line, require_version, version_numbers
from imbridge.ports.agent import Folders, Launch, PastSession, SessionGone, SkillFolder, Traits
from imbridge.ports.phrase import Problem, phrase
from imbridge.ports.process import Program
from imbridge.ports.settings import AgentSettings

_TESTED = ("0.177.3", "0.177.3")
_OLDEST = "0.170.0"
_INHERITED = ("CODEX_HOME", "CODEX_OSS_*", "CODEX_CA_CERTIFICATE", "OPENAI_*")
_THREAD_ID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_NO_SUCH_THREAD = re.compile(r"no rollout found|not found|failed to (load|read)|is empty")


class Codex:
    """Codex, as an `Agent`."""

    traits = Traits(
        gated=True,
        binary="codex",
        tested_versions=_TESTED,
        images=True,
        plan=True,
        compact=True,
        weaker_when_contained=None,
        skill_folders=(SkillFolder(".codex", ".codex", "CODEX_HOME"), homes.SHARED_SKILLS),
        efforts=("low", "medium", "high", "xhigh"),
    )

    def __init__(self, settings: AgentSettings) -> None:
        self._settings = settings

    async def start(self, launch: Launch) -> CodexSession:
        if launch.resume and not _THREAD_ID.fullmatch(launch.resume):
            raise _gone()
        owner = home.Owner.read(launch.launcher.environment(_INHERITED))
        if launch.resume:
            home.adopt(owner, launch.folders, launch.resume)
        launch = await with_nested(launch, "AGENTS.override.md")
        process = await launch.launcher.spawn(self._program(launch, owner))
        session = CodexSession(process, launch)
        try:
            version = await _greet(session.rpc)
            thread = await self._open_thread(session.rpc, launch, owner)
            session.opened(version, thread)
        except BaseException:
            await session.close()
            raise
        return session

    def attach(self, folders: Folders, resume: str) -> Program | None:
        terminal = next(folders.settings.glob("codex-terminal-home-*"), None)
        if terminal is None or not _THREAD_ID.fullmatch(resume):
            return None
        # The transcript says to run without Codex's sandbox, which only suits the bridge's own.
        careful = ("--sandbox", "workspace-write", "--ask-for-approval", "on-request")
        login = (terminal / "auth.json").resolve()
        return Program(
            command_line(self._settings, "codex", "resume", *careful, resume),
            env={"CODEX_HOME": str(terminal)},
            inherit=(*_INHERITED, *home.Owner.read({"CODEX_HOME": str(terminal)}).key_variables),
            writable=(terminal, login),
        )

    def past_sessions(self, folder: Path, env: Mapping[str, str]) -> Sequence[PastSession]:
        return home.past_sessions(home.owners_home(env), folder)

    def _program(self, launch: Launch, owner: home.Owner) -> Program:
        folders = launch.folders
        # The owner's terminal gets a home of its own, which the agent could never write.
        terminal = homes.new_home(folders, "codex-terminal")
        home.populate(terminal, owner, folders)
        homes.link_in(owner.folder, terminal, ".env")
        private = homes.new_home(folders, "codex")
        # Unless told otherwise, Codex takes the account's login shell.
        brief = f"{launch.brief}\n{USE_BASH}" if launch.contained else launch.brief
        login = home.populate(private, owner, folders, brief)
        inherit = (*_INHERITED, *owner.key_variables)
        env = launch.launcher.environment(inherit)
        saved = dotenv_values(owner.folder / ".env")
        keys = {name: key for name in owner.key_variables if (key := saved.get(name))}
        return Program(
            command_line(self._settings, "codex", "app-server"),
            env={**keys, "CODEX_HOME": str(private)},
            inherit=inherit,
            # A refresh token works once, so the next one must reach the owner's file.
            writable=(private, *login),
            read_only=(private / "config.toml",),
            model_urls=owner.model_urls(env),
        )

    async def _open_thread(self, rpc: Rpc, launch: Launch, owner: home.Owner) -> Json:
        workspace = launch.folders.workspace
        config = home.gate_config(owner, launch.folders)
        config["features"] |= dict.fromkeys(await features.unknown(rpc), False)
        config |= await _servers_turned_off(rpc, workspace)
        if launch.effort:
            config["model_reasoning_effort"] = launch.effort
        options = {
            "cwd": str(workspace),
            "model": launch.model or self._settings.model,
            "approvalPolicy": "untrusted",
            "approvalsReviewer": "user",
            # Codex would run an approved command that its sandbox blocks a second time, outside
            # it. So its sandbox adds nothing, and the bridge's takes its place.
            "sandbox": "danger-full-access",
            "config": config,
        }
        if launch.resume:
            # Unless one of them is named, the thread keeps its last turn's model and effort.
            options["modelProvider"] = owner.config.get("model_provider", "openai")
            thread = await _resume(rpc, launch.resume, options)
        else:
            # A thread keeps these when it is resumed.
            tools = (
                [pictures.SPECIFICATION] if launch.pictures and launch.launcher.sandboxed else []
            )
            thread = await rpc.request("thread/start", dynamicTools=tools, **options)
        for setting in ("approvalPolicy", "approvalsReviewer"):
            if thread.get(setting) != options[setting]:
                raise gate_not_in_force("Codex", f"{setting} = {thread.get(setting)}")
        return thread


async def _greet(rpc: Rpc) -> str:
    server = await rpc.request(
        "initialize",
        clientInfo={"name": "imbridge", "version": "1"},
        capabilities={"experimentalApi": True},
    )
    version = ".".join(map(str, version_numbers(server.get("userAgent", ""))))
    require_version("Codex", version, _OLDEST)
    rpc.notify("initialized")
    login = await rpc.request("account/read")
    if login.get("requiresOpenaiAuth") and not login.get("account"):
        raise Problem(
            phrase(
                "{agent} is not logged in. Run `{command}` on the bridge's machine.",
                agent="Codex",
                command="codex login",
            )
        )
    return version


async def _servers_turned_off(rpc: Rpc, workspace: Path) -> Json:
    """Refuse system-wide rules, and return the settings that stop system-wide MCP servers."""
    found = await rpc.request("config/read", cwd=str(workspace), includeLayers=True)
    for layer in found["layers"]:
        source = layer["name"]
        if layer.get("disabledReason"):
            continue
        if source["type"] == "project":
            raise gate_not_in_force("Codex", source["dotCodexFolder"])
        if "file" in source:
            for rules in Path(source["file"]).parent.glob("rules/*.rules"):
                raise gate_not_in_force("Codex", str(rules))
    return {
        f"mcp_servers.{name}.enabled": False for name in found["config"].get("mcp_servers") or ()
    }


async def _resume(rpc: Rpc, thread: str, options: Json) -> Json:
    """A resumed thread has forgotten its settings, so all are sent again."""
    try:
        return await rpc.request("thread/resume", threadId=thread, excludeTurns=True, **options)
    except RpcError as refusal:
        if _NO_SUCH_THREAD.search(refusal.message):
            raise _gone() from refusal
        raise


def _gone() -> SessionGone:
    return SessionGone(phrase("{agent} no longer has that session.", agent="Codex"))
