import os

import keyring
import pytest
from keyring.backend import KeyringBackend

from imbridge.config.load import load_config

TOKEN = "123456:telegram-token"
CONFIG = """
[projects.shop]
path = "~/shop"
agent = "shell"

[chats.telegram]
"""


class MemoryKeyring(KeyringBackend):
    priority = 0

    def __init__(self):
        self.entries = {}

    def get_password(self, service, name):
        return self.entries.get((service, name))

    def set_password(self, service, name, value):
        self.entries[service, name] = value


@pytest.fixture
def entries(monkeypatch):
    backend = MemoryKeyring()
    monkeypatch.setattr(keyring.core, "_keyring_backend", backend)
    return backend.entries


def token_of(config):
    assert TOKEN in config.secrets
    assert config.chat_secrets == (TOKEN,)
    assert TOKEN not in repr(config)
    return config.chats["telegram"].token.get_secret_value()


def test_from_the_environment(load, monkeypatch):
    monkeypatch.setenv("BOT", TOKEN)
    assert token_of(load(CONFIG + 'token = { env = "BOT" }')) == TOKEN


@pytest.mark.parametrize(
    "line", [f"BOT={TOKEN}", f'\ufeffexport BOT = "{TOKEN}"\r\n', f"# a note\nBOT={TOKEN} # ours"]
)
def test_from_a_dotenv_file_that_stays_out_of_the_environment(load, owner, line):
    owner.home.create()
    owner.home.env_file.write_text(line)
    config = load(CONFIG + 'token = { env = "BOT" }')
    assert token_of(config) == TOKEN
    assert "BOT" not in os.environ
    assert config.secret_files == (owner.home.env_file,)


def test_from_a_file(load, owner):
    (owner.account / "token").write_text(f"\ufeff{TOKEN}\r\n")
    config = load(CONFIG + 'token = { file = "../token" }')
    assert token_of(config) == TOKEN
    assert config.secret_files == (owner.account / "token",)


def test_from_the_keyring(load, refusal, entries):
    assert "keyring set imbridge bot" in refusal(CONFIG + 'token = { keyring = "bot" }')
    entries["imbridge", "bot"] = TOKEN
    assert token_of(load(CONFIG + 'token = { keyring = "bot" }')) == TOKEN


def test_a_missing_keyring_is_explained(owner):
    owner.write(CONFIG + 'token = { keyring = "bot" }')
    assert "keyring is locked or missing" in owner.run("users").stderr


@pytest.mark.parametrize(
    ("value", "message"),
    [
        ('{ env = "BOT" }', "BOT is set neither in the environment nor in `.env`"),
        (f'{{ env = "{TOKEN}" }}', "takes the name of a variable"),
        ('"${TELEGRAM_TOKEN}"', 'Write { env = "TELEGRAM_TOKEN" } instead'),
        ('" $TELEGRAM_TOKEN "', 'Write { env = "TELEGRAM_TOKEN" } instead'),
        (f'"${{BOT:-{TOKEN}}}"', 'Write { env = "BOT" } instead'),
        ('"{env:BOT}"', 'Write { env = "BOT" } instead'),
        ('"%BOT%"', 'Write { env = "BOT" } instead'),
        ('{ file = "gone" }', "gone cannot be read"),
        ('{ file = "/dev/null" }', "is empty"),
        (f'{{ value = "{TOKEN}" }}', 'one of { env = "NAME" }'),
    ],
)
def test_a_secret_that_cannot_be_found_is_one_mistake(refusal, value, message):
    said = refusal(f"{CONFIG}token = {value}")
    assert "has a mistake:\n  chats.telegram.token: " in said
    assert message in said
    assert TOKEN not in said


def test_no_key_takes_a_variable_for_its_value_but_a_password_may_look_like_one(load, refusal):
    said = refusal(
        f'{CONFIG}token = "{TOKEN}"\napprovers = "${{ADMIN}}"\n[agents.shell.env]\nKEY = "${{KEY}}"'
    )
    assert "chats.telegram.approvers: variables are not filled in" in said
    assert 'agents.shell.env.KEY: variables are not filled in. Write { env = "KEY" }' in said
    config = load(f'{CONFIG}token = "{TOKEN}"\n[agents.shell.env]\nPASSWORD = "$ecret"')
    assert config.agents["shell"].env == {"PASSWORD": "$ecret"}


def test_a_broken_dotenv_line_is_named_not_skipped(owner, refusal):
    owner.home.create()
    owner.home.env_file.write_text(f"A=1\nBOT {TOKEN}\n")
    said = refusal(CONFIG)
    assert "line 2 is not NAME=value" in said
    assert TOKEN not in said


def test_variables_override_dotenv_which_overrides_the_file(load, owner, monkeypatch):
    owner.home.create()
    owner.home.env_file.write_text(
        "IMBRIDGE_CHATS__TELEGRAM__TOKEN=9:old\nIMBRIDGE_CHATS__TELEGRAM__SENDERS=1,2\n"
    )
    monkeypatch.setenv("IMBRIDGE_CHATS__TELEGRAM__TOKEN", TOKEN)
    monkeypatch.setenv("IMBRIDGE_CHATS__TELEGRAM__APPROVERS", '[3, "4"]')
    monkeypatch.setenv("IMBRIDGE_PROJECTS__SHOP__LEVEL", "read-only")
    monkeypatch.setenv("IMBRIDGE_AGENTS__SHELL__ENV__MY_NUMBER", "1e5")
    config = load(CONFIG.replace("projects.shop", "projects.Shop") + "senders = 9")
    assert token_of(config) == TOKEN
    assert config.chats["telegram"].senders == ("1", "2")
    assert config.chats["telegram"].approvers == ("3", "4")
    assert config.projects["Shop"].level == "read-only"
    assert config.agents["shell"].env == {"MY_NUMBER": "1e5"}


def test_variables_alone_are_a_configuration(owner, monkeypatch):
    monkeypatch.setenv("IMBRIDGE_CHATS__TELEGRAM__TOKEN", TOKEN)
    monkeypatch.setenv("IMBRIDGE_PROJECTS__SHOP__PATH", "~/shop")
    assert token_of(load_config(owner.home)) == TOKEN


def test_a_misspelt_variable_is_a_mistake(refusal, monkeypatch):
    monkeypatch.setenv("IMBRIDGE_PROJECT__SHOP__LEVEL", "read-only")
    assert "Did you mean `projects`?" in refusal(f'{CONFIG}token = "{TOKEN}"')


def test_only_what_is_plainly_a_key_is_masked(load, owner, monkeypatch):
    monkeypatch.setenv("GITHUB_TOKEN", "ambient-github-key")
    monkeypatch.setenv("POSTGRES_PASSWORD", "postgres")
    monkeypatch.setenv("SSH_KEY_FILE", str(owner.account / "id_ed25519"))
    monkeypatch.setenv("TOKENIZERS_PARALLELISM", "not-a-secret-at-all")
    monkeypatch.setenv("WORK", "key-by-another-name")
    (owner.account / "key").write_text("key-from-a-file")
    config = load(
        f"""{CONFIG}token = "{TOKEN}"
        [agents.shell.env]
        BASE_URL = "http://127.0.0.1:4000"
        OPENAI_API_KEY = {{ env = "WORK" }}
        OTHER = {{ file = "~/key" }}"""
    )
    assert config.agents["shell"].env["OPENAI_API_KEY"] == "key-by-another-name"
    assert {*config.secrets} == {
        TOKEN,
        "ambient-github-key",
        "key-by-another-name",
        "key-from-a-file",
    }
