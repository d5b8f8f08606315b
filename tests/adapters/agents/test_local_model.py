"""The recipes in docs/local-models.md, as written, against the scripted OpenAI-style server."""

import re

import pytest

from imbridge.config.load import load_config
from imbridge.ports.calls import Run
from tests.adapters.agents.bench import plain_bench
from tests.adapters.agents.rig import write_files
from tests.fakes.openai_mock import serve
from tests.tools import ROOT, agent_cli

CHAT = '[chats.telegram]\ntoken = "123:abc"\napprovers = [1]\n'


def recipe(heading):
    page = (ROOT / "docs/local-models.md").read_text()
    section = re.search(rf"### {heading}\n(.*?)\n##", page, re.DOTALL)[1]
    return re.findall(r"```toml\n(.*?)```", section, re.DOTALL)


@pytest.mark.parametrize(
    ("heading", "adapter"), [("OpenCode", "opencode"), ("Qwen Code", "qwen"), ("Codex", "codex")]
)
async def test_the_recipe_reaches_the_local_server_through_the_gate(tmp_path, heading, adapter):
    requests = []
    async with serve(requests.append) as url, plain_bench(tmp_path, adapter) as bench:
        *own, ours = (text.replace("http://127.0.0.1:11434", url) for text in recipe(heading))
        write_files(bench.home, {".codex-local/config.toml": "".join(own)})
        (tmp_path / "shop").mkdir()
        bench.bridge.config_file.write_text(CHAT + ours.replace("~/work", str(tmp_path)))
        bench.bridge.config_file.chmod(0o600)
        config = load_config(bench.bridge, bench.environ)
        project = config.projects["shop"]
        bench.table = config.agents[project.agent].model_dump()
        bench.project["allow_hosts"] = project.allow_hosts
        bench.environ["PATH"] += f":{agent_cli(adapter).parent}"
        assert bench.table["adapter"] == adapter

        await bench.start()
        bench.host.allow_all()
        finished = await bench.turn("RUN{touch made} SAY{Made it here.}")

    assert (finished.answer, finished.problem) == ("Made it here.", None)
    assert [call.action for call in bench.host.calls] == [Run("touch made")]
    assert (bench.workspace / "made").exists()
    assert {request["body"]["model"] for request in requests} == {"qwen3-coder"}
    assert bench.outbound == bench.host.new_hosts == []
