"""`imbridge status` about a bridge whose files were upgraded while it ran."""

import json
from importlib.metadata import version


async def test_after_an_upgrade_it_gives_the_running_version_and_asks_for_a_restart(
    team, tmp_path, monkeypatch
):
    running = version("imbridge")
    await team.start()
    assert "Restart" not in (await team.cli("status")).stdout

    newer = tmp_path / "site/imbridge-9.9.9.dist-info"
    newer.mkdir(parents=True)
    (newer / "METADATA").write_text("Name: imbridge\nVersion: 9.9.9\n")
    monkeypatch.syspath_prepend(newer.parent)
    said = (await team.cli("status")).stdout
    assert said.startswith(f"imbridge {running} on")
    assert "Version 9.9.9 is installed. Restart the bridge" in said
    status = json.loads((await team.cli("status", "--json")).stdout)
    assert (status["version"], status["installed_version"]) == (running, "9.9.9")
