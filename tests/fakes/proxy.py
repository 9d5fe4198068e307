"""A loopback proxy for SOCKS 5 (RFC 1928) and HTTP. Whatever is asked for, it calls one local port."""

import select
import socket
import threading
from contextlib import contextmanager, suppress
from socketserver import BaseRequestHandler, ThreadingTCPServer
from urllib.parse import urlsplit


class _Handler(BaseRequestHandler):
    def handle(self):
        client, asked = self.request, self.server.asked
        data = client.recv(65_536)
        if data[0] == 5:
            client.sendall(b"\x05\x00")
            wish = client.recv(300)
            asked.append(wish[5:-2].decode() if wish[3] == 3 else socket.inet_ntoa(wish[4:8]))
            client.sendall(b"\x05\x00\x00\x01" + bytes(6))
            data = b""
        elif data.startswith(b"CONNECT "):  # we have no certificate, so the test ends here
            asked.append(data.split()[1].decode())
            client.sendall(b"HTTP/1.1 502 Bad Gateway\r\n\r\n")
            return
        else:
            url = urlsplit(data.split()[1])
            asked.append(url.hostname.decode())
            data = data.replace(b"http://" + url.netloc, b"", 1)
        with suppress(OSError), socket.create_connection(("127.0.0.1", self.server.to_port)) as server:
            server.sendall(data)
            while data := (ready := select.select([client, server], [], [])[0][0]).recv(65_536):
                (server if ready is client else client).sendall(data)


@contextmanager
def proxy_to(address):
    with ThreadingTCPServer(("127.0.0.1", 0), _Handler) as proxy:
        proxy.daemon_threads, proxy.block_on_close = True, False
        proxy.to_port, proxy.asked = urlsplit(address).port, []
        proxy.host = f"127.0.0.1:{proxy.server_address[1]}"
        threading.Thread(target=proxy.serve_forever, args=(0.01,), daemon=True).start()
        yield proxy
        proxy.shutdown()
