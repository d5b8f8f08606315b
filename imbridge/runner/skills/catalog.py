"""Which skills, commands and subagents a project has for one agent."""

import asyncio
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import Literal

from imbridge.config.model import Config, Project
from imbridge.plugins import create_agent
from imbridge.policy.secret_files import is_secret_file
from imbridge.ports.agent import SkillFolder, Traits
from imbridge.ports.runner import Skill
from imbridge.runner.repository import Repository
from imbridge.runner.skills.document import SkillFile
from imbridge.runner.skills.sources import CommittedFolder, OwnersFolder, Source, SourceFile

Kind = Literal["skill", "command", "subagent"]

_NAME = re.compile(r"[^\W_][\w:-]{0,63}")
_MOST = 200
_LARGEST_DOCUMENT = 100_000  # bytes
_LARGEST_SKILL = 10 * 10**6
_LARGEST_TOTAL = 50 * 10**6


@dataclass(frozen=True, slots=True)
class Item:
    """One skill, command or subagent."""

    name: str
    kind: Kind
    document: SkillFile
    source: Source
    files: Mapping[PurePosixPath, SourceFile]  # those that a skill has beside its document


@dataclass(slots=True)
class Catalog:
    """Of two with one name the first counts: the owner's before the repository's."""

    items: dict[str, Item] = field(default_factory=dict)
    left_out: list[str] = field(default_factory=list)  # each file, with the reason
    _size: int = 0

    @classmethod
    async def of(cls, project: Project, config: Config, agent: str) -> "Catalog":
        catalog = cls()
        if project.skills:
            settings = config.agents[agent]
            traits, env = create_agent(agent, settings).traits, {**os.environ, **settings.env}
            for source in await asyncio.to_thread(_sources, project.path, traits, env):
                await catalog._take(source, subagents=traits.subagents)
        return catalog

    def find(self, name: str) -> Item | None:
        item = self.items.get(_key(name))
        return item if item and item.document.for_people else None

    @property
    def listing(self) -> list[Skill]:
        shown = (item for _, item in sorted(self.items.items()) if item.document.for_people)
        return [Skill(item.name, item.document.description) for item in shown]

    async def _take(self, source: Source, *, subagents: bool) -> None:
        entries = await source.entries()
        wanted: list[tuple[SourceFile, Kind, str]] = []
        for entry, kind, name in _documents(entries):
            if kind == "subagent" and not subagents:
                self.left_out.append(f"{entry.path}: this agent cannot have subagents")
            elif entry.size > _LARGEST_DOCUMENT:
                self.left_out.append(f"{entry.path}: it is over {_LARGEST_DOCUMENT // 1000} kB")
            elif len(self.items) + len(wanted) >= _MOST:
                self.left_out.append(f"{entry.path}: there are more than {_MOST}")
            else:
                wanted.append((entry, kind, name))
        contents = await source.read([entry for entry, _, _ in wanted])

        def add_all() -> None:
            for (entry, kind, name), content in zip(wanted, contents, strict=True):
                try:
                    document = SkillFile.parse(content, entry.path.suffix)
                    own_name = document.name if kind != "command" else ""
                    files = _beside(entry, entries) if kind == "skill" else {}
                    chosen = own_name if _NAME.fullmatch(own_name) else name
                    self._add(Item(chosen, kind, document, source, files))
                except ValueError as error:
                    self.left_out.append(f"{entry.path}: {error}")

        await asyncio.to_thread(add_all)

    def _add(self, item: Item) -> None:
        if _key(item.name) in self.items:
            return
        if not _NAME.fullmatch(item.name):
            raise ValueError("a name can have up to 64 letters, digits, dashes and underscores")
        size = sum(entry.size for entry in item.files.values())
        if size > _LARGEST_SKILL or self._size + size > _LARGEST_TOTAL:
            one, total = _LARGEST_SKILL // 10**6, _LARGEST_TOTAL // 10**6
            raise ValueError(f"a skill can have {one} MB of files, and all together {total} MB")
        self._size += size
        self.items[_key(item.name)] = item


def _key(name: str) -> str:
    """A command in Telegram can have no dash or colon."""
    return re.sub("[-:]", "_", name.casefold())


def _sources(project: Path, traits: Traits, env: Mapping[str, str]) -> list[Source]:
    sources: list[Source] = [OwnersFolder(_owners(each, env)) for each in traits.skill_folders]
    if repository := Repository.around(project):
        inside = PurePosixPath(project.resolve().relative_to(repository.root))
        sources += (
            CommittedFolder(repository, folder / each.in_repository)
            for folder in (inside, *inside.parents)
            for each in traits.skill_folders
        )
    return sources


def _owners(folder: SkillFolder, env: Mapping[str, str]) -> Path:
    place = env.get(folder.moved_by) or folder.in_home
    return Path(env.get("HOME") or Path.home(), place.removeprefix(f"~{os.sep}"), folder.below)


def _documents(entries: Sequence[SourceFile]) -> Iterator[tuple[SourceFile, Kind, str]]:
    for entry in entries:
        path = entry.path
        match path.parts:
            case ("skills" | "skill", *_, name, "SKILL.md"):
                yield entry, "skill", name
            case ("commands" | "command" | "prompts", *folders, _):
                if path.suffix in (".md", ".toml"):
                    yield entry, "command", ":".join((*folders, path.stem))
            case ("agents" | "agent", *_) if path.suffix == ".md":
                yield entry, "subagent", path.stem


def _beside(document: SourceFile, entries: Sequence[SourceFile]) -> dict[PurePosixPath, SourceFile]:
    folder = document.path.parent
    return {
        entry.path.relative_to(folder): entry
        for entry in entries
        if entry.path.parts[: len(folder.parts)] == folder.parts
        and entry is not document
        and not is_secret_file(str(entry.path.relative_to(folder)))
    }
