"""The example adapter in the manual, installed the way that it says."""

import re
import tomllib

import pytest

from imbridge import plugins
from tests.adapters.agents.bench import plain_bench
from tests.adapters.agents.rig import write_files
from tests.tools import ROOT

MANUAL = (ROOT / "docs/agents.md").read_text()


@pytest.fixture
def installed(tmp_path, monkeypatch):
    blocks = dict(re.findall(r"```(\w+)\n(.*?)```", MANUAL.partition("## Add an")[2], re.DOTALL))
    [(group, entries)] = tomllib.loads(blocks["toml"])["project"]["entry-points"].items()
    files = {
        "imbridge_notes.py": blocks["python"],
        "notes-1.dist-info/METADATA": "Name: notes\nVersion: 1\n",
        "notes-1.dist-info/entry_points.txt": f"[{group}]\nnotes = {entries['notes']}\n",
    }
    write_files(tmp_path / "site", files)
    monkeypatch.syspath_prepend(tmp_path / "site")
    plugins._installed.cache_clear()
    yield
    plugins._installed.cache_clear()


@pytest.mark.usefixtures("installed")
async def test_the_example_adapter_works_behind_the_gate(tmp_path):
    async with plain_bench(tmp_path, "notes") as bench:
        bench.table = {"file": "todo.md"}
        await bench.start()

        turn = bench.turn("buy milk")
        waiting = await turn.next_waiting()
        assert not (bench.workspace / "todo.md").exists()
        waiting.allow()
        assert (await turn).answer == "Saved."
        assert (bench.workspace / "todo.md").read_text() == "buy milk"


@pytest.mark.parametrize("name", ["claude", "codex", "gemini", "qwen", "opencode"])
def test_the_manuals_table_agrees_with_the_adapter(name):
    rows = [line.strip("|").split("|") for line in MANUAL.splitlines() if line.startswith("|")]
    column = [cell.strip() for cell in rows[0]].index(f"`{name}`")
    table = {row[0].strip(): row[column].strip() for row in rows if len(row) == len(rows[0])}
    plugin = plugins.agent_plugin(name)
    traits = plugin.create(plugin.settings()).traits

    assert {table["Version tested"]} == set(traits.tested_versions)
    claims = [table[row] for row in ("The gate sees every call", "Images", "`plan`", "`compact`")]
    abilities = [traits.gated, traits.images, traits.plan, traits.compact]
    assert claims == ["yes" if able else "no" for able in abilities]
