"""A team around the installed `imbridge connect`: its chats, its model, and its owner's account."""

import asyncio
import json
import os
import re
import signal
import subprocess
from contextlib import suppress
from pathlib import Path

import psutil
import tomlkit

from imbridge.common.codes import CARD_CODE, TASK_ID
from tests.adapters.agents.rigs.claude import ClaudeRig
from tests.fakes.chat import DEADLINE
from tests.owner import IMBRIDGE, Owner


def run(command):
    """A prompt that makes the scripted model call Bash."""
    return f"RUN{{{command}}}"


def say(text):
    return f"SAY{{{text}}}"


def tool(name, **fields):
    return f"TOOL{{{name} {json.dumps(fields)}}}"


def task_of(message):
    return re.search(rf"(?:[Tt]ask|任务)\W+({TASK_ID})\b", message.text)[1]


def json_lines(path):
    """Of a file that another process writes, so the last line may be unfinished."""
    *finished, _ = path.read_bytes().split(b"\n")
    return [json.loads(line) for line in finished]


async def eventually(condition, deadline=DEADLINE):
    """For what gives no event: a file, a process, a line in a log."""
    async with asyncio.timeout(deadline):
        while not (result := condition()):
            await asyncio.sleep(0.02)
    return result


class User:
    def __init__(self, chat, user_id):
        self.chat = chat
        self.id = user_id

    async def mentions(self, text, **options):
        return await self.chat.mention(self.id, text, **options)

    async def writes(self, text, **options):
        return await self.chat.direct(self.id, text, **options)

    async def clicks(self, card, label):
        await self.chat.click(self.id, card, label)

    async def is_refused(self, card, label):
        """Click, and return what the bot tells this person, privately or else in the room."""
        notices, posted = len(self.chat.notices), len(self.chat.posted)
        await self.clicks(card, label)

        def told():
            private = [text for user, text in self.chat.notices[notices:] if user == self.id]
            public = [m.text for m in self.chat.posted[posted:] if self.id in m.text]
            refusals = (text for text in private + public if "Asked by" not in text)
            return next((t for t in refusals if t not in ("Approved.", "Denied.")), None)

        return await self.chat.until(told)


class BaseTeam:
    """Change `config` before `start`, or before `reload`. `chat` is the first of the chats."""

    def __init__(self, folder, *chats):
        self.chats = chats
        self.chat = chat = chats[0]
        self.owner = Owner(folder)
        self.owner.env["TMPDIR"] = str(folder)
        self.project = self.owner.project
        (self.project / "README.md").write_text("A shop.\n")
        self.sender = User(chat, chat.sender)
        self.approver = User(chat, chat.approver)
        self.second_approver = User(chat, chat.second_approver)
        self.stranger = User(chat, chat.stranger)
        self.settings = {"path": str(self.project), "agent": "shell", "workspace": "in-place"}
        self.config = {
            "chats": {each.name: each.settings() for each in chats},
            "projects": {"shop": self.settings},
            "agents": {},
            "approvals": {},
            "limits": {"spare_agents": 0},
        }
        self._taken = []

    def with_git(self):
        """Make the project a repository with one commit, and give tasks their own copies."""
        del self.settings["workspace"]
        (self.owner.account / ".gitconfig").write_text(
            "[user]\nname = Owner\nemail = o@example.org\n"
        )
        self.git("init", "-q", "-b", "main")
        self.git("add", ".")
        self.git("commit", "-qm", "Start")
        return self

    def git(self, *arguments):
        command = ["git", "-C", str(self.project), *arguments]
        return subprocess.check_output(command, env=self.owner.env, text=True)

    @property
    def tasks_folder(self):
        return self.owner.home.tasks

    def file(self, name, text="stale"):
        (self.project / name).write_text(text)
        return self.project / name

    def write_config(self):
        self.owner.write(tomlkit.dumps(self.config))

    def audit(self, kind):
        records = json_lines(self.owner.home.audit_log)
        return [record for record in records if record["kind"] == kind]

    def task_behind(self, card):
        """A card does not name its task. This is the first one that asked about its call."""
        asked = (call for call in self.audit("call") if call["verdict"] == "ask")
        return next(call["task"] for call in asked if call["input"] in card.text)

    async def hears(self, text, chat=None):
        """The next message that holds `text` and is neither a card nor progress."""

        def wanted(message):
            plain = not message.first_buttons and "Working on task" not in message.text
            return text in message.text and plain and not _is_card(message)

        return await self._next(chat or self.chat, wanted)

    async def next_card(self, chat=None):
        return await self._next(chat or self.chat, _is_card)

    async def shows(self, card, text):
        """Wait until the card has been rewritten to hold `text`."""
        await self.chat.until(lambda: text in card.text)

    async def code_of(self, card):
        """As people read it, from the card or from the message after it."""

        def found():
            onwards = self.chat.posted[self.chat.posted.index(card) :]
            return re.search(
                rf"(?:approve|answer|同意|回答) ({CARD_CODE})", "\n".join(m.text for m in onwards)
            )

        return (await self.chat.until(found))[1]

    async def _next(self, chat, wanted):
        def found():
            fresh = (m for m in chat.posted if not any(m is taken for taken in self._taken))
            return next(filter(wanted, fresh), None)

        message = await chat.until(found)
        self._taken.append(message)
        return message


class Team(BaseTeam):
    """The bridge is a process of its own, and the agent may be the real Claude Code."""

    def __init__(self, folder, *chats):
        super().__init__(folder, *chats)
        self.rig = ClaudeRig(self.owner.account, self.project)
        self.process = None
        self.prefix = []  # words before the bridge's command
        self._log = folder / "bridge.log"

    async def __aenter__(self):
        self._model = self.rig.model()
        await self._model.__aenter__()
        return self

    async def __aexit__(self, kind, error, traceback):
        try:
            if self.process and self.process.returncode is None:
                await self.stop()
        finally:
            if self.process and self.process.returncode is None:
                await self.kill()
            await self._model.__aexit__(None, None, None)
            print(self.log)  # pytest shows it if the test failed

    def with_claude(self):
        self.settings["agent"] = "claude"
        self.config["agents"]["claude"] = self.rig.table()
        return self

    async def launch(self):
        self.write_config()
        with self._log.open("ab") as log:
            self.process = await asyncio.create_subprocess_exec(
                *self.prefix,
                IMBRIDGE,
                "connect",
                env=self.owner.env,
                cwd=self.owner.account,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )

    async def start(self):
        """Launch the bridge, and wait until every chat is connected."""
        wanted = self.log.count("Connected to") + len(self.config["chats"])
        await self.launch()
        await eventually(
            lambda: self.log.count("Connected to") >= wanted or self.process.returncode is not None
        )
        assert self.process.returncode is None, self.log
        return self

    async def stop(self):
        started = psutil.Process(self.process.pid)
        # Bubblewrap, as a prefix, passes on no signal.
        (started.children()[0] if started.name() == "bwrap" else started).terminate()
        return await asyncio.wait_for(self.process.wait(), DEADLINE)

    async def kill(self):
        os.kill(self.process.pid, signal.SIGKILL)
        await self.process.wait()

    async def reload(self):
        self.write_config()
        return await self.cli("reload")

    async def cli(self, *arguments):
        """Run one of the owner's commands, while the stand-ins go on serving."""
        return await asyncio.to_thread(self.owner.run, *arguments)

    @property
    def log(self):
        return self._log.read_text() if self._log.exists() else ""

    def prompts(self):
        """All that the model has been sent, as one text."""
        return self.rig.sent_to_model()

    def processes(self):
        """Every live process but the bridge that has the throwaway account as its HOME."""
        found = []
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                ours = process.environ().get("HOME") == str(self.owner.account)
                if ours and process.pid != self.process.pid and process.status() != "zombie":
                    found.append(process)
        return [process for process in found if not is_unbuilt_sandbox(process)]


def is_unbuilt_sandbox(process):
    """What a kill can leave of bubblewrap: see the limits in docs/reliability.md."""
    with suppress(psutil.Error, OSError):
        if process.name() == "bwrap" and not process.children():
            ids = re.search(r"NSpid:(.*)", Path(f"/proc/{process.pid}/status").read_text())
            return ids[1].split()[1:] == ["1"] and process.parent().name() != "bwrap"
    return False


def _is_card(message):
    return bool(message.first_buttons) or bool(re.search("Asked by|发起人", message.text))
