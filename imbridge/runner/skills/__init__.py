"""The owner's and the repository's skills, slash commands and subagents.

An agent's own loader would also obey their tool lists, hooks and inline shell. So the bridge reads
them itself, and hands on only text and files.
"""
