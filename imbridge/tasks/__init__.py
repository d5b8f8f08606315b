"""From a message to its answer: routing, queueing, the turn, chat commands, schedules."""
