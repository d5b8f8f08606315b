"""The first program in a sandbox that has no network: `relay.py SOCKET PORTS COMMAND...`.

The bridge's proxy is on the unix socket SOCKET. Each of the comma-separated loopback PORTS is
relayed there, after a line that says which port was called.
"""

import os
import socket
import sys
import threading
from contextlib import suppress


def copy_stream(source: socket.socket, sink: socket.socket) -> None:
    try:
        while data := source.recv(2**16):
            sink.sendall(data)
        sink.shutdown(socket.SHUT_WR)
    except OSError:
        for end in (source, sink):
            with suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)


def relay(client: socket.socket, address: str) -> None:
    with suppress(OSError), client, socket.socket(socket.AF_UNIX) as proxy:
        client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        proxy.connect(address)
        proxy.sendall(b"%d\n" % client.getsockname()[1])
        answers = threading.Thread(target=copy_stream, args=(proxy, client))
        answers.start()
        copy_stream(client, proxy)
        answers.join()


def serve(listener: socket.socket, address: str) -> None:
    while True:
        with suppress(OSError, RuntimeError):  # out of files or threads
            threading.Thread(target=relay, args=(listener.accept()[0], address)).start()


def listen(ports: list[int]) -> list[socket.socket]:
    # Loopback is all there is here, and a listed server may be on any of its addresses.
    listeners = [socket.create_server(("", port)) for port in ports]
    for port in ports:
        with suppress(OSError):  # IPv6 may be switched off
            listeners.append(socket.create_server(("::1", port), family=socket.AF_INET6))
    return listeners


def serve_all(listeners: list[socket.socket], path: str) -> list[threading.Thread]:
    folder, _, name = path.rpartition("/")
    os.chdir(folder)  # the whole path may be too long for an address
    threads = [threading.Thread(target=serve, args=(each, name)) for each in listeners]
    for thread in threads:
        thread.start()
    return threads


def start_relay(path: str, ports: list[int]) -> None:
    listeners = listen(ports)
    if child := os.fork():
        os.waitpid(child, 0)
        return
    if os.fork():  # twice, so that the command has no child that it knows nothing of
        os._exit(0)
    os.setsid()
    os.closerange(0, 3)
    serve_all(listeners, path)[0].join()


def main(path: str, ports: str, *argv: str) -> None:
    start_relay(path, [int(port) for port in ports.split(",")])
    os.execv(argv[0], argv)


if __name__ == "__main__":
    main(*sys.argv[1:])
