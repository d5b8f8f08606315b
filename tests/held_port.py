"""A free port that stays free while its server is down, or is slow to start."""

import socket
from contextlib import contextmanager


@contextmanager
def held_port():
    """Bound, and not listening. A server can bind it too, but the kernel hands it to nobody."""
    with socket.socket() as holder:
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        holder.bind(("127.0.0.1", 0))
        yield holder.getsockname()[1]
