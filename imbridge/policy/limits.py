"""How much the policy will look at. A call past these is refused: no deny rule could be checked."""

LONGEST_COMMAND = 200_000  # characters
MOST_WORDS = 20_000  # after expansion
MOST_COMMANDS = 1_000
DEEPEST_NESTING = 16  # subshells, substitutions and wrappers


class TooLarge(Exception):
    """A call is too large to be judged."""
