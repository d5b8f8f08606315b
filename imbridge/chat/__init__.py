"""Input from chats: messages, clicks and commands."""
