"""pip replaces a release under its running bridge, which has work queued. Part of `make fresh`."""

import re
import sys
from asyncio import to_thread

import pytest

from tests.conversation import allow, new_code, reply_to, status, stored
from tests.fakes.telegram import FakeTelegram
from tests.package import copy_source, run
from tests.team import Team, User, eventually
from tests.tools import ROOT

RELEASES = ("d4d4656", "d509993", "2d0c72d")


@pytest.mark.timeout(900)
@pytest.mark.parametrize("release", RELEASES)
async def test_an_upgrade_loses_nothing(release, tmp_path, monkeypatch):
    venv = tmp_path / "venv"
    run(sys.executable, "-m", "venv", "--without-pip", venv)
    install = (sys.executable, "-m", "pip", "--python", venv / "bin/python", "install")
    pins = tmp_path / "constraints.txt"
    released = run("git", "-C", ROOT, "show", f"{release}:constraints.txt")
    # The older releases' pins of these two need a newer Python than Debian 12 has.
    pins.write_text(re.sub(r"(?m)^(bracex|wcmatch)==.*", "", released))
    run(*install, "--no-compile", "-c", pins, f"git+{ROOT.as_uri()}@{release}")
    for module in ("tests.owner", "tests.team"):
        monkeypatch.setattr(f"{module}.IMBRIDGE", str(venv / "bin/imbridge"))

    async with FakeTelegram() as chat, Team(tmp_path, chat) as team:
        team.config["limits"]["parallel_tasks"] = 1
        allow(team, "sleep")
        await team.with_git().start()
        sender, colleague = team.sender, User(chat, chat.user(1))
        await reply_to(team, colleague, await new_code(team), "Welcome")
        finished = await sender.mentions("!echo 12 > prices.txt")
        await team.hears("imbridge/")
        task = team.audit("request")[-1]["task"]
        waiting = await team.approver.mentions("!rm README.md")
        card = await team.next_card()
        await stored(team, "the bridge was restarted")
        await team.second_approver.mentions("!sleep 900")  # takes the only place
        await eventually(lambda: len(team.audit("call")) == 3)
        await reply_to(team, sender, "!wc -c prices.txt", "Queued", follows=finished)
        await reply_to(team, colleague, "!wc -w README.md", "Queued")

        source = copy_source(tmp_path / "source")
        await to_thread(run, *install, "--no-compile", "-c", ROOT / "constraints.txt", source)
        assert "vcs_info" not in next(venv.rglob("imbridge-*/direct_url.json")).read_text()
        assert (await status(team))["cards"]
        await reply_to(team, colleague, "!wc -l README.md", "Queued")
        await team.stop()
        await eventually(lambda: not team.processes())
        await colleague.mentions("!wc -c README.md")

        await team.start()
        for answer in ("3 prices.txt", "2 README.md", "1 README.md", "8 README.md"):
            await team.hears(answer)
        await chat.until(lambda: not card.buttons)
        await team.approver.mentions("resume", follows=waiting)
        await team.approver.clicks(await team.next_card(), "Approve")
        await team.hears("On branch")
        counts = [call["input"] for call in team.audit("call") if call["input"].startswith("wc")]
        assert len(counts) == len(set(counts)) == 4
        for command in (("apply", task), ("audit", "verify")):
            done = await team.cli(*command)
            assert done.returncode == 0, done.stdout + done.stderr
        assert (team.project / "prices.txt").read_text() == "12\n"
    assert "Traceback" not in team.log
    # A new process does not know what the last one sent in that minute, so it may be told to wait.
    assert all("requests in 60 s" in each for each in chat.violations)
