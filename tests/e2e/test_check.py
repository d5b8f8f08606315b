"""With the real Claude Code at level `contained`: the check, its retry, and the agent's commit."""

from contextlib import suppress

import psutil

from tests.conversation import reply_to
from tests.team import eventually, run, say, task_of

# The scripted model does what the output of the check says.
CHECK = f"""
test ! -e ~/notes.txt || exit 9
test ! -e slow || exec sleep 600
grep -q good state || ! echo '{run("echo good | tee state")} {say("It was a typo.")}'
"""


async def test_a_fix_is_checked_and_committed_with_no_card(team):
    (team.owner.account / "notes.txt").write_text("private")
    team.file("check.sh", CHECK)
    team.settings |= {"level": "contained", "check": "sh check.sh"}
    await team.with_git().with_claude().start()

    fix = run("echo bad > state") + say("Fixed. <commit>Set the state</commit>")
    result = await reply_to(team, team.sender, fix, "Check passed")
    branch = f"imbridge/{task_of(result)}"
    assert result.text.index("Fixed.") < result.text.index("It was a typo.")
    assert team.git("log", "--format=%s", f"main..{branch}") == "Set the state\n"

    commit = run("git switch -c fix/PROJ-7 && git add -A && git commit -m 'Mend the state'")
    await reply_to(team, team.sender, commit + say("Committed."), "On branch fix/PROJ-7")
    assert team.git("log", "--format=%s", "main..fix/PROJ-7") == "Mend the state\n"
    assert (await team.cli("apply", "fix/PROJ-7")).returncode == 0
    assert (team.project / "state").read_text() == "good\n"

    def sleeping():
        with suppress(psutil.NoSuchProcess):  # then it is not known
            return any(process.name() == "sleep" for process in team.processes())

    await team.sender.mentions("!touch slow")
    await eventually(sleeping)
    assert "Check not run" in (await reply_to(team, team.sender, "stop", "Stopped by")).text
    await eventually(lambda: sleeping() is False)
    assert {call["verdict"] for call in team.audit("call")} == {"allow"}
    print(*(m.text for m in team.chat.posted), sep="\n=====\n")
