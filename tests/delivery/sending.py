"""What the tests of delivery have the core send, and how they spoil it."""

from approvals_cards import Button, Card
from imbridge.common.values import Address, Member, Request
from imbridge.delivery.compose import Markdown
from imbridge.ports.chat import Place
from imbridge.store.outbox import OutboxEntry, Priority

SECRET = "hunter2 is the 密码"


def request(fake, task="k7m2", room=None, thread=None):
    address = Address(fake.name, Place(room or fake.room, thread))
    return Request("1", task, Member(fake.name, fake.sender), address, "")


def answer(outbox, fake, text, **where):
    outbox.answer(request(fake, **where), Markdown(text))


def card(outbox, fake, title, **where):
    asked = request(fake, **where)
    part = outbox.chat.render(Card(title, buttons=(Button("Approve", "token", "approve"),)))[0]
    entry = OutboxEntry(asked.address, (part.payload,), Priority.CARD, asked.task)
    return outbox.sender.send(entry)


def spoil(outbox, method, error, when):
    real = getattr(outbox.chat, method)

    async def spoilt(*arguments, **options):
        if when(*arguments):
            raise error
        return await real(*arguments, **options)

    setattr(outbox.chat, method, spoilt)


def texts(fake):
    return [message.text for message in fake.posted]
