"""What the owner is told is weaker at level `contained`."""

import pytest

from imbridge.plugins import agent_plugin
from imbridge.ports.agent import Traits
from imbridge.runner.weaknesses import weaknesses


def told(agent, **table):
    return " ".join(map(str, weaknesses(agent, agent_plugin(agent).settings(**table))))


def test_an_adapter_that_says_nothing_counts_as_weaker():
    assert "does not say" in str(Traits(gated=True).weaker_when_contained)


@pytest.mark.parametrize(
    ("agent", "table", "words"),
    [
        ("acp", {"command": "mine"}, "own file tools"),
        ("pty", {"command": "mine", "ready_prompt": ">"}, "own file tools"),
        ("opencode", {}, "plugins"),
        ("claude", {"mcp_servers": ["github"]}, "`mcp_servers`"),
        ("codex", {"command": "npx @openai/codex"}, "through `npx`"),
        ("codex", {"command": "node_modules/.bin/codex"}, "through `node_modules/.bin/codex`"),
    ],
)
def test_what_runs_beside_the_login_is_named(tmp_path, agent, table, words):
    assert words in told(agent, env={"PATH": str(tmp_path)}, **table)


def test_a_version_managers_shim_is_found_also_as_the_interpreter(tmp_path):
    for name in ("bin/qwen", "bin/node", "shims/node", "shims/claude"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text("#!/usr/bin/env -S node --no-warnings\n")
        (tmp_path / name).chmod(0o755)
    direct, shimmed = f"{tmp_path}/bin:{tmp_path}/shims", f"{tmp_path}/shims:{tmp_path}/bin"
    assert told("qwen", env={"PATH": direct}) == ""
    assert "shims/node" in told("qwen", env={"PATH": shimmed})
    assert "shims/claude" in told("claude", env={"PATH": direct})
