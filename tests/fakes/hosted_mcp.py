"""A hosted MCP server with its own OAuth server, on loopback.

It is strict where the MCP specification's "Authorization" page is: discovery (RFC 9728 and 8414),
registration (RFC 7591), PKCE with S256, the `resource` (RFC 8707), refresh tokens that work once, and
revocation (RFC 7009).
"""

import base64
import hashlib
import json
import secrets
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlencode, urlsplit

from tests.fakes import mcp_server


class Hosted(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.origin = f"http://127.0.0.1:{self.server_port}"
        self.url = f"{self.origin}/mcp"
        self.clients, self.codes, self.access, self.refresh = {}, {}, set(), set()
        self.asked = []  # each request's target, which is a whole URL if we were used as a proxy
        self.is_open, self.registers, self.user_agrees = False, True, True

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()
        return self

    def __exit__(self, *failure):
        self.shutdown()
        self.server_close()


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_): ...

    def do_POST(self):
        self.server.asked.append(self.path)
        address = urlsplit(self.path)
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
        self.form = dict(parse_qsl(address.query or self.body))
        name = address.path.removeprefix("/.well-known").split("/")[1].replace("-", "_")
        status, body, *headers = getattr(self, name, lambda: (404, {}))()
        data = json.dumps(body).encode() if body else b""
        self.send_response(status)
        for header in (("Content-Type", "application/json"), ("Content-Length", len(data)), *headers):
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(data)

    do_GET = do_DELETE = do_POST

    def mcp(self):
        token = self.headers.get("Authorization", "").removeprefix("Bearer ")
        if token not in self.server.access and not self.server.is_open:
            metadata = f"{self.server.origin}/.well-known/oauth-protected-resource/mcp"
            return 401, {}, ("WWW-Authenticate", f'Bearer resource_metadata="{metadata}"')
        if self.command != "POST":
            return 405, {}
        if "id" not in (request := json.loads(self.body)):
            return 202, {}
        params = request.get("params", {})
        if params.get("name") == "env":
            return 200, {"jsonrpc": "2.0", "id": request["id"]} | mcp_server.text(f"You sent {token}")
        return 200, {"jsonrpc": "2.0", "id": request["id"]} | mcp_server.answer(request["method"], params)

    def oauth_protected_resource(self):
        return 200, {"resource": self.server.url, "authorization_servers": [self.server.origin]}

    def oauth_authorization_server(self):
        paths = {"authorization": "authorize", "token": "token", "revocation": "revoke"}
        paths |= {"registration": "register"} if self.server.registers else {}
        return 200, {f"{name}_endpoint": f"{self.server.origin}/{path}" for name, path in paths.items()} | {
            "issuer": self.server.origin,
            "response_types_supported": ["code"],
            "grant_types_supported": ["authorization_code", "refresh_token"],
            "code_challenge_methods_supported": ["S256"],
            "token_endpoint_auth_methods_supported": ["none"],
        }

    def register(self):
        given, client = json.loads(self.body), secrets.token_hex(4)
        self.server.clients[client] = given["redirect_uris"]
        return 201, given | {"client_id": client, "token_endpoint_auth_method": "none"}

    def authorize(self):
        form = self.form
        is_known = form["redirect_uri"] in self.server.clients.get(form["client_id"], ())
        if not is_known or (form["code_challenge_method"], form["resource"]) != ("S256", self.server.url):
            return 400, {"error": "invalid_request"}
        self.server.codes[code := secrets.token_hex(8)] = form["code_challenge"]
        outcome = {"code": code} if self.server.user_agrees else {"error": "access_denied"}
        return (
            302,
            {},
            ("Location", f"{form['redirect_uri']}?{urlencode(outcome | {'state': form['state']})}"),
        )

    def token(self):
        form, server = self.form, self.server
        if form["grant_type"] == "refresh_token":
            is_good = form["refresh_token"] in server.refresh
            server.refresh.discard(form["refresh_token"])
        else:
            proof = base64.urlsafe_b64encode(hashlib.sha256(form["code_verifier"].encode()).digest())
            is_good = server.codes.pop(form["code"], None) == proof.decode().rstrip("=")
        if not is_good or form["client_id"] not in server.clients:
            return 400, {"error": "invalid_grant"}
        server.access.add(access := secrets.token_hex(8))
        server.refresh.add(refresh := secrets.token_hex(8))
        return 200, {
            "access_token": access,
            "refresh_token": refresh,
            "token_type": "Bearer",
            "expires_in": 3600,
        }

    def revoke(self):
        self.server.access.discard(self.form["token"])
        self.server.refresh.discard(self.form["token"])
        return 200, {}
