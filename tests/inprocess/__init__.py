"""The bridge inside the test's own process, with a chat in memory and a scripted agent.

The store, the gate, the policy and the runner are real, and there is no sandbox. Tests get it
from the `team` fixture, and act as people do.
"""
