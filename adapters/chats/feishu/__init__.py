"""Feishu and Lark, as a company's custom app on the long connection."""

import json

from adapters.chats.feishu.scopes import SCOPES
from adapters.chats.feishu.settings import FeishuSettings
from imbridge.ports.chat import Chat, ChatPlugin

__all__ = ["FeishuSettings", "plugin"]


def _create(settings: FeishuSettings) -> Chat:
    from adapters.chats.feishu.chat import FeishuChat

    return FeishuChat(settings)


plugin = ChatPlugin(
    FeishuSettings,
    _create,
    guide=(
        "Open https://open.feishu.cn/app and create a custom app (企业自建应用). For Lark, use "
        "open.larksuite.com, and run init with --set api_url=https://open.larksuite.com",
        "Under Add Features (添加应用能力), add Bot (机器人).",
        "Under Permissions (权限管理), choose Batch import (批量导入) and paste: "
        + json.dumps({"scopes": {"tenant": [*SCOPES], "user": []}}),
        "Publish a version (版本管理与发布) that is available to your team.",
        "Copy the App ID and the App Secret from Credentials (凭证与基础信息).",
        "Later, while `imbridge connect` runs, open Events & Callbacks (事件与回调) and choose the "
        "long connection (长连接) on both tabs. Add the event im.message.receive_v1 and the "
        "callback card.action.trigger, then publish again. Until then the bot hears nothing.",
    ),
)
