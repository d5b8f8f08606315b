"""Cards: posting them, counting votes, and ending each one once."""
