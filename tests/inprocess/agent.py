"""The public scripted agent, as an installed adapter."""

from imbridge import testing
from imbridge.ports.agent import AgentPlugin
from imbridge.ports.settings import AgentSettings
from tests.team import eventually


class ScriptedAgent(testing.ScriptedAgent):
    def __init__(self):
        super().__init__()
        self.plugin = AgentPlugin(AgentSettings, lambda settings: self)

    async def has_begun(self, turns):
        """Wait until that many turns have been given their prompt."""
        await eventually(lambda: len(self.prompts) >= turns)
