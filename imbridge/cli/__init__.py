"""One module a command. The only place that wires things together."""
