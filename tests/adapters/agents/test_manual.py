"""The manual's table of agents, against what the adapters declare."""

import pytest

from imbridge import plugins
from tests.tools import ROOT

MANUAL = (ROOT / "docs/agents.md").read_text()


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
