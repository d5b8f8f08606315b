"""When a message of the bot's appeared, which a late receipt does not say."""

from contextlib import suppress

from imbridge.ports.chat import Chat, ChatError, DatesPosts, MessageRef

_CLOCK_TOLERANCE = 1  # a platform may date people's messages to the second


async def appeared_at(chat: Chat, ref: MessageRef, tried_at: float, now: float) -> float:
    """By the platform's word, or else counted from the request that posted it."""
    by_receipt = now - _CLOCK_TOLERANCE
    if not isinstance(chat, DatesPosts):
        return min(tried_at, by_receipt)
    with suppress(ChatError):
        return await chat.posted_at(ref) or by_receipt
    return by_receipt
