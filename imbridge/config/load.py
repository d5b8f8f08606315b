"""From the owner's files to a `Config`, or to one message that names every mistake."""

import os
import re
import shutil
from collections.abc import Mapping
from pathlib import Path

from imbridge.common.errors import misconfigured
from imbridge.common.own_programs import distrust
from imbridge.common.paths import Home
from imbridge.config.console import ConsoleSettings
from imbridge.config.error_list import ErrorList
from imbridge.config.fleet import FleetSettings
from imbridge.config.model import NO_FOLDER, ApprovalSettings, Config, Limits, Project, RemoteAgent
from imbridge.config.projects import ProjectChecker, check_folder, distrust_writable
from imbridge.config.runner import RUNNER_SECTIONS, as_runners_own
from imbridge.config.secrets import keys_among, secrets_of
from imbridge.config.sources import Table, overrides_in, read_table, read_variables
from imbridge.config.spelling import did_you_mean
from imbridge.config.tables import TableReader
from imbridge.config.tokens import with_checked_tokens
from imbridge.config.voice import VoiceSettings
from imbridge.plugins import agent_names, agent_plugin, chat_names, chat_plugin
from imbridge.plugins.manifests import preferred_agents, terminal_chats
from imbridge.plugins.provided import Provided, ProvidedAgent, ProvidedChat
from imbridge.ports.settings import AgentSettings, ChatSettings

SECTIONS = ("chats", "projects", "agents", "approvals", "limits", "voice", "console", "fleet")

_CHAT_NAME = re.compile(r"[a-z][a-z0-9]*([-_][a-z0-9]+)*")
_NOTHING = Provided()


def is_configured(home: Home) -> bool:
    """Whether there is more to load than `[console]`, which the terminal default can have too.

    Variables alone can be a whole configuration.
    """
    overrides = overrides_in(read_variables(home))
    if any(not name.upper().startswith("IMBRIDGE_CONSOLE__") for name in overrides):
        return True
    return os.path.lexists(home.config_file) and _table(home).keys() != {"console"}


def load_config(
    home: Home, environ: Mapping[str, str] = os.environ, provided: Provided = _NOTHING
) -> Config:
    """Raises `Misconfigured`, so that nothing ever runs on a part of what the owner meant."""
    if not (is_configured(home) or os.path.lexists(home.config_file)):
        raise misconfigured(f"{home.config_file} does not exist. `imbridge init` writes one.")
    table = _table(home)
    return Loader(home, read_variables(home, environ), provided).load(table)


def load_runner_config(home: Home, environ: Mapping[str, str] = os.environ) -> Config:
    """The file of a machine that works for a bridge. It has no chats."""
    return Loader(home, read_variables(home, environ), of_runner=True).load(_table(home))


def load_own_config(home: Home, environ: Mapping[str, str] = os.environ) -> Config:
    """For a command that works on a bridge's machine and on a runner's."""
    return (load_runner_config if home.membership.exists() else load_config)(home, environ)


def load_console(home: Home) -> ConsoleSettings | None:
    """`[console]` alone."""
    return Loader(home, read_variables(home)).load_console(_table(home))


def _table(home: Home) -> Table:
    return read_table(home.config_file) if os.path.lexists(home.config_file) else {}


def check_config(table: Table, home: Home, variables: Mapping[str, str]) -> Config:
    """What `load_config` would give if the file held this table."""
    return Loader(home, variables).load(table)


def embedded_config(folder: Path) -> Config:
    """For when there is no configuration: a terminal chat that works in place on `folder`."""
    folder = folder.resolve()
    check_folder(folder)
    distrust([folder])
    agent = next(filter(shutil.which, preferred_agents()), "shell")
    chat = terminal_chats()[0]
    return Config(
        chats={chat: chat_plugin(chat).settings()},
        projects={folder.name: Project(path=folder, agent=agent, workspace="in-place")},
        agents={name: agent_plugin(name).settings() for name in (agent, "shell")},
        secrets=tuple(keys_among(os.environ)),
    )


class Loader:
    """Checks one table."""

    def __init__(
        self,
        home: Home,
        variables: Mapping[str, str],
        provided: Provided = _NOTHING,
        *,
        base: Path | None = None,
        needs_project: bool = True,
        of_runner: bool = False,
    ) -> None:
        """`base` is where relative paths start, for a table that comes from no file."""
        self._home = home
        self._provided = provided
        self._needs_project = needs_project
        self._of_runner = of_runner
        self._source = "The configuration" if base else str(home.config_file)
        self._variables = variables
        self._errors = ErrorList()
        self._reader = TableReader(base or home.config_file.parent, variables, self._errors)

    def load_console(self, table: Table) -> ConsoleSettings | None:
        console = self._console(self._overridden(table))
        self._errors.raise_if_any(self._source)
        return console

    def load(self, table: Table) -> Config:
        table = self._overridden(table)
        self._check_sections(table)
        named = {name: Table() for name in self._provided.chats} | self._named(table, "chats")
        chats = {} if self._of_runner else self._chats(named or {terminal_chats()[0]: {}})
        agent_tables = self._named(table, "agents")
        projects = self._projects(self._named(table, "projects"), chats or None, agent_tables)
        agents = self._agents(agent_tables, projects)
        fleet = self._fleet(table, projects)
        approvals = self._reader.read("approvals", ApprovalSettings, table.get("approvals", {}))
        limits = self._reader.read("limits", Limits, table.get("limits", {}))
        voice = self._voice(table)
        if (console := self._console(table)) and chats:
            console = with_checked_tokens(console, chats, projects, self._errors)
        self._errors.raise_if_any(self._source)
        assert chats is not None and approvals and limits  # noqa: PT018 - None only after a mistake

        chat_secrets = [secret for chat in chats.values() for secret in secrets_of(chat)]
        chat_secrets += (p.forge.token.get_secret_value() for p in projects.values() if p.forge)
        for token in console.tokens.values() if console else ():
            chat_secrets += secrets_of(token)
        secrets = [*chat_secrets, *self._reader.secrets.keys, *keys_among(self._variables)]
        for agent in agents.values():
            secrets += secrets_of(agent) + keys_among(agent.env)
        env_files = [self._home.env_file.resolve()] if self._home.env_file.is_file() else []
        env_files += [fleet.key] if fleet and fleet.key else []
        return Config(
            chats,
            projects,
            agents,
            approvals,
            limits,
            secrets=tuple(dict.fromkeys(secrets)),
            chat_secrets=tuple(chat_secrets),
            secret_files=tuple(dict.fromkeys(self._reader.secrets.files + env_files)),
            console=console,
            voice=voice,
            fleet=fleet,
            tools=self._provided.tools,
        )

    def _check_sections(self, table: Table) -> None:
        for name in table:
            if name not in SECTIONS:
                self._errors.unknown_key(name, name, SECTIONS)
            elif self._of_runner and name not in RUNNER_SECTIONS:
                self._errors.add(name, "belongs in the bridge's file, and not in a runner's.")

    def _fleet(self, table: Table, projects: dict[str, Project]) -> FleetSettings | None:
        if "fleet" in table:
            return self._reader.read("fleet", FleetSettings, table["fleet"])
        for name in (name for name, project in projects.items() if project.runners):
            self._errors.add(f"projects.{name}.runners", "needs a [fleet] table.")
        return None

    def _overridden(self, table: Table) -> Table:
        if overrides := overrides_in(self._variables):
            from imbridge.config.overrides import overridden

            return overridden(table, overrides, self._errors)
        return table

    def _console(self, table: Table) -> ConsoleSettings | None:
        if "console" not in table:
            return None
        return self._reader.read("console", ConsoleSettings, table["console"])

    def _voice(self, table: Table) -> VoiceSettings | None:
        if "voice" not in table:
            return None
        return self._reader.read("voice", VoiceSettings, table["voice"])

    def _named(self, table: Table, section: str) -> dict[str, Table]:
        """The `[SECTION.NAME]` tables. Only a project's name keeps its letter case."""
        tables = table.get(section, {})
        if not isinstance(tables, dict):
            self._errors.add(section, f"should be tables with headers like [{section}.NAME].")
            return {}
        named: dict[str, Table] = {}
        for typed, value in tables.items():
            name = typed.strip() if section == "projects" else typed.strip().lower()
            if not isinstance(value, dict):
                self._errors.add(
                    f"{section}.{typed}", f"should be under a header like [{section}.NAME]."
                )
            elif name.lower() in map(str.lower, named):
                self._errors.add(f"{section}.{typed}", "appears twice.")
            else:
                named[name] = value
        return named

    def _chats(self, tables: dict[str, Table]) -> dict[str, ChatSettings] | None:
        chats = {}
        for name, table in tables.items():
            key = f"chats.{name}"
            adapter = str(table.get("adapter", name)).strip().lower()
            if name in self._provided.chats:
                if own := self._provided_chat(key, name, table):
                    chats[name] = own
            elif mistake := chat_name_mistake(name, adapter):
                self._errors.add(f"{key}.adapter" if "adapter" in table else key, mistake)
            elif chat := self._reader.read(key, chat_plugin(adapter).settings, table):
                chats[name] = chat
                self._check_chat(key, chat)
        self._check_distinct(chats)
        return chats if len(chats) == len(tables) else None

    def _provided_chat(self, key: str, name: str, table: Table) -> ChatSettings | None:
        if not _CHAT_NAME.fullmatch(name) or name in terminal_chats():
            self._errors.add(key, "choose a name of small letters, digits, - and _.")
        elif settings := self._reader.read(key, ProvidedChat, table):
            self._check_chat(key, settings)
            return settings.holding(self._provided.chats[name])
        return None

    def _check_distinct(self, chats: dict[str, ChatSettings]) -> None:
        """A platform would hand each of a bot's messages to either of two connections."""
        first: dict[tuple[str, ...], str] = {}
        for name, chat in chats.items():
            credentials = [(chat.adapter or name, chat.api_url, each) for each in secrets_of(chat)]
            if twins := {first.setdefault(each, name) for each in credentials} - {name}:
                advice = f"has a credential of chats.{min(twins)}. Each needs a bot of its own."
                self._errors.add(f"chats.{name}", advice)

    def _check_chat(self, key: str, chat: ChatSettings) -> None:
        for field, ids in (("senders", chat.senders), ("approvers", chat.approvers)):
            if "*" in ids:
                self._errors.add(f"{key}.{field}", "there are no wildcards. List people's ids.")
        if chat.approvals_room and chat.approvals_user:
            self._errors.add(key, "set approvals_room or approvals_user, not both.")
        if chat.api_url and not chat.api_url.lower().startswith(("https://", "http://")):
            self._errors.add(f"{key}.api_url", "should be an address that starts with https://.")

    def _projects(
        self,
        tables: dict[str, Table],
        chats: dict[str, ChatSettings] | None,
        agents: dict[str, Table],
    ) -> dict[str, Project]:
        if not tables and self._needs_project:
            self._errors.add("projects", 'there is none. Add [projects.NAME] with path = "...".')
        projects = {}
        for name, table in tables.items():
            key, elsewhere = f"projects.{name}", {"path": str(NO_FOLDER)}
            table = elsewhere | table if "runners" in table else table
            if project := self._reader.read(key, Project, table):
                if self._of_runner:
                    project = as_runners_own(key, project, [*agents], self._errors)
                projects[name] = project
        distrust_writable(self._home, projects.values())  # first, because a check may run git
        checker = ProjectChecker(chats, self._errors)
        return {name: checker.checked(f"projects.{name}", each) for name, each in projects.items()}

    def _agents(
        self, tables: dict[str, Table], projects: dict[str, Project]
    ) -> dict[str, AgentSettings]:
        remote = self._remote_agents(tables, projects)
        known = sorted({*agent_names(), *self._provided.agents, *tables, *remote})
        for name, project in projects.items():
            for field, chosen in (("agent", (project.agent,)), ("agents", project.agents)):
                for agent in chosen:
                    if agent in known:
                        tables.setdefault(agent, {})
                    else:
                        key = f"projects.{name}.{field}"
                        self._errors.add(key, _unknown("agent", agent, known))
        tables.setdefault("shell", {})
        agents = {
            name: self._reader.read(f"agents.{name}", RemoteAgent, table)
            if name in remote
            else self._agent(name, table)
            for name, table in tables.items()
        }
        return {name: agent for name, agent in agents.items() if agent}

    def _remote_agents(self, tables: dict[str, Table], projects: dict[str, Project]) -> set[str]:
        """Those that only runners start, and whose table here at most lists models."""
        here, elsewhere = {"shell", *self._provided.agents}, set[str]()
        for project in projects.values():
            names = elsewhere if project.path == NO_FOLDER else here
            names.update((project.agent, *project.agents))
        return {name for name in elsewhere - here if tables.get(name, {}).keys() <= {"models"}}

    def _agent(self, name: str, table: Table) -> AgentSettings | None:
        key = f"agents.{name}"
        adapter = str(table.get("adapter", name)).strip().lower()
        if name in self._provided.agents:
            settings = self._reader.read(key, ProvidedAgent, table)
            return settings and settings.holding(self._provided.agents[name])
        if adapter in agent_names():
            return self._reader.read(key, agent_plugin(adapter).settings, table)
        if "adapter" in table:
            self._errors.add(f"{key}.adapter", _unknown("adapter", adapter, agent_names()))
        else:
            hint = 'An agent of your own needs a key such as adapter = "acp".'
            self._errors.add(key, f"{_unknown('agent', name, agent_names())} {hint}")
        return None


def chat_name_mistake(name: str, adapter: str) -> str | None:
    """What is wrong with a table `[chats.NAME]` for that adapter."""
    if adapter not in chat_names():
        if name != adapter:
            return _unknown("adapter", adapter, chat_names())
        hint = 'A table with a name of your own needs a key such as adapter = "slack".'
        return f"{_unknown('chat', name, chat_names())} {hint}"
    if name == adapter:
        return None
    if name in chat_names():
        return f"`{name}` is the name of another platform. Give this bot a name of its own."
    if adapter in terminal_chats():
        return f"there is only one terminal. Write [chats.{adapter}]."
    if not _CHAT_NAME.fullmatch(name):
        return "a chat's name is part of ids and variables. Use letters, digits, - and _."
    return None


def _unknown(kind: str, name: str, known: list[str]) -> str:
    hint = did_you_mean(name, known) or f" Choose from: {', '.join(known)}."
    return f"there is no {kind} called `{name}`.{hint}"
