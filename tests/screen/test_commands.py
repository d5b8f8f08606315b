import pytest

from imbridge.ports.screen import ScreenStep
from imbridge.runner.agent_tools.commands import BadRequest
from imbridge.runner.screen import commands


@pytest.mark.parametrize(
    ("typed", "url"),
    [
        ("localhost:3000", "http://localhost:3000"),
        ("[::1]:80/a b?c#d", "http://[::1]/a%20b?c#d"),
        ("HTTPS://Example.org/", "https://example.org/"),
    ],
)
def test_an_address(typed, url):
    assert str(commands.screenshot([typed]).url) == url


@pytest.mark.parametrize(
    "words",
    [
        *([url] for url in ("file:///etc/passwd", "FILE:/a", "view-source:http://a", "data:,a")),
        *([url] for url in ("javascript:1+1", "chrome://version", "/index.html", "a:99999", "")),
        *([url] for url in ("http://a\\@localhost", "http://localhost:80@a", "http://%61")),
        ["a/" + "b" * 4000],
        ["a", "b"],
        ["--wide", "a"],
        ["--phone", "--desktop", "a"],
    ],
)
def test_what_is_no_page(words):
    with pytest.raises(BadRequest):
        commands.screenshot(words)


@pytest.mark.parametrize(
    ("words", "step", "name"),
    [
        (["click", "1", "2"], ScreenStep("click", 1, 2), ""),
        (["right-click", "Add", "2"], ScreenStep("right-click"), "Add 2"),
        (["scroll", "1", "2", "up"], ScreenStep("scroll", 1, 2, "up", 3), ""),
        (["type", "--help", "me"], ScreenStep("type", text="--help me"), ""),
        (
            ["key", "Ctrl+a enter", "f5", "Space"],
            ScreenStep("key", text="ctrl+a Return F5 space"),
            "",
        ),
    ],
)
def test_an_input(words, step, name):
    assert commands.step(words, "") == (step, name)


@pytest.mark.parametrize(
    "words",
    [
        *(["key", *keys.split()] for keys in ("", "a exec id", "a type b", "--window", "hyper+a")),
        *(["type", text] for text in ("", "\x1b[A", "a\rb", "a" * 2001)),
        *(["scroll", "1", "2", *rest.split()] for rest in ("", "in", "up 0", "up 51", "up 1 1")),
        ["click"],
        ["drag", "1", "2"],
        [],
    ],
)
def test_what_is_no_input(words):
    with pytest.raises(BadRequest):
        commands.step(words, "")
