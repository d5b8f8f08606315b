"""One turn of a task, from its prompt to its result."""
