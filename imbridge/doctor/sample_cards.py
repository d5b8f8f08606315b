"""The cards that `doctor --send-card` posts."""

from bisect import bisect_left
from dataclasses import dataclass, replace

from approvals_cards import Button, Card, CardTooLarge
from imbridge.common.codes import card_code, unique_id
from imbridge.delivery.compose import Composer
from imbridge.ports.chat import CardStyle, Chat, HasCardStyles, Message
from imbridge.ports.phrase import phrase

END = "END-OF-CARD"

_MOST_LINES = 200


@dataclass(frozen=True, slots=True, eq=False)
class Sample:
    """A test card with one button, and the style in which it is sent."""

    style: CardStyle
    card: Card

    @property
    def token(self) -> str:
        return self.card.buttons[0].token

    def is_approved_by(self, message: Message) -> bool:
        """Where a card has buttons, only a press proves that they work."""
        vote = message.text.lower().split()
        wanted = self.card.no_buttons.replace("：", " ").split()[-2:]
        return message.needs_code and vote == wanted


def samples(chat: Chat, composer: Composer) -> list[Sample]:
    """One for each style that the chat has."""
    if isinstance(chat, HasCardStyles):
        return [Sample(style, _largest(style, composer)) for style in chat.card_styles()]
    return [Sample(CardStyle("", {}, chat.render), _small(composer))]


def _small(composer: Composer) -> Card:
    text = composer.text
    return Card(
        title=text(phrase("A test card")),
        body="imbridge doctor --send-card",
        syntax="sh",
        notes=(text(phrase("Approving this runs nothing. It shows that cards work.")),),
        buttons=(Button(text(phrase("Approve")), f"doctor-{unique_id()}", "approve"),),
        no_buttons=text(phrase("To approve, type: approve {code}", code=card_code())),
    )


def _largest(style: CardStyle, composer: Composer) -> Card:
    """A client may cut a long card without a word, so this one has a marker at its end."""
    title = phrase(
        "Test card {style}. Approve it only if its last line is {end}. That runs nothing.",
        style=style.name,
        end=END,
    )
    card = replace(_small(composer), title=composer.text(title), notes=(END,))

    def filled(lines: int) -> Card:
        return replace(card, body="\n".join(f"{n:03} {'.' * 75}" for n in range(1, lines + 1)))

    def is_too_large(lines: int) -> bool:
        try:
            style.render(filled(lines))
        except CardTooLarge:
            return True
        return False

    return filled(bisect_left(range(_MOST_LINES), True, key=is_too_large) - 1)
