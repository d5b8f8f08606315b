"""Slack, through Socket Mode."""

import json
from pathlib import Path
from urllib.parse import quote

from adapters.chats.slack.settings import SlackSettings
from imbridge.ports.chat import Chat, ChatPlugin

__all__ = ["SlackSettings", "plugin"]


def _create(settings: SlackSettings) -> Chat:
    from adapters.chats.slack.chat import SlackChat

    return SlackChat(settings)


def _new_app_link() -> str:
    manifest = json.loads(Path(__file__).with_name("manifest.json").read_bytes())
    compact = json.dumps(manifest, separators=(",", ":"))
    return f"https://api.slack.com/apps?new_app=1&manifest_json={quote(compact, safe='')}"


plugin = ChatPlugin(
    SlackSettings,
    _create,
    guide=(
        f"Open this link, which fills in the app. Choose your workspace, then Create: "
        f"{_new_app_link()}",
        "Under Basic Information > App-Level Tokens, generate a token with the scope "
        "connections:write. It starts with xapp-.",
        "Under Install App, install it and copy the Bot User OAuth Token. It starts with xoxb-.",
        "In your channel, type /invite @imbridge.",
    ),
)
