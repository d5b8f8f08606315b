"""The unix socket by which the owner's commands reach a running bridge."""
