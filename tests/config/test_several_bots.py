"""Several bots on one platform, each in a table with a name of its own."""

import asyncio
from contextlib import closing
from functools import partial

import pytest
from click.testing import CliRunner

from imbridge.bridge.bot_locks import BotLocks
from imbridge.cli.main import group
from imbridge.common.errors import Misconfigured
from imbridge.config.load import load_config
from tests.fakes.telegram import TOKEN, FakeTelegram


@pytest.fixture
def shop(owner):
    return f'[projects.shop]\npath = "{owner.project}"\nagent = "shell"\n'


def bot(name, token, adapter="telegram"):
    return f'[chats.{name}]\nadapter = "{adapter}"\ntoken = "{token}"\nsenders = [7]\n'


def test_each_has_its_own_ids_secrets_and_variables(load, shop, monkeypatch):
    monkeypatch.setenv("IMBRIDGE_CHATS__OUR_PARTNER__LANGUAGE", "zh")
    rooms = 'rooms = ["Our-Partner:-100/5"]\n'
    config = load(shop + rooms + bot("telegram", "1:a") + bot("Our-Partner", "2:b", " Telegram"))
    assert [(name, chat.language) for name, chat in config.chats.items()] == [
        ("telegram", "en"),
        ("our-partner", "zh"),
    ]
    assert config.projects["shop"].rooms == ("our-partner:-100/5",)
    assert config.chat_secrets == ("1:a", "2:b")


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ('[chats.partner]\ntoken = "2:b"', 'needs a key such as adapter = "slack"'),
        (bot("partner", "2:b", "telegarm"), "Did you mean `telegram`?"),
        (bot("slack", "2:b"), "the name of another platform"),
        (bot('"a:b"', "2:b"), "Use letters, digits"),
        ('[chats.mine]\nadapter = "terminal"', "only one terminal"),
        (bot("partner", "1:a"), "has a credential of chats.partner"),
        ("users = [7]\n" + bot("partner", "2:b"), '"partner:7" or "telegram:7"'),
    ],
)
def test_a_mistake_is_named(refusal, shop, text, complaint):
    assert complaint in refusal(f"{shop}{text}\n{bot('telegram', '1:a')}")


def test_a_bot_is_locked_whatever_its_table_is_called(load, shop, tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    with closing(BotLocks()) as first, closing(BotLocks()) as second:
        first.claim(load(shop + bot("telegram", "1:a")))
        second.claim(load(shop + bot("partner", "2:b")))
        with pytest.raises(Misconfigured, match="the same partner bot"):
            second.claim(load(shop + bot("partner", "1:a")))


async def test_init_adds_a_second_bot_and_doctor_names_its_table(owner, shop, monkeypatch):
    monkeypatch.chdir(owner.project)
    cli = partial(asyncio.to_thread, CliRunner().invoke, group, catch_exceptions=False)
    async with FakeTelegram() as fake:
        owner.write(shop + bot("telegram", "1:a") + f'api_url = "{fake.url}"\n')
        flags = ["--yes", "--set", f"api_url={fake.url}", "--set", f"token={TOKEN}"]
        for choice in (["--chat", "telegram", "--name", "eu-team"], ["--chat", "eu-team"]):
            done = await cli(["init", *choice, *flags, "--secrets=dotenv"])
            assert done.exit_code == 0, done.stderr
        chats = load_config(owner.home).chats
        assert [chat.token.get_secret_value() for chat in chats.values()] == ["1:a", TOKEN]

        fake.token = "revoked"
        report = (await cli(["doctor"])).stdout
        assert "rejected chats.eu-team.token" in report
        assert "imbridge init --chat eu-team" in report
