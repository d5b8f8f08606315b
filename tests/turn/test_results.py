"""What a turn's result says about its work, and the branch and commits that hold it."""

import pytest

from tests.conversation import allow, reply_to
from tests.team import run, say, task_of, tool


def write(name, content="text\n"):
    return tool("Write", file_path=name, content=content)


async def start(team, *subjects):
    allow(team, "git")
    team.with_git()
    for subject in subjects:
        team.git("commit", "-q", "--allow-empty", "-m", subject)
    await team.start()


async def turn(team, text, expected=" · "):
    return await reply_to(team, team.sender, text, expected)


def subjects(team, branch):
    return team.git("log", "--format=%s", f"main..{branch}").splitlines()


def branches(team):
    return team.git("branch", "--format=%(refname:lstrip=2)").split()


async def test_results_name_the_start_this_turn_the_total_and_the_way_to_the_work(team):
    await start(team)
    team.file("draft.txt")
    first = await turn(team, write("a.txt", "1\n2\n"))
    task = task_of(first)
    assert "Started in shop, from the owner's main, with uncommitted work." in first.text
    assert f"On branch imbridge/{task}: a.txt (+2 −0)" in first.text
    assert f"To get it, the owner runs imbridge apply {task}." in first.text

    team.git("remote", "add", "origin", str(team.project.with_name("hub.git")))
    second = await turn(team, write("b.txt"))
    assert "This turn: b.txt (+1 −0)" in second.text
    assert f"On branch imbridge/{task}, in all: 2 files (+3 −0)" in second.text
    assert "say pr, or" in second.text
    assert "Started in" not in second.text
    assert f"shop · task {task}" in second.text
    assert "On branch" not in (await turn(team, "thanks")).text


async def test_the_bridges_commit_describes_the_change_and_says_who_asked(team):
    await start(team)
    task = task_of(await turn(team, f"hmm no, the other one lol {write('cart.py')}"))
    subject, trailer = (
        team.git("log", "-1", "--format=%B", f"imbridge/{task}").strip().split("\n\n")
    )
    assert subject == "Add cart.py"
    assert trailer.startswith("Requested-by: ")
    assert f"{team.chat.name}:{team.sender.id}" in trailer


async def test_the_agents_proposal_is_the_subject_in_the_repositorys_style(team):
    await start(team, "feat: add a cart", "fix(cart): round down", "chore: bump pytest")
    proposal = say("It rounds now.\n<commit>Fix rounding of prices.</commit>")
    result = await turn(team, write("cart.py") + proposal)
    assert subjects(team, f"imbridge/{task_of(result)}") == ["fix: fix rounding of prices"]
    assert "rounding" not in result.text
    assert "Fix rounding" in (await turn(team, proposal)).text  # with no commit, it is not lost


@pytest.mark.parametrize(
    "command",
    ["git commit -qm 'Round prices'", "git add -A && git commit -qam 'Round prices' && git status"],
)
async def test_commit_it_keeps_the_agents_message(team, command):
    await start(team)
    branch = f"imbridge/{task_of(await turn(team, write('a.txt')))}"
    await turn(team, write("b.txt"))
    result = await turn(team, f"Commit it {run(command)}")
    assert subjects(team, branch) == ["Round prices"]
    assert "in all: 2 files" in result.text
    assert "This turn" not in result.text
    await turn(team, "undo")
    assert subjects(team, branch) == ["Add b.txt", "Add a.txt"]


async def test_the_bridges_commits_stay_unless_the_agent_commits_just_that_work(team):
    await start(team)
    branch = f"imbridge/{task_of(await turn(team, write('a.txt')))}"
    tip = team.git("rev-parse", branch)
    await turn(team, run("git commit -m ''"))  # which git refuses
    assert team.git("rev-parse", branch) == tip
    await turn(team, run("echo 1 > b.txt && git add -A && git commit -qm 'Count to one'"))
    await turn(team, write("c.txt"))
    team.git("branch", "taken", branch)
    await turn(team, run("git commit -qm Again"), "nothing to commit")
    assert subjects(team, branch) == ["Add c.txt", "Count to one", "Add a.txt"]


async def test_a_setting_names_branches(team):
    team.settings["branch"] = "bot/{slug}"
    await start(team)
    team.git("branch", "bot/fix-the-cart")
    await turn(team, "Fix the cart!")
    assert "On branch bot/fix-the-cart-2:" in (await turn(team, write("a.txt"))).text
    await turn(team, write("b.txt"))
    assert subjects(team, "bot/fix-the-cart-2") == ["Add b.txt", "Add a.txt"]
    assert subjects(team, "bot/fix-the-cart") == []


async def test_the_work_is_on_the_branch_that_the_agent_made(team):
    await start(team)
    await turn(team, write("a.txt"))
    assert "On branch fix/PROJ-7" in (await turn(team, run("git switch -qc fix/PROJ-7"))).text
    assert branches(team) == ["fix/PROJ-7", "main"]
    await turn(team, run("git switch -qc fix/PROJ-8 main") + write("b.txt"), "fix/PROJ-8")
    await turn(team, run("git switch -q fix/PROJ-7") + write("c.txt"), "On branch fix/PROJ-7")
    assert subjects(team, "fix/PROJ-7") == ["Add c.txt", "Add a.txt"]
    assert subjects(team, "fix/PROJ-8") == ["Add b.txt"]
    await turn(team, "undo")
    assert subjects(team, "fix/PROJ-7") == ["Add a.txt"]
    await turn(team, "undo")
    assert branches(team) == ["fix/PROJ-7", "main"]


@pytest.mark.parametrize("name", ["main", "Side", "side/x", "origin/main", "release", "v1"])
async def test_no_name_of_the_owners_is_moved_or_hidden(team, name):
    await start(team)
    team.git("remote", "add", "origin", str(team.project.with_name("hub.git")))
    await turn(team, "hello")
    for ref in ("heads/side", "remotes/origin/release", "tags/v1"):
        team.git("update-ref", f"refs/{ref}", "HEAD")
    before = team.git("for-each-ref").splitlines()
    result = await turn(team, run(f"git checkout -qB {name}") + write("a.txt"))
    own = f"imbridge/{task_of(result)}"
    assert f"On branch {own}" in result.text
    assert f"The agent worked on {name}." in result.text
    assert [row for row in team.git("for-each-ref").splitlines() if own not in row] == before


async def test_a_base_that_does_not_exist_starts_nothing(team):
    await start(team)
    failed = await turn(team, f"base nope: {write('a.txt')}", "no branch nope")
    assert "or new starts another task" in failed.text
    assert not team.agent.prompts
    assert "Started in shop, from main at" in (await turn(team, "base main: hello", "OK")).text


@pytest.mark.on_every_runner
async def test_a_long_diff_comes_with_a_summary(team):
    await start(team)
    await turn(team, write("价 格.txt", "-line\n" * 900) + write("README.md", "+++\n"))
    summary = await turn(team, "diff", "This task changes 2 files (+901 −1)")
    assert summary.text.index("价 格.txt (+900 −0)") < summary.text.index("README.md (+1 −1)")


async def test_messages_are_kept_when_a_secret_is_taken_out_of_the_agents_commits(team):
    await start(team)
    commit = run("git add -A; git commit -qm 'Read the key from the environment'")
    await team.sender.mentions(write("a.txt") + write(".env", "A=1") + commit)
    await team.approver.clicks(await team.next_card(), "Approve")
    branch = f"imbridge/{task_of(await team.hears('On branch'))}"
    assert subjects(team, branch) == ["Read the key from the environment"]
    assert team.git("diff", "--name-only", "main", branch) == "a.txt\n"
