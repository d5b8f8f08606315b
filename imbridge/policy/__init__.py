"""What a tool call would do, worked out from its text and the disk without running anything."""
