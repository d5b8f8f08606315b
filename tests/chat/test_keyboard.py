import pytest

from imbridge.chat.keyboard import keyboard_changes


@pytest.mark.parametrize(
    ("typed", "plain"),
    [
        ("git log —oneline –stat", "git log --oneline --stat"),
        ("echo ‘a b’ „c“", "echo 'a b' \"c\""),
        ("go test ./…", "go test ./..."),
        ("ls\xa0-l", "ls -l"),
        ("echo '—a' —b", "echo '—a' --b"),
    ],
)
def test_the_plain_form_is_offered(typed, plain):
    assert keyboard_changes(typed)[-1].text == f"!{plain}"


@pytest.mark.parametrize(
    "typed",
    [
        'git commit -m "修复“下单” — it’s done…"',
        "grep '“' README.md",
        "echo it’s a—b — c",
        "cat > a.md <<END\n“Hello” —me\nEND",
    ],
)
def test_what_was_meant_is_left_alone(typed):
    assert keyboard_changes(typed) == []
