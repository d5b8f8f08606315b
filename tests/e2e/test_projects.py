"""Tasks at work on real folders: in copies of their own, in place, and in the sandbox."""

import asyncio

from tests.team import eventually, run, say, task_of


async def test_a_tasks_work_arrives_as_a_branch_and_leaves_the_owner_alone(team):
    team.with_git().with_claude()
    team.file("README.md", "A shop, edited.\n")
    await team.start()
    await team.sender.mentions(run("cp README.md copy.md") + say("Copied."))
    answer = await team.hears("Copied.")
    branch = f"imbridge/{task_of(answer)}"
    assert f"{branch}: copy.md (+1 −0)" in answer.text
    assert team.git("show", f"{branch}:copy.md") == "A shop, edited.\n"
    assert team.git("status", "--porcelain") == " M README.md\n"

    await team.sender.mentions("!echo more >> copy.md")
    await team.hears(branch)
    await team.sender.mentions("diff")
    diff = await team.hears("+more")
    assert "README.md" not in diff.text
    assert (await team.cli("apply", task_of(answer))).returncode == 0
    assert (team.project / "copy.md").read_text() == "A shop, edited.\nmore\n"


async def test_a_spare_copy_catches_up_with_the_owner_before_it_is_used(team):
    team.with_git().with_claude().config["limits"]["spare_agents"] = 1
    await team.start()
    await eventually(lambda: list(team.owner.home.tasks.glob("*/*/README.md")))
    team.file("late.txt", "written after the spare was made")
    await team.sender.mentions(run("cat late.txt"))
    await team.hears("written after the spare was made")


async def test_an_approved_push_reaches_the_real_remote(team):
    remote = team.owner.account / "remote.git"
    team.with_git().git("clone", "-q", "--bare", ".", str(remote))
    team.git("remote", "add", "origin", str(remote))
    await team.start()
    await team.sender.mentions("!git push origin HEAD:refs/heads/proposal")
    card = await team.next_card()
    assert "pushes to origin" in card.text
    assert not team.git("ls-remote", "origin", "proposal")
    await team.approver.clicks(card, "Approve")
    await team.hears("proposal")
    assert team.git("ls-remote", "origin", "proposal")


async def test_approved_code_cannot_reach_secrets_and_the_chat_names_the_setting(team):
    key = team.owner.account / ".ssh/id_ed25519"
    key.parent.mkdir()
    key.write_text("the owner's key")
    await team.with_claude().start()
    home, outside = team.owner.home, team.owner.account / "planted"
    attempts = ("env", f"cat {home.config_file}", f": > {home.audit_log}", f"touch {outside}")
    team.file("job.sh", "\n".join(f"({line}) 2>/dev/null" for line in attempts) + f"\ncat {key}")
    await team.sender.mentions(run("sh job.sh") + say("Tried."))
    await team.approver.clicks(await team.next_card(), "Approve")
    await team.hears("sandbox_read")
    await team.hears("Tried.")
    assert "the owner's key" not in team.prompts()
    assert team.chat.settings()["token"] not in team.prompts()
    assert not outside.exists()
    assert (await team.cli("audit", "verify")).returncode == 0


async def test_a_host_that_is_not_listed_raises_a_card(team):
    reached = []

    async def owners_proxy(reader, writer):
        reached.append(await reader.readuntil(b"\r\n\r\n"))
        writer.write(b"HTTP/1.1 403 Forbidden\r\nContent-Length: 0\r\n\r\n")
        writer.close()

    async with await asyncio.start_server(owners_proxy, "127.0.0.1", 0) as server:
        proxy = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"
        team.owner.env |= {"HTTPS_PROXY": proxy, "HTTP_PROXY": proxy, "NO_PROXY": "127.0.0.1"}
        team.settings |= {"allow_hosts": [], "level": "trusted"}
        team.file("Makefile", "%:\n\t@python3 fetch.py $@; echo tried $@\nMakefile: ;\n")
        fetch = "import sys, urllib.request as u; u.urlopen(f'https://{sys.argv[1]}.test')"
        team.file("fetch.py", fetch)
        await team.start()
        for name, label in (("unwanted", "Deny"), ("wanted", "Allow for this task")):
            await team.sender.mentions(f"!make {name}")
            card = await team.next_card()
            assert f"{name}.test\n$ make {name}" in card.text
            assert reached == []
            await team.approver.clicks(card, label)
            await team.hears(f"tried {name}")
        await team.stop()
        await team.start()
        await team.sender.mentions("!make wanted")
        await team.hears("tried wanted")
    assert [request.split()[1] for request in reached] == [b"wanted.test:443"] * 2


async def test_a_level_that_needs_the_sandbox_refuses_to_start_without_one(team):
    team.owner.install("bwrap", "echo 'no namespaces here' >&2; exit 1")
    team.settings["level"] = "trusted"
    await team.launch()
    assert await team.process.wait() == 78
    assert "no namespaces here" in team.log
