"""Where skills are taken from, and what of them a task's agent is given."""

import os
import subprocess
from dataclasses import dataclass
from pathlib import Path

import pytest

from imbridge.common.paths import Home
from imbridge.config.model import Config, Project
from imbridge.doctor.agents import check_agent
from imbridge.plugins import agent_plugin
from imbridge.ports.agent import Folders, Launch, Subagent
from imbridge.runner.skills.catalog import Catalog
from imbridge.runner.skills.document import SkillFile
from imbridge.runner.skills.handing import TaskSkills
from tests.adapters.agents.rig import write_files
from tests.tools import clean_environment


@dataclass
class Shop:
    home: Path
    project: Path
    task: Path

    def commit(self, files):
        write_files(self.project, files)
        for words in ("add .", "-c user.name=O -c user.email=o@example.org commit -qm Skills"):
            subprocess.run(["git", *words.split()], cwd=self.project, check=True)

    def config(self, agent, **table):
        settings = agent_plugin(agent).settings(command=("no-such-agent",), **table)
        return Config({}, {}, {agent: settings})

    async def catalog(self, agent="claude", folder=".", skills=True, **table):
        project = Project(path=self.project / folder, skills=skills)
        return await Catalog.of(project, self.config(agent, **table), agent)

    async def listed(self, *arguments, **options):
        return {s.name: s.description for s in (await self.catalog(*arguments, **options)).listing}

    @property
    def skills(self):
        folders = Folders(self.task, self.task, self.task)
        return TaskSkills(Project(path=self.project, skills=True), self.config("claude"), folders)

    async def launch(self):
        return await self.skills.added_to(Launch(None, None, None, "Brief."), "claude")


@pytest.fixture
def shop(tmp_path, monkeypatch):
    for name in ("CLAUDE_CONFIG_DIR", "CODEX_HOME", "GEMINI_CLI_HOME", "QWEN_HOME"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.delenv("XDG_CONFIG_HOME", raising=False)
    for name, value in clean_environment(tmp_path / "home").items():
        monkeypatch.setenv(name, value)
    subprocess.run(["git", "init", "-q", tmp_path / "shop"], check=True)
    return Shop(tmp_path / "home", tmp_path / "shop", tmp_path / "task")


async def test_only_what_is_committed_counts_and_the_owners_comes_first(shop):
    write_files(shop.home, {".claude/commands/ship.md": "Owner's"})
    assert await shop.listed() == {"ship": "Owner's"}  # the repository has no commit yet
    shop.commit({f".claude/commands/{name}.md": "Committed" for name in ("ship", "db/reset")})
    write_files(shop.project, {f".claude/commands/{n}.md": "Edited" for n in ("new", "db/reset")})
    assert await shop.listed() == {"ship": "Owner's", "db:reset": "Committed"}
    assert (await shop.catalog()).find("DB_reset").name == "db:reset"
    assert await shop.listed(skills=False) == {}


async def test_a_project_below_the_top_has_the_repositorys_too(shop):
    names = (".claude/commands/top", "api/.claude/commands/own", "web/.claude/commands/other")
    shop.commit({f"{name}.md": "Do" for name in names})
    assert (await shop.listed(folder="api")).keys() == {"top", "own"}


@pytest.mark.parametrize(
    ("agent", "variable", "owners", "moved", "committed"),
    [
        ("claude", "CLAUDE_CONFIG_DIR", ".claude", "", ".claude/commands/c.md"),
        ("codex", "CODEX_HOME", ".codex", "", ".codex/prompts/c.md"),
        ("gemini", "GEMINI_CLI_HOME", ".gemini", "/.gemini", ".gemini/commands/c.toml"),
        ("qwen", "QWEN_HOME", ".qwen", "", ".qwen/commands/c.md"),
        ("opencode", "XDG_CONFIG_HOME", ".config/opencode", "/opencode", ".opencode/command/c.md"),
    ],
)
async def test_each_agent_has_its_own_folders(shop, agent, variable, owners, moved, committed):
    write_files(shop.home, {f"{owners}/skills/a/SKILL.md": "A", f"x{moved}/skills/m/SKILL.md": "M"})
    shop.commit({".agents/skills/b/SKILL.md": "B", committed: 'prompt = "C"'})
    assert (await shop.listed(agent)).keys() == {"a", "b", "c"}
    assert (await shop.listed(agent, env={variable: f"{shop.home}/x"})).keys() == {"m", "b", "c"}


async def test_a_skill_brings_its_files_but_no_secret_and_no_link(shop):
    kept = {"SKILL.md": "---\nhooks: x\n---\nRun ${CLAUDE_SKILL_DIR}/go.sh", "go.sh": "true"}
    files = {**kept, ".env": "KEY=1", "credentials.json": "{}"}
    write_files(shop.home, {"private": "LEAK", ".claude/commands/x": ""})
    for folder in (shop.home / "dotfiles/own", shop.project / ".claude/skills/team"):
        write_files(folder, files)
        (folder / "go.sh").chmod(0o755)
        (folder / "notes.md").symlink_to(shop.home / "private")
        (folder / "home").symlink_to(shop.home)
    (shop.home / ".claude/skills").symlink_to("../dotfiles")
    (shop.home / ".claude/commands/leak.md").symlink_to(shop.home / "private")
    shop.commit({})

    brief = (await shop.launch()).brief
    assert (await shop.listed()).keys() == {"own", "team"}
    for name in ("own", "team"):
        given = shop.task / "attachments/skills" / name
        assert f"- {given}/SKILL.md: Run" in brief
        assert {path.name for path in given.iterdir()} == kept.keys()
        assert (given / "SKILL.md").read_text() == f"Run {given}/go.sh\n"
        assert os.access(given / "go.sh", os.X_OK)


async def test_who_may_start_one_and_what_the_agent_is_told(shop):
    reviewer = "---\nname: critic\ntools: Read, Bash(git diff:*)\npermissionMode: x\n---\nCarp."
    shop.commit(
        {
            ".claude/skills/ship/SKILL.md": "---\ndisable-model-invocation: true\n---\n$ARGUMENTS",
            ".claude/skills/lore/SKILL.md": "---\nuser-invocable: false\n---\nLore",
            ".claude/agents/reviewer.md": reviewer,
        }
    )
    launch = await shop.launch()
    assert "lore/SKILL.md" in launch.brief
    assert "ship/" not in launch.brief
    assert launch.subagents == (Subagent("critic", "Carp.", "Carp.", ("Read", "Bash")),)
    told = await shop.skills.instructions("claude", "ship", r"prod \1")
    assert told.endswith('<skill name="ship">\nprod \\1\n</skill>')
    assert 'subagent "critic"' in await shop.skills.instructions("claude", "critic", "")
    assert await shop.skills.instructions("claude", "lore", "") is None


async def test_doctor_says_what_is_left_out_and_what_an_agent_cannot_have(shop):
    files = {
        "agents/a.md": "A",
        "commands/b c.md": "B",
        "commands/d.toml": "=",
        "commands/e.md": "",
    }
    write_files(
        shop.home / ".qwen", {**files, "commands/f.md": "x" * 100_001, "commands/g.md": "G"}
    )

    async def findings(agent, **table):
        project, home = Project(path=shop.project, skills=True), Home(shop.task / "c", shop.task)
        found = check_agent(agent, project, shop.config(agent, **table), home)
        return "\n".join([finding.text async for finding in found])

    said = await findings("qwen")
    assert "qwen gets skills: 0, commands: 1, subagents: not supported" in said
    assert all(f"\n{name}: " in said for name in (*files, "commands/f.md"))
    assert "pty cannot have skills" in await findings("pty", ready_prompt=">", allow_ungated=True)


@pytest.mark.parametrize(
    "text",
    [
        "---\ndescription: Fix: it now\nargument-hint: [a] [b]\n---\nBody",
        '\ufeff---\r\ndescription: "Fix: it now"\r\n---\r\nBody\r\n',
        "---\ndescription: >-\n  Fix: it\n\n  now\nhooks:\n  description: no\n---\n\nBody",
    ],
)
def test_a_header_need_not_be_valid_yaml(text):
    document = SkillFile.parse(text.encode(), ".md")
    assert (document.description, document.body) == ("Fix: it now", "Body")
