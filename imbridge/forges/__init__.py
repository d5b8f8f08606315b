"""Pull requests: opening them, and bringing their reviews and checks back to the chat."""
