"""Claude Code, driven headless over its stream-json protocol."""

from adapters.agents.claude.agent import ClaudeAgent
from adapters.agents.claude.settings import ClaudeSettings
from adapters.agents.proof import provable

plugin = provable(__name__, ClaudeSettings, ClaudeAgent)
