"""docs/configuration.md against the settings classes, and the examples in the owner's pages."""

import json
import re
import tomllib

import pytest

from imbridge.config.console import ConsoleSettings, TokenSettings
from imbridge.config.fleet import FleetSettings
from imbridge.config.model import ApprovalSettings, ForgeSettings, Limits, Project, Rule
from imbridge.config.voice import VoiceSettings
from imbridge.plugins import agent_names, agent_plugin, chat_names, chat_plugin
from imbridge.ports.settings import AgentSettings, ChatSettings
from tests.tools import ROOT

CORE = {
    "[chats.NAME]": ChatSettings,
    "[projects.NAME]": Project,
    "[[projects.NAME.rules]]": Rule,
    "[projects.NAME.forge]": ForgeSettings,
    "[agents.NAME]": AgentSettings,
    "[approvals]": ApprovalSettings,
    "[limits]": Limits,
    "[fleet]": FleetSettings,
    "[voice]": VoiceSettings,
    "[console]": ConsoleSettings,
    "[console.tokens.NAME]": TokenSettings,
}


def documented(heading):
    page = (ROOT / "docs/configuration.md").read_text()
    section = re.search(rf"^#+ `{re.escape(heading)}`\n(.*?)(?=^#|\Z)", page, re.M | re.S)
    rows = re.findall(r"^\| `(\w+)` \|(.*?)\|", section[1] if section else "", re.M)
    return {key: default.strip(" `") for key, default in rows}


def defaults(model):
    def written(field):
        if field.is_required():
            return "required"
        default = field.get_default(call_default_factory=True)
        return "" if default is None else json.dumps(default)

    return {key: written(field) for key, field in model.model_fields.items()}


def own_keys(model, base):
    shared = defaults(base)
    return {
        key: default
        for key, default in defaults(model).items()
        if key not in shared or default == "required"
    }


@pytest.mark.parametrize("heading", CORE)
def test_every_key_is_documented_with_its_default(heading):
    assert documented(heading) == defaults(CORE[heading])


@pytest.mark.parametrize("name", chat_names())
def test_every_chats_own_keys(name):
    assert documented(f"[chats.{name}]") == own_keys(chat_plugin(name).settings, ChatSettings)


@pytest.mark.parametrize("name", agent_names())
def test_every_agents_own_keys(name):
    assert documented(f'adapter = "{name}"') == own_keys(agent_plugin(name).settings, AgentSettings)


@pytest.mark.parametrize("page", ["configuration.md", "deploy.md"])
def test_the_examples_load(page, owner, load, monkeypatch):
    (owner.account / "work/shop").mkdir(parents=True)
    monkeypatch.setenv("SLACK_APP_TOKEN", "xapp-1")
    examples = re.findall(r"```toml\n(.*?)```", (ROOT / "docs" / page).read_text(), re.S)
    assert examples
    for example in examples:
        assert load(example).projects.keys() == tomllib.loads(example)["projects"].keys()
