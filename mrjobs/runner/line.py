"""The runner's end of its socket."""

import fcntl
import os
import socket
import tempfile
import threading

import msgspec

from mrjobs.runner.wire import LENGTH, Denied, Given, Note, Request, Response, ToRunner, frame


class Line:
    """Safe for a script's threads, and for the processes that it forks, to make requests on."""

    def __init__(self, descriptor: int) -> None:
        os.set_inheritable(descriptor, False)
        self._socket = socket.socket(fileno=descriptor)
        self._decoder: msgspec.msgpack.Decoder[ToRunner] = msgspec.msgpack.Decoder(ToRunner)
        self._turn = tempfile.TemporaryFile()  # noqa: SIM115
        self._new_lock()
        os.register_at_fork(after_in_child=self._new_lock)

    def send(self, note: Note) -> None:
        with self._lock:
            self._socket.sendall(frame(note))

    def receive(self) -> ToRunner:
        (length,) = LENGTH.unpack(self._exactly(LENGTH.size))
        return self._decoder.decode(self._exactly(length))

    def ask(self, request: Request) -> Response:
        with self._lock:
            fcntl.lockf(self._turn, fcntl.LOCK_EX)
            try:
                self._socket.sendall(frame(request))
                response = self.receive()
            finally:
                fcntl.lockf(self._turn, fcntl.LOCK_UN)
        assert isinstance(response, Given | Denied)
        return response

    def _exactly(self, length: int) -> bytes:
        content = b""
        while len(content) < length:
            more = self._socket.recv(length - len(content), socket.MSG_WAITALL)
            if not more:
                os._exit(0)
            content += more
        return content

    def _new_lock(self) -> None:
        self._lock = threading.Lock()
