"""`namespace.py FD PORT... -- COMMAND...` runs a command in a network namespace of its own.

That has only a loopback. Its ports are handed out through the socket FD, so whoever holds the
other end is the command's whole network.
"""

import ctypes
import fcntl
import os
import socket
import struct
import sys
from pathlib import Path

CLONE_NEWUSER, CLONE_NEWNET = 0x10000000, 0x40000000
SIOCSIFFLAGS, IFF_UP = 0x8914, 1


def unshare():
    user, group = os.geteuid(), os.getegid()
    if ctypes.CDLL(None, use_errno=True).unshare(CLONE_NEWNET | CLONE_NEWUSER * bool(user)):
        sys.exit(f"No network namespace: {os.strerror(ctypes.get_errno())}")
    if user:
        Path("/proc/self/setgroups").write_text("deny")
        Path("/proc/self/uid_map").write_text(f"{user} {user} 1")
        Path("/proc/self/gid_map").write_text(f"{group} {group} 1")
    with socket.socket() as any_socket:
        fcntl.ioctl(any_socket, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))


def main(channel, *words):
    ports, command = words[: words.index("--")], words[words.index("--") + 1 :]
    unshare()
    listeners = [socket.create_server(("127.0.0.1", int(port))) for port in ports]
    with socket.socket(fileno=int(channel)) as outside:
        socket.send_fds(outside, [b"."], [each.fileno() for each in listeners])
    os.execv(command[0], command)


if __name__ == "__main__":
    main(*sys.argv[1:])
