"""The local runner: workspaces, the sandbox and agent processes."""
