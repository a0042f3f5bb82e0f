"""A minimal HTTP/1.1 client for the daemon, whose answers always have a Content-Length.

It replaces `http.client`, because importing that would take half of a hook's time budget.
"""

import _socket

HEAD_BYTES_MAX = 16 << 10
_READ_BYTES = 256 << 10


class Wire:
    """One socket. It never reconnects, because a new peer's identity has not been checked."""

    def __init__(self, port: int) -> None:
        self._port = port
        self._socket = _socket.socket(_socket.AF_INET, _socket.SOCK_STREAM)

    def connect(self, wait_seconds: float) -> None:
        self._socket.settimeout(wait_seconds)
        self._socket.setsockopt(_socket.IPPROTO_TCP, _socket.TCP_NODELAY, 1)
        self._socket.connect(("127.0.0.1", self._port))

    @property
    def is_open(self) -> bool:
        """Between requests, a socket has something to read only when the daemon has closed it."""
        try:
            self._socket.settimeout(0)
            self._socket.recv(1)
        except OSError as error:
            return isinstance(error, BlockingIOError)
        return False

    def exchange(
        self,
        method: str,
        path: str,
        headers: dict[str, str],
        body: bytes,
        wait_seconds: float | None,
        answer_bytes_max: int | None = None,
    ) -> tuple[int, bytes]:
        """Return the answer's status and body. Any failure closes the socket."""
        fields = {"Host": f"127.0.0.1:{self._port}", "Content-Length": len(body), **headers}
        lines = "".join(f"{name}: {value}\r\n" for name, value in fields.items())
        try:
            self._socket.settimeout(wait_seconds)
            self._socket.sendall(f"{method} {path} HTTP/1.1\r\n{lines}\r\n".encode() + body)
            return self._answer(answer_bytes_max)
        except BaseException:
            self.close()
            raise

    def _answer(self, bytes_max: int | None) -> tuple[int, bytes]:
        received = b""
        while b"\r\n\r\n" not in received and len(received) < HEAD_BYTES_MAX:
            received += self._receive()
        head, _, start = received.partition(b"\r\n\r\n")
        try:
            status = int(head[9:12])
            length = int(head.lower().partition(b"\r\ncontent-length:")[2].partition(b"\r")[0])
        except ValueError as error:
            raise ConnectionError("the answer is not the daemon's") from error
        if bytes_max is not None and length > bytes_max:
            raise ConnectionError("the answer is too long to be the daemon's")
        body = bytearray(start)
        while len(body) < length:
            body += self._receive()
        return status, bytes(body)

    def _receive(self) -> bytes:
        if data := self._socket.recv(_READ_BYTES):
            return data
        raise ConnectionError("the daemon closed the connection")

    def close(self) -> None:
        self._socket.close()
