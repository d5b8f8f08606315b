"""How a task's agent gets them: as files that it can only read, and as text."""

import re
from dataclasses import replace
from pathlib import Path, PurePosixPath

from imbridge.config.model import Config, Project
from imbridge.ports.agent import Folders, Launch, Subagent
from imbridge.ports.phrase import Problem, phrase
from imbridge.runner.scoping import attachments_of
from imbridge.runner.skills.catalog import Catalog, Item
from imbridge.runner.workspace.files import delete
from imbridge.util.background import in_thread

_ARGUMENTS = re.compile(r"\$ARGUMENTS\b(?!\[)|\{\{args\}\}")
_OFFER = """\
# Skills
When a request fits one of these, first read its SKILL.md, with `cat` if need be, and follow it."""
_NOTHING_EXPANDED = """\
No command in a skill has been run, and no file that it names has been read. Where it has \
!`COMMAND` or !{COMMAND}, run the command yourself. Numbered placeholders stand for the words \
that follow its name."""


class TaskSkills:
    """Each use reads them afresh, so that it agrees with what `help` has just listed."""

    def __init__(self, project: Project, config: Config, folders: Folders) -> None:
        self._config = config
        self._project = project
        self._folder = attachments_of(folders) / "skills"

    async def added_to(self, launch: Launch, agent: str) -> Launch:
        items = (await Catalog.of(self._project, self._config, agent)).items.values()
        offered = [item for item in items if item.kind == "skill" and item.document.for_model]
        lines = [
            f"- {await self._put(item)}/SKILL.md: {item.document.description}" for item in offered
        ]
        offer = "\n".join((_OFFER, _NOTHING_EXPANDED, *lines)) if lines else ""
        return replace(
            launch,
            brief="\n\n".join(filter(None, (launch.brief, offer))),
            subagents=tuple(_subagent(item) for item in items if item.kind == "subagent"),
        )

    async def instructions(self, agent: str, name: str, arguments: str) -> str | None:
        item = (await Catalog.of(self._project, self._config, agent)).find(name)
        if item is None:
            return None
        if item.kind == "subagent":
            return f'Hand this request to your subagent "{item.name}", and report its result.'
        place = f" Its files are in {await self._put(item)}." if item.files else ""
        body = _ARGUMENTS.sub(lambda _: arguments, self._body(item))
        lead = f"This request runs the skill below, so follow it.{place} {_NOTHING_EXPANDED}"
        return f'{lead}\n<skill name="{item.name}">\n{body}\n</skill>'

    def _body(self, item: Item) -> str:
        return item.document.body.replace("${CLAUDE_SKILL_DIR}", str(self._folder / item.name))

    async def _put(self, item: Item) -> Path:
        contents = await item.source.read(list(item.files.values()))
        files = dict(zip(item.files, contents, strict=True))
        files[PurePosixPath("SKILL.md")] = f"{self._body(item)}\n".encode()
        folder = self._folder / item.name

        def write() -> None:
            delete(folder)
            for name, content in files.items():
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                (folder / name).write_bytes(content)
                if name in item.files and item.files[name].executable:
                    (folder / name).chmod(0o700)

        try:
            await in_thread(write)
        except OSError as error:
            raise Problem(
                phrase(
                    "The skill `{name}` could not be copied: {error}", name=item.name, error=error
                )
            ) from error
        return folder


def _subagent(item: Item) -> Subagent:
    document = item.document
    return Subagent(item.name, document.description, document.body, document.tools)
