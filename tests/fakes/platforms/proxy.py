"""A proxy that wants a password, and leads only to one fake platform.

It speaks SOCKS 5 (RFC 1928 and 1929) and HTTP, both CONNECT and whole addresses (RFC 9110).
"""

import base64
import select
import socket
import socketserver
import threading
from contextlib import contextmanager, suppress
from urllib.parse import urlsplit

USER, PASSWORD = b"ada", b"p@ss"


class Handler(socketserver.StreamRequestHandler):
    rbufsize = 0

    def take(self, count):
        return self.request.recv(count, socket.MSG_WAITALL)

    def socks(self):
        self.take(self.take(2)[1])
        self.request.sendall(b"\5\2")
        assert (self.take(self.take(2)[1]), self.take(self.take(1)[0])) == (USER, PASSWORD)
        self.request.sendall(b"\1\0")
        self.take(4 if self.take(4)[3] == 1 else self.take(1)[0])
        assert int.from_bytes(self.take(2)) == self.server.target
        self.request.sendall(b"\5\0\0\1" + bytes(6))
        return b""

    def http(self):
        head = b"".join(iter(self.rfile.readline, b"\r\n"))
        method, address, _ = head.split(b" ", 2)
        assert base64.b64encode(USER + b":" + PASSWORD) in head
        assert urlsplit(b"//" * (method == b"CONNECT") + address).port == self.server.target
        if method != b"CONNECT":
            return head + b"\r\n"  # a server must accept a whole address too
        self.request.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
        return b""

    def handle(self):
        if not (first := self.request.recv(1, socket.MSG_PEEK)):
            return
        said = self.socks() if first == b"\5" else self.http()
        with socket.create_connection(("127.0.0.1", self.server.target)) as far, suppress(OSError):
            self.server.ports.add(far.getsockname()[1])
            far.sendall(said)
            other = {far: self.request, self.request: far}
            while data := (end := select.select(list(other), [], [])[0][0]).recv(65536):
                other[end].sendall(data)


@contextmanager
def proxy_to(url):
    """Gives its address without a scheme, and the ports that it has connected from."""
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler) as server:
        server.target, server.ports, server.daemon_threads = urlsplit(url).port, set(), True
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"ada:p%40ss@127.0.0.1:{server.server_address[1]}", server.ports
        finally:
            server.shutdown()
