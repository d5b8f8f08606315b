"""The way out to the chats: masked, rendered, paced and retried."""
