"""A program that runs the terminal chat against a small stand-in for the core.

It notes what reaches it in the file named by its argument, and obeys these messages:
`run A,B` asks to approve A and then B; `both A,B` asks for both at once; `later FILE` asks once
FILE exists; `choose A,B` and `wonder` ask questions; `work` runs until `stop`; `print JSON` puts
that text everywhere; `upload NAME` sends a file; `log` writes to standard error.
"""

import asyncio
import json
import sys
from dataclasses import replace
from pathlib import Path

from adapters.chats.terminal import plugin
from approvals_cards import Button, Card, Fact
from imbridge.ports.chat import Draft, File
from imbridge.ports.text import Code, Document, Paragraph, Span

DECISIONS = {"approve": "Approve", "grant": "Allow for this task", "deny": "Deny"}


def document(text):
    return Document((Paragraph((Span(text),)),))


class Core:
    def __init__(self, chat, journal):
        self.chat, self.journal = chat, journal
        self.jobs = set()
        self.waiting = {}  # a card's name -> its answer
        self.question = None
        self.abandoned = False
        self.changed = asyncio.Event()

    def note(self, **event):
        print(json.dumps(event), file=self.journal, flush=True)

    def alive(self):
        pass

    async def accept(self, message):
        self.note(text=message.text, key=message.key, id=message.ref.id, by=message.sender.id)
        self.place = message.ref.place
        verb, _, rest = message.text.partition(" ")
        if verb == "approve" and rest in self.waiting:
            self.decide(rest, "approve")
        elif verb == "stop":
            for job in self.jobs:
                job.cancel()
        elif self.question in self.waiting:
            self.decide(self.question, message.text)
        else:
            job = asyncio.create_task(self.obey(verb, rest))
            self.jobs.add(job)
            job.add_done_callback(lambda _: (self.jobs.remove(job), self.changed.set()))

    async def click(self, click):
        self.note(click=click.token)
        name, _, answer = click.token.partition(":")
        if name not in self.waiting:
            return "That card has expired."
        return self.decide(name, answer)

    def decide(self, name, answer):
        if not (waiting := self.waiting.pop(name)).cancelled():
            waiting.set_result(answer)

    async def settle(self):
        while self.jobs and not self.waiting:
            self.changed.clear()
            await self.changed.wait()
        return bool(self.waiting)

    def nobody_left(self):
        self.abandoned = True
        for name in list(self.waiting):
            self.decide(name, "nobody")

    async def post(self, body):
        (part,) = self.chat.render(body)
        return await self.chat.post(self.place, part, key="")

    async def ask(self, name, card):
        ref = await self.post(card)
        answer = "nobody"
        try:
            if not self.abandoned:
                self.waiting[name] = asyncio.get_running_loop().create_future()
                self.changed.set()
                answer = await self.waiting[name]
        finally:
            self.waiting.pop(name, None)
            decided = replace(card, buttons=(), typed="", status=f"{name} got {answer}")
            await self.chat.revise(ref, *self.chat.render(decided))

    async def approval(self, name):
        buttons = tuple(Button(label, f"{name}:{role}", role) for role, label in DECISIONS.items())
        facts = (Fact("Why", "deletes files"),)
        await self.ask(name, Card("Run this?", f"rm {name}", "sh", facts, buttons=buttons))

    async def obey(self, verb, rest):
        match verb:
            case "run":
                for name in rest.split(","):
                    await self.approval(name)
            case "both":
                await asyncio.gather(*map(self.approval, rest.split(",")))
            case "later":
                await self.post(document("watching"))
                while not Path(rest).exists():
                    await asyncio.sleep(0.02)
                await self.approval("late")
            case "choose" | "wonder":
                self.question = "question"
                options = [option for option in rest.split(",") if option]
                buttons = tuple(Button(o, f"question:{o}", "choice") for o in options)
                await self.ask("question", Card("Which?", buttons=buttons, typed="Or reply."))
            case _:
                await self.tell(verb, rest)
        await self.post(document(f"finished {verb}"))

    async def tell(self, verb, rest):
        match verb:
            case "work":
                ref = await self.post(Draft(document("step 0")))
                for step in range(1, 101):
                    await self.chat.revise(ref, *self.chat.render(Draft(document(f"step {step}"))))
                await asyncio.Event().wait()
            case "print":
                text = json.loads(rest)
                link = Span(text, link=f"https://example.org/{text}")
                await self.post(Draft(document(text)))
                await self.post(Document((Paragraph((link,), marker=text), Code(text, "python"))))
                await self.post(Card(text, text, "sh", (Fact(text, text),), (text,), text))
            case "upload":
                await self.chat.upload(self.place, File(rest, b"\x00data"), key="")
            case "log":
                print("a line of the log", file=sys.stderr)


async def main():
    chat = plugin.create(plugin.settings())
    await chat.open()
    with Path(sys.argv[1]).open("a") as journal:
        core = Core(chat, journal)
        await chat.listen(core)
        core.note(loaded=sorted({"rich", "prompt_toolkit"} & sys.modules.keys()))
    await chat.close()


if __name__ == "__main__":
    asyncio.run(main())
