"""Tell a sender which parts of their message the agent does not get."""

from imbridge.chat.context import MessageContext
from imbridge.ports.phrase import Phrase, phrase


def left_out(context: MessageContext) -> list[Phrase]:
    """To be called once the message has been acted on."""
    message, request = context.message, context.submitted
    notices = []
    if message.unsupported:
        notices.append(
            phrase("I cannot pass on this kind of content: {kind}.", kind=message.unsupported)
        )
    if request and request.kind == "shell":
        if message.attachments:
            notices.append(phrase("Files reach only the agent, not a `!` command."))
    elif request or not message.text:
        if kinds := ", ".join(quote.unsupported for quote in message.quotes if quote.unsupported):
            notices.append(
                phrase("I cannot read this in the message that you quoted: {kind}.", kind=kinds)
            )
    elif message.attachments and not message.quotes:  # else they may be the quoted message's
        notices.append(
            phrase("Files reach the agent only with a request, so it did not get these.")
        )
    return notices
