"""Text on its way to a chat or a log: Markdown, and the masking of secrets."""
