"""The running bridge: its parts put together, and their life from start to stop."""
