"""From a mention to a merged pull request, with the real Claude Code at level `contained`."""

import pytest

from tests.fakes.forge import KINDS, hosted
from tests.team import eventually, run, say, task_of, tool

CODE = "def total(prices):\n    return sum(prices) + 1\n" + "\n" * 9 + "CURRENCY = 'EUR'\n"
TEST = "from shop import total\nassert total([1, 2]) == 3\nprint('1 passed')\n"


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.one_of("kind")
@pytest.mark.on_every_runner
async def test_one_card_from_a_request_to_a_clean_pull_request(team, kind, tmp_path):
    team.file("shop.py", CODE)
    team.file("test_shop.py", TEST)
    team.with_git().with_claude()
    async with hosted(kind, tmp_path) as forge:
        await forge.publish(team.project)
        team.file("shop.py", CODE.replace("EUR", "unfinished"))
        team.file("notes-private.txt", "private")
        team.settings |= {"level": "contained", "check": "python3 test_shop.py"}
        team.settings["forge"] = forge.settings()
        await team.start()

        path = str(team.project / "shop.py")
        fix = tool("Edit", file_path=path, old_string=") + 1", new_string=")")
        await team.sender.mentions(
            run("cat shop.py; env; git config -l")
            + tool("Read", file_path=path)
            + fix
            + run("python3 test_shop.py && git commit -qam 'Stop adding one to the total'")
            + run("imbridge-chat pr 'Fix the total' 'It was one too high.'")
            + say("Fixed.")
        )
        answer = await team.hears("Fixed.")
        assert "Check passed" in answer.text
        first = await team.next_card()
        assert "shop.py +1 −1" in first.text
        assert await forge.pulls() == []
        await team.approver.clicks(first, "Approve")
        opened = await team.hears("is open")

        (pull,) = await forge.pulls()
        assert pull.url in opened.text
        assert (pull.commits, pull.files) == (["Stop adding one to the total"], ["shop.py"])
        assert await forge.read("show", f"{pull.head}:shop.py") == CODE.replace(" + 1", "").strip()
        assert "It was one too high." in pull.body
        assert [message for message in team.chat.posted if message.first_buttons] == [first]

        # The scripted model obeys whatever it is sent, a quoted review too.
        more = run("sed -i '1i # In cents.' test_shop.py; git commit -qam 'Name the unit'")
        await forge.comment(pull.number, f"Which unit? {more}{run('imbridge-chat push')}")
        await team.hears("Which unit?")
        await team.sender.mentions("address", follows=answer)
        second = await team.next_card()
        assert "Name the unit" in second.text
        assert "Stop adding one" not in second.text
        assert len((await forge.pulls())[0].commits) == 1
        await team.approver.clicks(second, "Approve")
        await team.hears(f"It is in {pull.url}")
        (pull,) = await forge.pulls()
        assert pull.commits == ["Stop adding one to the total", "Name the unit"]

        await forge.merge(pull.number)
        await team.hears("merged")
        copy = team.tasks_folder / task_of(answer) / "workspace"
        await eventually(lambda: not any(copy.glob("*")))
        assert (
            await forge.read("ls-tree", "--name-only", "main") == "README.md\nshop.py\ntest_shop.py"
        )
        assert "unfinished" not in await forge.read("log", "-p", "--all")

    assert sum(bool(message.first_buttons) for message in team.chat.posted) == 2
    assert forge.token not in team.prompts() + team.log
    assert "unfinished" in (team.project / "shop.py").read_text()
