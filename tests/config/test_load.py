import subprocess
import sys

import pytest

from imbridge.common.errors import Misconfigured
from imbridge.config.load import embedded_config, is_configured, load_config

SLACK = """
[chats.slack]
bot_token = "xoxb-1111-bot-token"
app_token = "xapp-1111-app-token"
senders = ["U01ABC"]
approvers = ["U02DEF"]
"""
TELEGRAM = """
[chats.telegram]
token = "123456:telegram-token"
senders = ["1001", "1003"]
approvers = ["1002"]
"""
DINGTALK = """
[chats.dingtalk]
client_id = "dingabc"
client_secret = "dingtalk-secret"
approvers = ["staff2"]
"""
SHOP = """
[projects.shop]
path = "~/shop"
agent = "shell"
level = "read-only"
"""
CLEAN = TELEGRAM + SHOP
RULE = CLEAN + "[[projects.shop.rules]]\n"


def test_a_clean_file(load, owner):
    config = load(SLACK + CLEAN)
    assert config.chats["slack"].approvers == ("U02DEF",)
    assert config.chats["telegram"].senders == ("1001", "1003")
    assert config.projects["shop"].path == owner.project
    assert config.projects["shop"].level == "read-only"
    assert list(config.agents) == ["shell"]
    assert config.approvals.timeout_seconds == 900


@pytest.mark.parametrize(
    ("clean", "typed"),
    [
        ("\n[chats", "\ufeff\n[chats"),
        ("\n", "\r\n"),
        ("\n", "\r"),
        ("\n", "  \n\t"),
        ('["1001", "1003"]', "[1001, 1003]"),
        ('["1001", "1003"]', '"1001, 1003"'),
        ('["1002"]', "1002"),
        ('["1002"]', '" 1002 "'),
        ("123456:telegram-token", " 123456:telegram-token "),
        ("read-only", " Read-Only"),
        ('"shell"', '"SHELL"'),
        ("chats.telegram", "chats.Telegram"),
        ("~/shop", " ~/shop/ "),
        ("~/shop", "../shop"),
    ],
)
def test_a_file_as_people_type_it_means_the_same(load, clean, typed):
    assert load(CLEAN.replace(clean, typed)) == load(CLEAN)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN.replace("senders", "sender"), "sender: unknown key. Did you mean `senders`?"),
        (CLEAN.replace("level", "Level"), "Did you mean `level`?"),
        (CLEAN.replace("[projects", "[project"), "Did you mean `projects`?"),
        (CLEAN.replace("telegram]", "telegarm]"), "Did you mean `telegram`?"),
        (CLEAN.replace("chats.telegram", "chats"), "under a header like [chats.NAME]"),
        (CLEAN.replace("[projects.shop]", "[[projects]]"), "headers like [projects.NAME]"),
        (CLEAN + 'senders = ["7"]', "`senders` belongs under [chats.NAME]"),
        (CLEAN + TELEGRAM.replace("telegram]", "Telegram]"), "appears twice"),
        (CLEAN + 'level = "trusted"', "appears twice"),
        (CLEAN.replace("read-only", "readonly"), "level: should be 'read-only', 'standard', "),
        (CLEAN.replace('"read-only"', "read-only"), 'line 10, column 9). Put text in "quotes"'),
        (CLEAN.replace('"read-only"', "“read-only”"), "curly quotes"),
        (CLEAN.replace("level =", "level\u00a0="), "special space"),
        (CLEAN.replace("~/shop", r"C:\work\shop"), "'single quotes'"),
        (CLEAN.replace("~/shop", "~/shpo"), "shpo does not exist"),
        (CLEAN.replace("~/shop", "~nobody-here/shop"), "does not exist"),
        (CLEAN.replace("~/shop", "config.toml"), "is not a folder"),
        (CLEAN.replace("~/shop", " "), "has an empty path"),
        (CLEAN.replace("~/shop", "~"), "cannot be a project"),
        (CLEAN.replace('"shell"', '"claud"'), "Did you mean `claude`?"),
        (CLEAN.replace('"1002"', '"@alice"'), "chats.telegram.approvers"),
        (CLEAN.replace('"1002"', "true"), "chats.telegram.approvers"),
        (CLEAN.replace('token = "123456:telegram-token"', ""), "token: is missing"),
        (SHOP + DINGTALK.replace("staff2", "*"), "no wildcards"),
        (SHOP + DINGTALK.replace("dingtalk-secret", " "), "client_secret: is empty"),
        (SHOP + SLACK.replace("bot_", "b_").replace("app_", "bot_").replace("b_", "app_"), "swap"),
        (SHOP + TELEGRAM + 'api_url = "localhost:8081"', "https://"),
        (SHOP + TELEGRAM + "approvals_room = -5\napprovals_user = 1002", "not both"),
        (TELEGRAM, "projects: there is none"),
        (CLEAN + "rooms = []", "rooms: is empty"),
        (CLEAN + 'users = "alice"', "`alice` is not the id of a user on telegram"),
        (CLEAN + 'users = "slack:U01ABC"', "`slack` is not a chat in this configuration"),
        (CLEAN + 'sandbox = "off"\nallow_hosts = []', "allow_hosts: needs the sandbox"),
        (CLEAN.replace("read-only", "trusted") + 'sandbox = "off"', "needs the sandbox"),
        (CLEAN + '[agents.mine]\ncommand = "mine"', 'adapter = "acp"'),
        (CLEAN + '[agents.shell]\ncommand = "sh \'"', "No closing quotation"),
        (CLEAN + '[approvals]\ntimeout_seconds = "15m"', "should be a number"),
        (CLEAN + "[approvals]\ntimeout_seconds = inf", "should be a finite number"),
        (CLEAN + "[limits]\nparallel_tasks = 0", "should be greater than 0"),
        (RULE + 'action = "allow"', "rules[1]: matches nothing"),
        (RULE + 'comand = "ls"', "rules[1].comand: unknown key. Did you mean `command`?"),
        (RULE + 'action = "allow"\ncommand = ""\ntool = "Bash"', "command: is empty"),
        (RULE + 'action = "deny"\ncommand = "git push:*"', "Drop the `*`"),
        (RULE + 'action = "deny"\nhost = "https://example.org"', "a host alone"),
        (RULE + 'host = "example.org:443"', "a host alone"),
        (RULE + 'host = ".example.org"', "a host alone"),
        (RULE + 'host = "a.org, b.org"', "takes one host"),
        (RULE + 'command = "git\u00a0push"', "command: has an invisible character"),
        (RULE + 'path = "migrations\u200b"', "path: has an invisible character"),
        (RULE + 'command = ["git push", "rm"]', "takes one command"),
        (RULE + 'command = "git push, git rebase"', "takes one command"),
        (RULE + 'command = "make && make deploy"', "takes one command"),
        (RULE + 'command = "git push \u2014force"', "typeset dash"),
        (RULE + 'path = "*.pem, *.key"', "takes one glob"),
        (RULE + r"path = 'db\migrations'", "has a backslash"),
        (RULE + 'tool = "Bash(git push)"', "a name alone"),
        (RULE + 'tool = "Edit|Write"', "takes one tool"),
        (RULE + 'action = "allow"\ncommand = "ls"\napprovals = 2', '"allow" asks nobody'),
        (RULE + 'command = "ls"\napprovers = []', "approvers: is empty"),
        (RULE + 'command = "ls"\napprovers = [1002, "telegram:1002"]\napprovals = 2', "only 1"),
        (f"```toml{CLEAN}```", "Remove that line"),
        (CLEAN.encode("utf-16"), "Save it again as UTF-8"),
        ("a = " + "[" * 5000, "nested too deeply"),
        ("#" * 2**21, "limit of 1 MB"),
    ],
    ids=lambda value: value if len(value) < 60 else "",
)
def test_a_mistake_is_named_and_nothing_is_loaded(refusal, text, message):
    said = refusal(text)
    assert message in said
    assert "-token" not in said


@pytest.mark.parametrize(
    "line",
    [
        """command = "git commit -m 'two words'" """,
        'command = ["cut", "-d,", "-f1"]',
        'path = "设计 文档/*.{pem,key}"',
        r"path = 'app/\[id\]'",
        'tool = "mcp__*"',
        'host = "::1"',
    ],
)
def test_an_unusual_rule_is_not_taken_for_a_slip(load, line):
    assert len(load(RULE + line).projects["shop"].rules) == 1


def test_all_mistakes_come_at_once(refusal):
    said = refusal(CLEAN.replace("senders", "sendrs").replace("~/shop", "gone") + "[limts]")
    assert "has 3 mistakes" in said


def test_ids_get_their_chat(load):
    project = load(
        SLACK
        + DINGTALK
        + CLEAN
        + """
        users = ["U01ABC", 1002, "DingTalk: staff9"]
        rooms = "telegram:-100"
        rules = [{ command = "git push", approvers = "U02DEF, staff2" }]"""
    ).projects["shop"]
    assert project.users == ("slack:U01ABC", "telegram:1002", "dingtalk:staff9")
    assert project.rooms == ("telegram:-100",)
    assert project.rules[0].approvers == ("slack:U02DEF", "dingtalk:staff2")


def test_an_id_that_only_one_chat_could_have_needs_no_chat(load):
    assert load(DINGTALK + CLEAN + 'users = "staff7"').projects["shop"].users == (
        "dingtalk:staff7",
    )


def test_an_id_that_two_chats_could_have_is_not_guessed(refusal):
    assert 'Write "dingtalk:77" or "telegram:77"' in refusal(DINGTALK + CLEAN + "users = 77")


def test_an_empty_list_of_users_admits_nobody(load):
    assert load(CLEAN + "users = []").projects["shop"].users == ()
    assert load(CLEAN).projects["shop"].users is None


def test_paths_and_programs_start_at_the_file(load, owner):
    config = load(
        CLEAN + 'sandbox_read = "~/data"\nsandbox_write = ["cache"]\nagents = "Claude"\n'
        '[agents.claude]\ncommand = "~/bin/claude --add a/b"'
    )
    assert config.projects["shop"].sandbox_read == (owner.account / "data",)
    assert config.projects["shop"].sandbox_write == (owner.home.state / "cache",)
    assert config.agents["claude"].command == (f"{owner.account}/bin/claude", "--add", "a/b")


def test_projects_without_a_chat_get_the_terminal(load):
    assert list(load(SHOP).chats) == ["terminal"]


def test_no_file(owner):
    assert not is_configured(owner.home)
    with pytest.raises(Misconfigured, match="imbridge init"):
        load_config(owner.home)


def test_the_embedded_default_takes_the_first_agent_on_path(owner, monkeypatch):
    monkeypatch.setenv("PATH", str(owner.bin))
    config = embedded_config(owner.project)
    (project,) = config.projects.values()
    assert (project.path, project.agent, project.workspace) == (owner.project, "shell", "in-place")
    assert list(config.chats) == ["terminal"]

    owner.install("qwen", "")
    owner.install("codex", "")
    assert list(embedded_config(owner.project).agents) == ["codex", "shell"]
    with pytest.raises(Misconfigured, match="cannot be a project"):
        embedded_config(owner.account)


def test_loading_imports_only_what_is_configured(owner):
    owner.write(CLEAN)
    script = """
import sys
from imbridge.config.load import load_config
from imbridge.common.paths import Home
load_config(Home.locate())
print(*sys.modules)"""
    modules = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"keyring", "tomlkit", "telegram", "adapters.chats.slack"} & set(modules)
