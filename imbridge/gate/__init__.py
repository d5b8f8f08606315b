"""Decide whether a call may run: by the level, the rules, the grants and the approvers."""
