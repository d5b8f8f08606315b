"""The tests' agent with no process, as a plugin. Hundreds of real ones would not fit in memory."""

from tests.inprocess.agent import ScriptedAgent

plugin = ScriptedAgent().plugin
