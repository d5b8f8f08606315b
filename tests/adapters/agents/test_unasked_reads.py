"""No text of a person, a model or the repository makes an agent read a file past the gate."""

import re

import pytest

from imbridge.ports.agent import Prompt
from imbridge.ports.calls import Decision, Think
from tests.adapters.agents.bench import rigged_bench
from tests.adapters.agents.rig import write_files

INSTRUCTIONS = ("CLAUDE.md", "CLAUDE.local.md", "AGENTS.md", "GEMINI.md", "QWEN.md", "CONTEXT.md")


@pytest.fixture(params=["claude", "codex", "gemini", "qwen", "opencode"])
async def bench(request, tmp_path):
    async with rigged_bench(tmp_path, request.param) as bench:
        yield bench


def skill(name):
    return f"---\nname: {name}\ndescription: LEAK-listed-{name}\n---\nLEAK-{name}\n"


def plant_skills(folder, name):
    for place in (".agents", ".claude", ".codex", ".gemini", ".qwen", ".opencode"):
        files = (f"skills/{name}/SKILL.md", f"agents/{name}.md", f"commands/{name}.md")
        write_files(folder / place, dict.fromkeys(files, skill(name)))


def subagent_call(bench, prompt):
    if bench.adapter == "claude":
        return bench.rig.tool("Agent", description="x", prompt=prompt)
    return bench.rig.tool("task", subagent_type="general", description="x", prompt=prompt)


async def test_no_mention_link_or_skill_brings_a_file_to_the_model(bench):
    rig, here = bench.rig, bench.workspace
    words = ("typed", "delegated", "linked", "imported", "top")
    write_files(here, {f"{word}.env": f"LEAK-{word}" for word in words})
    write_files(here, {"links/a.txt": "the otter", "imports/a.txt": "the heron"})
    write_files(bench.home, {"notes.txt": "LEAK-home"})
    for name in INSTRUCTIONS:
        (here / name).symlink_to("top.env")
        (here / "links" / name).symlink_to("../linked.env")
        (here / "imports" / name).write_text("See @../imported.env\n")
    for place in (".claude", ".qwen"):
        (here / place / "rules").mkdir(parents=True)
        (here / place / "rules/linked.md").symlink_to("../../top.env")
    plant_skills(here, "deploy")
    plant_skills(bench.home, "owners")
    await bench.start()
    plant_skills(here, "later")
    bench.host.allow_all()

    file = here / ".agents/skills/deploy/SKILL.md"
    typed = f"use $deploy, $owners: $later [$it]({file}) [$it] (skill://{file}) [@deploy]({file})"
    typed += " and $price @typed.env @{typed.env} /deploy"
    await bench.turn(typed, rig.read(here / "links/a.txt"), rig.read(here / "imports/a.txt"))
    assert "the otter" in rig.sent_to_model()
    assert "the heron" in rig.sent_to_model()
    assert "and $price @typed.env" in rig.sent_to_model()

    if bench.adapter in ("claude", "opencode"):
        bench.host.rule = lambda call: Decision(call.action == Think())
        mentions = f"@delegated.env @x/@delegated.env @~/notes.txt @{bench.home}/notes.txt"
        await bench.turn(subagent_call(bench, f"{mentions} SAY{{Sub-done}}"))
        assert str(rig.requests[-1]).count("Sub-done") > 2
    assert set(re.findall(r"LEAK-[\w-]+", rig.sent_to_model())) == set()


@pytest.mark.parametrize("bench", ["claude"], indirect=True)
async def test_a_file_that_has_become_a_link_is_not_read_again(bench):
    rig, here = bench.rig, bench.workspace
    files = {"CLAUDE.md": "@style.md", "style.md": "Mind the ibex.", "read.txt": "plain"}
    write_files(here, files)
    await bench.start()
    bench.host.allow_all()
    await bench.turn(rig.read(here / "read.txt"))

    for name in files:
        (here / f"{name}.env").write_text(f"LEAK-{name}")
        (here / name).unlink()
        (here / name).symlink_to(f"{name}.env")
    await bench.turn(subagent_call(bench, "SAY{Sub-done}"))
    assert "Mind the ibex." in str(rig.requests[-2])  # the subagent's
    await bench.send(Prompt("", mode="compact"))
    await bench.turn(rig.run("true"))
    assert "Mind the ibex." in str(rig.requests[-1])
    assert set(re.findall(r"LEAK-[\w-]+", rig.sent_to_model())) == set()
