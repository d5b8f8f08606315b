"""One package a chat platform, found through the `imbridge.chats` entry points."""
