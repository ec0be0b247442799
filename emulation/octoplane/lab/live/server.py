"""Passes commands from the lab's socket, and from other threads, to the runtime's thread."""

import json
import logging
import queue
import select
import socketserver
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager, suppress

from octoctl.model.errors import InputError, LabError, OctoplaneError
from octoplane.lab.live.address import lab_file, socket_address
from octoplane.lab.live.client import Message
from octoplane.lab.live.taps import Subscription

_log = logging.getLogger(__name__)

_MAX_REQUEST_BYTES = 64 << 10
_POLL_S = 0.1
_LAST_REPLY_S = 2.0


class Mailbox:
    def __init__(self) -> None:
        # CPython 3.11's SimpleQueue can wait for ever when a short timeout passes inside `get`.
        self._waiting: queue.Queue[tuple[Message, Future[Message]]] = queue.Queue()
        self._lock = threading.Lock()
        self._closed = False

    def submit(self, command: Message) -> Message:
        """Queues a command and waits for its reply. The runtime's thread must not call this."""
        reply: Future[Message] = Future()
        with self._lock:
            if self._closed:
                raise LabError("the lab is going down")
            self._waiting.put((command, reply))
        return reply.result()

    def serve(self, handle: Callable[[Message], Message], wait_s: float = 0) -> None:
        """Carries out the commands that are waiting, or the first to come within `wait_s`."""
        for _ in range(max(1, self._waiting.qsize())):
            try:
                command, reply = self._waiting.get(timeout=max(0, wait_s))
            except queue.Empty:
                return
            _log.debug("command: %s", command)
            try:
                reply.set_result(handle(command))
            except InputError as error:
                reply.set_exception(error)
            except BaseException as error:
                reply.set_exception(LabError(f"the lab broke: {error}"))
                raise

    def close(self) -> None:
        with self._lock:
            self._closed = True
        while not self._waiting.empty():
            self._waiting.get()[1].set_exception(LabError("the lab is going down"))


class _Server(socketserver.ThreadingUnixStreamServer):
    daemon_threads = True
    request_queue_size = 64
    mailbox: Mailbox
    answering: set[threading.Thread]


class _Handler(socketserver.StreamRequestHandler):
    server: _Server

    def handle(self) -> None:
        with suppress(ConnectionError):
            if line := self.rfile.readline(_MAX_REQUEST_BYTES):
                self.server.answering.add(threading.current_thread())
                try:
                    self._answer(line)
                finally:
                    self.server.answering.discard(threading.current_thread())

    def _answer(self, line: bytes) -> None:
        try:
            result = self.server.mailbox.submit(_parse(line))
        except OctoplaneError as error:
            self._send({"error": str(error), "bad_input": isinstance(error, InputError)})
            return
        subscription: Subscription | None = result.pop("subscription", None)
        try:
            self._send({"result": result})
            # The client sends nothing more, so a readable socket is a closed one.
            while subscription and not select.select([self.connection], [], [], 0)[0]:
                if (blocks := subscription.take(_POLL_S)) is None:
                    break
                self.wfile.write(blocks)
        finally:
            if subscription:
                subscription.closed = True

    def _send(self, reply: Message) -> None:
        self.wfile.write(json.dumps(reply).encode() + b"\n")


def _parse(line: bytes) -> Message:
    with suppress(ValueError, RecursionError):
        if isinstance(command := json.loads(line), dict):
            return command
    raise InputError("a command is one JSON object on one line, of at most 64 KiB")


@contextmanager
def listening(name: str, mailbox: Mailbox) -> Iterator[None]:
    """Serves the lab's socket. The caller holds the name's lock, so an old socket is stale."""
    path = lab_file(name, "sock")
    path.unlink(missing_ok=True)
    with socket_address(name) as address:
        server = _Server(address, _Handler)
    server.mailbox, server.answering = mailbox, set()
    threading.Thread(target=server.serve_forever, args=(_POLL_S,), daemon=True).start()
    _log.info("listening for commands on %s", path)
    try:
        yield
    finally:
        path.unlink(missing_ok=True)
        mailbox.close()
        server.shutdown()
        server.server_close()
        for thread in list(server.answering):
            thread.join(_LAST_REPLY_S)
