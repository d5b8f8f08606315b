"""Level `contained`. Imported only for a project that has it.

A task has two kinds of sandbox. All its commands run in one, which has no login and no model. The
agent runs in another, where bash and git lead to the first.
"""
