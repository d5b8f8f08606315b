"""Made `fixtures/` with release 0.1.0, and runs on no other code.

With that release installed: python -m tests.release.make_fixtures
"""

import ast
import asyncio
import io
import json
import re
import shutil
import sqlite3
import subprocess
import sys
import tarfile
import tempfile
import time
from contextlib import closing
from importlib import import_module
from pathlib import Path

from tests.conversation import stored
from tests.owner import Owner
from tests.release import every_key
from tests.release.command_line import describe_command
from tests.release.control import describe_replies
from tests.release.ports import describe_names
from tests.release.released import BUILT_IN_CHATS, FIXTURES, ROOT_MARK, pinned_team, state_folder
from tests.release.settings import describe_sections, read_tables
from tests.team import eventually, run
from tests.tools import ROOT

RELEASE = "d4d4656"


def save(name, value):
    text = json.dumps(value, indent=1, ensure_ascii=False)
    # A list or a table with nothing nested in it goes on one line.
    string = r'"(?:[^"\\]|\\.)*"'
    flat = re.compile(rf'{string}|[\[{{](?:{string}|[^\[\]{{}}"])*[\]}}]')
    text = flat.sub(lambda found: re.sub(r"\n *", " ", found[0]), text)
    (FIXTURES / f"{name}.json").write_text(text + "\n")


def public_names():
    names = {"approvals_cards": import_module("approvals_cards").__all__}
    for file in sorted(ROOT.glob("imbridge/ports/[!_]*.py")):
        defined = (
            node.targets[0].id if isinstance(node, ast.Assign) else getattr(node, "name", "_")
            for node in ast.parse(file.read_text()).body
        )
        # A single letter is a type variable.
        names[f"imbridge.ports.{file.stem}"] = [n for n in defined if n[0] != "_" and n[1:]]
    return names


def chat_commands():
    commands = import_module("imbridge.tasks.commands").COMMANDS
    return [{"names": each.names, "usage": each.usage if each.help else None} for each in commands]


def agent_commands():
    usage = import_module("imbridge.runner.toolbox.commands").USAGE
    return re.findall(r"^  (imbridge-chat .*?)  ", usage, re.MULTILINE)


async def pairing_code(team, role):
    printed = (await team.cli("pair", "--role", role, "--minutes", 1000)).stdout
    return re.search(r"\w{4}-\w{4}-\w{4}", printed)[0]


async def live(team):
    """Do some of everything, and end in a crash. Returns what the tests need to know."""
    chat, sender = team.chat, team.sender
    for number, role in ((1, "sender"), (2, "approver")):
        await chat.mention(chat.user(number), await pairing_code(team, role))
        await team.hears("Welcome")

    finished = await sender.mentions(run("echo 12 > prices.txt; echo new > added.txt; rm old.txt"))
    await team.approver.clicks(await team.next_card(), "Approve")
    await team.hears("imbridge/")
    scheduled = await sender.mentions(run("imbridge-chat wake 20d 'Look at the build'"))
    await team.hears("Turn 1")
    job = run("imbridge-chat schedule '0 9 1 7 *' Europe/Berlin 'Write the yearly report'")
    await sender.mentions(job, follows=scheduled)
    await team.approver.clicks(await team.next_card(), "Approve")
    await team.hears("Turn 2")

    waiting = await sender.mentions(run("rm README.md"))
    card = await team.next_card()
    await stored(team, "the bridge was restarted")
    await sender.mentions(run("cat README.md"), follows=waiting)
    await team.hears("Queued")
    await team.cli("pause")
    for each in team.chats:
        each.fail("error", 1000)
        await each.mention(each.approver, "whoami")
        await stored(team, f'"chat":"{each.name}"', "approver", "This room")
    code = await pairing_code(team, "sender")
    today = json.loads((await team.cli("status", "--json")).stdout)["today"]
    await team.kill()
    await eventually(lambda: not team.processes())

    tasks = list(dict.fromkeys(record["task"] for record in team.audit("request")))
    threads = {"finished": finished, "scheduled": scheduled, "waiting": waiting}
    return {
        "made_at": time.time(),
        "tasks": dict(zip(threads, tasks, strict=True)),
        "threads": {name: vars(sent) for name, sent in threads.items()},
        "card": {"id": card.id, "buttons": card.first_buttons},
        "position": chat.positions[-1],
        "pairing_code": code,
        "today": today,
    }


def pack(team, root):
    state = state_folder(team)
    with closing(sqlite3.connect(state / "state.db")) as database:
        (version,) = database.execute("PRAGMA user_version").fetchone()
        pragmas = ("PRAGMA journal_mode = WAL;", f"PRAGMA user_version = {version};")
        script = "\n".join((*pragmas, *database.iterdump(), ""))
    (FIXTURES / "state.sql").write_text(script.replace(str(root), ROOT_MARK))
    assert str(root) not in (state / "audit.jsonl").read_text()  # its hashes allow no change

    kept = [team.owner.account / ".gitconfig", team.project, state]
    paths = sorted(path for top in kept for path in (top, *top.rglob("*")))
    with tarfile.open(FIXTURES / "account.tar.gz", "w:gz") as archive:
        for path in paths:
            unwanted = path.name.startswith(("state.db", "config.toml")) or path.suffix == ".sample"
            if unwanted or path.is_socket():
                continue
            assert not path.is_symlink()
            member = tarfile.TarInfo(str(path.relative_to(root)))
            member.mode = path.stat().st_mode & 0o777
            content = b"" if path.is_dir() else neutral(path.read_bytes(), root)
            member.type = tarfile.DIRTYPE if path.is_dir() else tarfile.REGTYPE
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))


def neutral(content, root):
    """The release's own files are gone after an upgrade, as they are from this path."""
    content = content.replace(bytes(root), ROOT_MARK.encode())
    for installed in (Path(sys.executable).resolve(), sys.prefix, ROOT):
        content = content.replace(str(installed).encode(), b"/opt/imbridge-0.1.0")
    return content


async def make_state(root):
    async with pinned_team(root, *BUILT_IN_CHATS) as team:
        for name, text in (("prices", "10\n"), ("notes", "Committed.\n"), ("old", "Old.\n")):
            team.file(f"{name}.txt", text)
        team.settings["workspace"] = None  # for `with_git` to remove
        team.with_git().file("notes.txt", "The owner's own edit.\n")
        facts = await live(await team.start())
        copy = state_folder(team) / "tasks" / facts["tasks"]["finished"] / "workspace"
        (copy / "draft.txt").write_text("Not committed yet.\n")
        (copy / "README.md").write_text("A shop.\nHalf a thought.\n")
        save("facts", facts)
        shown = (await team.cli("audit", "show", "--json")).stdout
        save("audit", [json.loads(line) for line in shown.splitlines()])
        pack(team, root)


async def make_control(root):
    async with pinned_team(root) as team:
        save("control", await describe_replies(await team.start()))


def main():
    packages = ("imbridge", "adapters", "approvals_cards")
    subprocess.run(["git", "-C", ROOT, "diff", "--quiet", RELEASE, "--", *packages], check=True)
    root = Path(tempfile.mkdtemp()).resolve()
    try:
        save("ports", describe_names(public_names()))
        save("settings", describe_sections())
        save("command_line", describe_command(Owner(root / "help")))
        save("chat_commands", {"people": chat_commands(), "agents": agent_commands()})
        effects = every_key.describe_effects(Owner(root / "config"))
        save("config", {"values": read_tables(every_key.TABLES), "effects": effects})
        asyncio.run(make_control(root / "control"))
        asyncio.run(make_state(root / "state"))
    finally:
        shutil.rmtree(root)


if __name__ == "__main__":
    main()
