"""Build the commits that a task publishes, say what is in them, and push exactly those."""
