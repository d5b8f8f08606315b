"""DingTalk, as an organization's own app with a robot in Stream mode."""

from adapters.chats.dingtalk.settings import DingTalkSettings
from imbridge.ports.chat import Chat, ChatPlugin

__all__ = ["DingTalkSettings", "plugin"]


def _create(settings: DingTalkSettings) -> Chat:
    from adapters.chats.dingtalk.chat import DingTalkChat

    return DingTalkChat(settings)


plugin = ChatPlugin(
    DingTalkSettings,
    _create,
    guide=(
        "Open https://open-dev.dingtalk.com and create an internal app (企业内部应用).",
        "Add the Robot capability (机器人), and choose Stream mode for receiving messages.",
        "Under Permissions (权限管理), add qyapi_robot_sendmsg, Card.Instance.Write and "
        "AICard.Instance.Write.",
        "Publish a version (版本管理与发布). Until then, DingTalk does not say who is writing.",
        "Add the robot to a group of your organization: group settings, Bots, Add.",
        "Copy the Client ID and the Client Secret from Credentials (凭证与基础信息).",
    ),
)
