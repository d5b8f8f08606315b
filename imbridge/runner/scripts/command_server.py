"""The first process of a task's command sandbox: `command_server.py SETTINGS`, in JSON.

It runs what `command_client.py` sends, relays the network and watches the limits. Linux lets no
process signal the first of its namespace, so `pkill python` does no harm. It ends with the bridge
or on any fault of its own, and takes every command with it.
"""

import ctypes
import fcntl
import json
import os
import select
import signal
import socket
import subprocess
import sys
import threading
import time
import traceback
from collections.abc import Callable
from contextlib import ExitStack, suppress

if __package__:
    from imbridge.runner.scripts import relay, watchdog
else:
    sys.path.insert(0, sys.argv[0].rpartition("/")[0])
    import relay  # type: ignore[import-not-found,no-redef]
    import watchdog  # type: ignore[import-not-found,no-redef]

PR_SET_DUMPABLE = 4
LENGTH_BYTES = 4
LARGEST_REQUEST = 2**23
GRACE_SECONDS = 1
NOT_STARTED = 126


class RunningCommand:
    """A command that the server has started."""

    def __init__(self, process: "subprocess.Popen[bytes]", errors: int) -> None:
        self.process = process
        self.errors = errors  # the client's
        self.ended = os.eventfd(0)
        self.kill_reason = ""

    def signal(self, number: int) -> None:
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, number)


class Server:
    """Runs the commands that clients send, and ends them."""

    def __init__(self, variables: dict[str, str]) -> None:
        self._variables = variables
        self._commands: dict[int, RunningCommand] = {}
        self._starting = threading.Condition()
        self._holds = 0
        self.active = threading.Event()  # something may be running

    def serve(self, listener: socket.socket) -> None:
        while True:
            start_thread(self._serve, listener.accept()[0])

    def reap(self) -> None:
        """Orphans fall to the first process, too."""
        while True:
            self.active.wait()
            with suppress(ChildProcessError):
                os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOWAIT)
            with self._starting:
                try:
                    pid, status = os.waitpid(-1, os.WNOHANG)
                except ChildProcessError:
                    self.active.clear()
                    continue
                if command := self._commands.pop(pid, None):
                    command.process.returncode = os.waitstatus_to_exitcode(status)
                    os.eventfd_write(command.ended, 1)

    def end(self, choose: "watchdog.Choice", limit: str, message: str) -> None:
        """With all else stopped, so that nothing forks out of reach."""
        with self._starting:
            watchdog.stop_all()
            victims = choose(watchdog.processes())
            named = [victim.command for victim in victims[:1]]
            for session in {victim.session for victim in victims} & self._commands.keys():
                self._commands[session].kill_reason = message
            for victim in victims:
                with suppress(ProcessLookupError):
                    os.kill(victim.pid, signal.SIGKILL)
            if not self._holds:
                watchdog.signal_all(signal.SIGCONT)
        print(json.dumps({"limit": limit, "commands": named}), flush=True)

    def _serve(self, client: socket.socket) -> None:
        with ExitStack() as opened, suppress(OSError, ValueError):
            opened.enter_context(client)
            streams = socket.recv_fds(client, 1, 3)[1]
            for stream in streams:
                opened.callback(os.close, stream)
            length = int.from_bytes(client.recv(LENGTH_BYTES, socket.MSG_WAITALL))
            body = client.recv(min(length, LARGEST_REQUEST), socket.MSG_WAITALL)
            match os.fsdecode(body).split("\0") if len(body) == length else None:
                case ["run", folder, *words]:
                    end = words.index("")
                    env = dict(word.split("=", 1) for word in words[:end]) | self._variables
                    status = self._run(client, streams, folder, env, words[end + 1 :])
                    client.sendall(bytes([status]))
                case ["hold"]:
                    self._hold(client)
                case ["list"]:
                    client.sendall(json.dumps([*self._commands]).encode())

    def _hold(self, client: socket.socket) -> None:
        """Nothing runs or starts until the client hangs up."""
        try:
            with self._starting:
                self._holds += 1
                stopped = watchdog.stop_all()
            client.sendall(bytes([stopped]))
            client.recv(1)
        finally:
            with self._starting:
                self._holds -= 1
                if not self._holds:
                    watchdog.signal_all(signal.SIGCONT)
                    self._starting.notify_all()

    def _run(
        self,
        client: socket.socket,
        streams: list[int],
        folder: str,
        env: dict[str, str],
        argv: list[str],
    ) -> int:
        stdin, stdout, stderr = streams
        pipes: dict[int, int] = {}  # to the client's streams
        try:
            with ExitStack() as given, self._starting:
                self._starting.wait_for(lambda: not self._holds)
                out = _pipe_to(stdout, pipes, given)
                err = (
                    out if os.path.sameopenfile(stdout, stderr) else _pipe_to(stderr, pipes, given)
                )
                process = subprocess.Popen(
                    argv,
                    stdin=stdin,
                    stdout=out,
                    stderr=err,
                    cwd=folder,
                    env=env,
                    start_new_session=True,
                )
                command = self._commands[process.pid] = RunningCommand(process, stderr)
                self.active.set()
        except OSError as error:
            for pipe in pipes:
                os.close(pipe)
            os.write(stderr, os.fsencode(f"{error.filename or argv[0]}: {error.strerror}\n"))
            return NOT_STARTED
        _forward_io(command, client, pipes)
        return process.returncode if process.returncode >= 0 else 128 - process.returncode


def _pipe_to(stream: int, pipes: dict[int, int], given: ExitStack) -> int:
    """What a command leaves running must not keep the client's stream open."""
    if os.isatty(stream):
        return stream
    reading, writing = os.pipe()
    given.callback(os.close, writing)
    pipes[reading] = stream
    return writing


def _forward_io(command: RunningCommand, client: socket.socket, pipes: dict[int, int]) -> None:
    """Pass on its output and the client's signals, until it has ended."""
    watched = select.poll()
    for each in (command.ended, client.fileno(), *pipes):
        watched.register(each, select.POLLIN)
    while command.ended not in (ready := [each for each, _ in watched.poll()]):
        for pipe in pipes.keys() & ready:
            if not _pass_on(pipe, pipes[pipe]):
                watched.unregister(pipe)
                del pipes[pipe]
                os.close(pipe)
        if client.fileno() in ready and not _take_signal(command, client):
            watched.unregister(client)
    os.close(command.ended)
    for pipe, stream in pipes.items():
        if _is_readable(pipe, 0):
            _pass_on(pipe, stream)
        start_thread(_discard, pipe)
    if command.kill_reason:
        os.write(command.errors, f"\nimbridge: {command.kill_reason}\n".encode())


def _take_signal(command: RunningCommand, client: socket.socket) -> bool:
    """False if the command is to end: on any signal but Ctrl-C, and if the client has gone."""
    with suppress(OSError):
        if client.recv(1) == bytes([signal.SIGINT]):
            command.signal(signal.SIGINT)
            return True
    command.signal(signal.SIGTERM)
    _is_readable(command.ended, GRACE_SECONDS)
    command.signal(signal.SIGKILL)
    return False


def _pass_on(pipe: int, stream: int) -> bool:
    """All that the pipe holds. False once either side has closed."""
    data = memoryview(os.read(pipe, fcntl.fcntl(pipe, fcntl.F_GETPIPE_SZ)))
    more = bool(data)
    while data:
        try:
            data = data[os.write(stream, data) :]
        except BlockingIOError:
            time.sleep(0.002)
        except OSError:
            return False
    return more


def _discard(pipe: int) -> None:
    """Or a server that logs there would die of a broken pipe."""
    while os.read(pipe, 2**16):
        pass
    os.close(pipe)


def _is_readable(handle: int, seconds: float) -> bool:
    watched = select.poll()
    watched.register(handle, select.POLLIN)
    return bool(watched.poll(seconds * 1000))


def start_thread(work: Callable[..., None], *arguments: object) -> None:
    threading.Thread(target=work, args=arguments, daemon=True).start()


def _exit_on_error(fault: threading.ExceptHookArgs) -> None:
    traceback.print_exception(fault.exc_value)
    os._exit(1)


def main(text: str) -> None:
    settings = json.loads(text)
    ctypes.CDLL(None).prctl(PR_SET_DUMPABLE, 0, 0, 0, 0)  # no command may trace this process
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # with a handler, it would be delivered
    threading.excepthook = _exit_on_error
    listener = socket.socket(fileno=settings["listener"])
    server = Server(settings["variables"])
    relay.serve_all(relay.listen(settings["ports"]), settings["proxy"])
    for watch in watchdog.watches(settings["limits"], server.active, server.end):
        start_thread(watch)
    start_thread(server.reap)
    start_thread(server.serve, listener)
    sys.stdin.read()
    os._exit(0)


if __name__ == "__main__":
    main(sys.argv[1])
