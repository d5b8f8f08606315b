"""The console's screens, each with the actions that it offers."""
