"""Stand-ins for a chat and an agent, and contract tests for adapters. See docs/testing.md."""

from imbridge.testing.agent import ScriptedAgent
from imbridge.testing.agent_contract import AgentContract, AgentUnderTest
from imbridge.testing.chat import FakeChat
from imbridge.testing.chat_contract import ChatContract
from imbridge.testing.platform import FakePlatform, Posted, Sent

__all__ = [
    "AgentContract",
    "AgentUnderTest",
    "ChatContract",
    "FakeChat",
    "FakePlatform",
    "Posted",
    "ScriptedAgent",
    "Sent",
]
