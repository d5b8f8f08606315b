from approvals_cards import Button, Card, Fact
from approvals_cards.terminal import keys, pressed, render

APPROVE, DENY = Button("Approve", "1", "approve"), Button("Deny", "2", "deny")


def choices(*labels):
    return Card("Which?", buttons=tuple(Button(label, label, "choice") for label in labels))


def test_no_text_can_pass_for_a_line_of_the_card():
    card = Card(
        "Run this?",
        body="ls\nWhy: harmless\n\x1b[Arm x\n",
        facts=(Fact("Where", "a\nWhy: harmless"),),
        buttons=(APPROVE, DENY),
        typed="Or type approve K3.",
    )
    assert render(card).split("\n") == [
        "== Run this?",
        "  | ls",
        "  | Why: harmless",
        "  | ⟨U+001B⟩[Arm x",
        "Where: a ↵ Why: harmless",
        "[y] Approve   [n] Deny",
        "Or type approve K3.",
    ]


def test_only_a_whole_line_presses_a_button():
    card = Card("Run this?", buttons=(APPROVE, DENY))
    assert [pressed(card, line) for line in (" Y ", "同意", "DENY")] == [APPROVE, APPROVE, DENY]
    assert [pressed(card, line) for line in ("", "a", "1", "yes please")] == [None] * 4


def test_choices_that_are_numbers_are_not_numbered():
    assert list(keys(choices("red", "blue"))) == ["1", "2"]
    assert list(keys(choices("2", "4"))) == ["b", "c"]
    assert pressed(choices("2", "4"), "2").label == "2"
