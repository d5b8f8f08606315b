"""The bridge's end: the NATS server, the runners' accounts, and where each task runs."""
