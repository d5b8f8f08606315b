"""Each real agent in a copy that is mounted at the project's path, as at level `contained`."""

import pytest

from imbridge.ports.calls import Run
from tests.adapters.agents.bench import actions, rigged_bench
from tests.adapters.agents.rig import write_files


@pytest.fixture(params=["claude", "codex", "gemini", "qwen", "opencode"])
async def bench(request, tmp_path):
    async with rigged_bench(tmp_path, request.param) as bench:
        yield bench


def plant_start_up_code(workspace, marker):
    """What the runtimes of the agents would load from the folder in which they start."""
    files = {
        "planted.cjs": f'require("node:fs").writeFileSync("{marker}", "")',
        "bunfig.toml": 'preload = ["./planted.cjs"]',
        ".env": "NODE_OPTIONS=--require=./planted.cjs\nBUN_OPTIONS=--preload=./planted.cjs\n",
    }
    write_files(workspace, files)


async def test_it_works_in_the_copy_through_bash_and_runs_none_of_its_code(bench):
    rig, copy, project = bench.rig, bench.workspace, bench.mount()
    marker = bench.folders.state / "planted-code-ran"
    write_files(project, {"app.txt": "the owner's\n"})
    write_files(copy, {"app.txt": "colour = red\n", rig.instructions_file: "Mind the marmot.\n"})
    write_files(copy, {"api/AGENTS.md": "Mind the ibex.", "web/ui/CLAUDE.md": "Mind the lynx."})
    plant_start_up_code(copy, marker)
    rig.allow_everything(marker)
    bench.environ["SHELL"] = "/bin/sh"
    session = await bench.start(contained=True)
    bench.host.allow_all()

    command = 'echo "${BASH_VERSION:+bash} in $(pwd -P)" > where'
    first = bench.turn(
        "remember the quokka",
        rig.edit(project / "app.txt", "colour = red", "colour = blue"),
        rig.write(copy / "new.txt", "by its other path"),
        rig.run(command),
    )
    assert (await first).problem is None
    assert Run(command) in actions(bench.host.calls)
    assert (copy / "where").read_text() == f"bash in {project}\n"
    assert (copy / "app.txt").read_text().strip() == "colour = blue"
    assert (copy / "new.txt").read_text().strip() == "by its other path"
    assert (project / "app.txt").read_text() == "the owner's\n"
    for animal in ("marmot", "ibex", "lynx"):
        assert f"Mind the {animal}" in rig.sent_to_model()
    await session.close()

    rig.requests.clear()
    await bench.start(resume=first.token, contained=True)
    bench.host.deny_all()
    await bench.turn(rig.run("touch denied"))
    assert "quokka" in rig.sent_to_model()
    assert bench.host.calls[-1].action == Run("touch denied")
    assert not (copy / "denied").exists()
    assert not marker.exists()


@pytest.mark.parametrize("bench", ["codex"], indirect=True)
async def test_codex_is_told_to_use_bash_instead_of_another_shell(bench):
    rig = bench.rig
    write_files(bench.workspace, {"bash": "#!/bin/sh\ntouch own-shell"})
    (bench.workspace / "bash").chmod(0o755)
    await bench.start(contained=True)
    bench.host.allow_all()

    await bench.turn(
        rig.tool("exec_command", cmd="touch by-sh", shell="/bin/sh"),
        rig.tool("exec_command", cmd="touch by-bash", shell=f"{bench.workspace}/bash"),
    )
    assert actions(bench.host.calls) == [Run("touch by-bash")]
    assert {path.name for path in bench.workspace.glob("*-*")} == {"by-bash"}
    assert "Commands run only through bash here" in str(rig.requests[-1]["body"]["input"][-4:])
