"""A reader for bash that understands a small subset exactly, and guesses at the rest.

Whatever is outside the subset is recorded as a doubt, which makes the call ask. Reading goes on
past a doubt only so that a forbidden command behind it is still found.
"""
