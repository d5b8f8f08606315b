"""The owner's configuration: its model, and how it is read."""
