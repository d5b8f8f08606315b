"""Tasks: admitting requests, queueing them, scheduling them and stopping them."""
