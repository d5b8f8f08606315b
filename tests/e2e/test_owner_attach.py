"""`imbridge attach`: a task goes from the chat to the owner's terminal, and back."""

import json

from tests.adapters.agents.rig import write_files
from tests.adapters.agents.rigs.codex import CodexRig
from tests.owner import Terminal
from tests.team import eventually, run, say, task_of


def pasted(text):
    """Codex takes an Enter that follows fast typing for a new line."""
    return f"\x1b[200~{text}\x1b[201~"


async def test_the_terminal_continues_the_session_and_the_chat_takes_it_back(team):
    await team.with_git().with_claude().start()
    await team.sender.writes("mind the quokka " + say("Noted."))
    task = task_of(await team.hears("Noted."))
    folder = team.owner.home.tasks / task
    set_up = {
        "hasCompletedOnboarding": True,
        "customApiKeyResponses": {"approved": ["dummy-key"]},
        "projects": {str(folder / "workspace"): {"hasTrustDialogAccepted": True}},
    }
    (team.owner.account / ".claude.json").write_text(json.dumps(set_up))

    with Terminal(team.owner) as terminal, Terminal(team.owner) as another:
        terminal.type(f"imbridge attach {task.upper()}\n")
        await terminal.shows("there are no cards")
        await terminal.shows("quokka")
        await team.sender.writes(say("Too early."))
        await team.hears("open in a terminal")
        assert "is in use" in await another.run(f"imbridge attach {task}", code=1)

        terminal.type("and the wombat SAY{Both-noted.}")
        await terminal.shows("Both-noted")
        terminal.type("\r")
        transcripts = list(folder.rglob("*.jsonl"))
        await eventually(lambda: any('"text":"Both-noted."' in t.read_text() for t in transcripts))
        (folder / "workspace/notes.txt").write_text("from the terminal\n")
        terminal.type("/exit")
        await terminal.shows("exit")
        terminal.type("\r")
        assert f"imbridge apply {task}" in await terminal.ends()

    assert team.git("show", f"imbridge/{task}:notes.txt") == "from the terminal\n"
    await team.sender.writes("RECALL{}")
    assert "quokka" in (await team.hears("wombat")).text


async def test_codex_continues_in_the_terminal_and_in_the_tasks_copy(team):
    rig = CodexRig(team.owner.account, team.project)
    async with rig.model():
        write_files(rig.home, rig.home_files())
        team.with_git().settings["agent"] = "codex"
        team.config["agents"]["codex"] = rig.table()
        await team.start()
        await team.sender.writes("mind the quokka " + say("Noted."))
        task = task_of(await team.hears("Noted."))

        with Terminal(team.owner) as terminal:
            terminal.type(f"imbridge attach {task}\n")
            await terminal.shows("restricted")  # the copy's own settings stay off
            terminal.type("\r")
            await terminal.shows("quokka")
            command = f"echo hello > made; cp {team.project}/made seen"  # by the project's path
            terminal.type(pasted(f"{run(command)} {say('Both-noted.')} wombat"))
            await terminal.shows("wombat")
            terminal.type("\r")
            await eventually(lambda: "function_call_output" in rig.sent_to_model())
            await terminal.shows("Both-noted")
            terminal.type(pasted("/exit"))
            await terminal.shows("exit")
            terminal.type("\r")
            assert f"imbridge apply {task}" in await terminal.ends()

        assert team.git("show", f"imbridge/{task}:seen") == "hello\n"
        assert not (team.project / "made").exists()
        await team.sender.writes(say("Back."))
        await team.hears("Back.")
        assert "wombat" in str(rig.requests[-1])


async def test_the_agent_gets_the_owners_variables_without_the_chats_credentials(team):
    await team.with_claude().start()
    await team.sender.writes(say("Noted."))
    task = task_of(await team.hears("Noted."))
    await team.stop()

    token = team.chat.settings()["token"]
    team.owner.install("reporter", "env > variables; exit 3")
    team.owner.env |= {"IMBRIDGE_AGENTS__CLAUDE__COMMAND": "reporter", "MINE": "1", "BOT": token}
    with Terminal(team.owner) as terminal:
        await terminal.run(f"imbridge attach {task}", code=3)
    variables = (team.project / "variables").read_text()
    assert "MINE=1" in variables
    assert token not in variables


async def test_what_cannot_be_attached_says_why(team):
    await team.with_claude().start()
    await team.sender.writes(run("rm README.md"))
    card = await team.next_card()
    await team.approver.writes("!rm nothing")
    only_commands = await team.next_card()
    await team.approver.clicks(only_commands, "Approve")
    await team.hears("exit 1")

    assert "needs a terminal" in (await team.cli("attach", team.task_behind(card))).stderr
    with Terminal(team.owner) as terminal:
        for task, why in (
            ("2bcde", "There is no task"),
            (team.task_behind(card), "is at work"),
            (team.task_behind(only_commands), "has no session"),
        ):
            assert why in await terminal.run(f"imbridge attach {task}", code=1)
    await team.approver.clicks(card, "Approve")
    await eventually(lambda: not (team.project / "README.md").exists())
