"""Adapters for the services that keep pull requests."""
