"""Every platform's stand-in, by its adapter's name."""

from importlib import import_module

_CLASSES = {
    "telegram": "FakeTelegram",
    "slack": "FakeSlack",
    "dingtalk": "FakeDingTalk",
    "matrix": "SynapseChat",
    "discord": "FakeDiscord",
    "feishu": "FakeFeishu",
}
PLATFORMS = tuple(_CLASSES)


def fake_chat(name):
    return getattr(import_module(f"tests.fakes.{name}"), _CLASSES[name])()
