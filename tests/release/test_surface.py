"""The names, flags, keys and messages of release 0.1.0 are all still there."""

import pytest

from tests.owner import Owner
from tests.release import every_key
from tests.release.command_line import describe_command
from tests.release.comparing import differences
from tests.release.control import describe_replies
from tests.release.ports import describe_names
from tests.release.released import pinned
from tests.release.settings import describe_sections, read_tables, tables_of
from tests.team import run


def test_the_ports_and_the_cards():
    assert differences(pinned("ports"), describe_names(pinned("ports"))) == []


def test_the_commands_and_their_flags(tmp_path):
    assert differences(pinned("command_line"), describe_command(Owner(tmp_path))) == []


def test_the_keys_and_their_defaults():
    assert differences(pinned("settings"), describe_sections()) == []


def test_the_pinned_configuration_uses_every_key():
    def family(kind):
        return kind.partition(".")[0]

    tables = tables_of(every_key.TABLES)
    used = {(family(kind), key) for _, kind, table in tables for key in table}
    known = pinned("settings").items()
    assert used == {(family(kind), key) for kind, section in known for key in section["keys"]}


def test_the_pinned_configuration_reads_the_same(tmp_path):
    effects = every_key.describe_effects(Owner(tmp_path))
    read = {"values": read_tables(every_key.TABLES), "effects": effects}
    assert differences(pinned("config"), read) == []


async def test_the_control_socket(team):
    assert differences(pinned("control"), await describe_replies(team)) == []


async def test_the_chat_commands_in_both_languages(team):
    chat = team.chat
    listed = (await chat.reply_to(chat.approver, "help")).text
    for command in pinned("chat_commands")["people"]:
        assert not command["usage"] or command["usage"].split()[0] in listed
        # Two people, to stay under the limit for commands in a minute.
        first, *others = command["names"]
        answer = await chat.reply_to(chat.second_approver, f"/{first}")
        for name in others:
            again = await chat.reply_to(chat.approver, f"/{name}")
            assert again.text.replace("ada", "bea").replace("Ada", "Bea") == answer.text, name
        if first == "pause":
            await chat.reply_to(chat.approver, "resume")
    assert team.audit("request") == []  # none was taken for work


async def test_the_commands_for_agents(team):
    listed = (await team.chat.reply_to(team.sender.id, run("imbridge-chat help"))).text
    assert [each for each in pinned("chat_commands")["agents"] if each not in listed] == []


@pytest.mark.parametrize(
    ("now", "passes"),
    [
        ({"order": ["a", "b", "c"], "required": [], "keys": ["y", "x"], "n": 1, "new": 2}, True),
        ({"order": ["a", "c", "b"], "required": ["a"], "keys": ["x"], "n": 1}, False),
        ({"order": ["a", "b"], "required": ["a", "b"], "keys": ["x"], "n": 1}, False),
        ({"order": ["a", "b"], "required": ["a"], "keys": ["y"], "n": 1}, False),
        ({"order": ["a", "b"], "required": ["a"], "keys": ["x"], "n": 2}, False),
        ({"order": ["a", "b"], "required": ["a"], "keys": ["x"]}, False),
    ],
)
def test_only_additions_pass(now, passes):
    then = {"order": ["a", "b"], "required": ["a"], "keys": ["x"], "n": 1}
    assert (differences(then, now) == []) == passes
