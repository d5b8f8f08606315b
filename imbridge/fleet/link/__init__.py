"""What both ends share: keys, the connection to NATS, and calls within a leased session."""
