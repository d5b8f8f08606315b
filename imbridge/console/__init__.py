"""The web console. It is imported only when `[console]` is set."""
