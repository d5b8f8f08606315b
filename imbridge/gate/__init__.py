"""From a tool call to its release: verdicts, cards, grants and the audit log."""
