"""The HTTP client for a hosted server, and signing in to one with the SDK's OAuth client.

Only `sign_in` can open a browser. A conversation or a job uses the stored tokens and refreshes them, and
otherwise fails with the command to type.
"""

from pathlib import Path
from typing import Any

import httpx2
from mcp.client import oauth

from lamarck.storage.proxies import proxy_for
from lamarck.tools.mcp.config import ServerEntry

TOKENS = ".secrets"  # a folder in the home. By this name the tools, the sandbox and backups all keep out
USER = "owner"


class Proxied(httpx2.AsyncBaseTransport):
    """Chooses a proxy for each request, since signing in goes to hosts that the server names."""

    def __init__(self) -> None:
        self._by_proxy: dict[str | None, httpx2.AsyncHTTPTransport] = {}

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        if (proxy := proxy_for(str(request.url))) not in self._by_proxy:
            self._by_proxy[proxy] = httpx2.AsyncHTTPTransport(proxy=proxy)
        return await self._by_proxy[proxy].handle_async_request(request)

    async def aclose(self) -> None:
        for transport in self._by_proxy.values():
            await transport.aclose()


def client(**options: Any) -> httpx2.AsyncClient:
    return httpx2.AsyncClient(transport=Proxied(), **options)


def authorization(entry: ServerEntry, home: Path) -> oauth.UserAuth:
    """Tokens are kept by the server's exact URL, so they go to no other."""
    store, given = oauth.FileOAuthStore(home / TOKENS, encryption_key=None), entry.oauth

    def for_server(settings: oauth.ServerSettingsLookup | None) -> oauth.UserAuth:
        app = oauth.OAuthApp("Lamarck", store=store, server_settings=settings, http_client_factory=client)
        return app.auth(entry.url, user_id=USER)

    async def settings(context: oauth.AuthContext) -> oauth.ServerSettings:
        registered = None
        if given.client_id:  # its secret goes only to the issuer of the first sign-in
            known = await for_server(None).get_tokens() or await for_server(None).discover()
            registered = oauth.RegisteredClient(
                issuer=known.authorization_server.issuer,
                client_id=given.client_id,
                client_secret=given.client_secret or None,
            )
        return oauth.ServerSettings(
            client=registered,
            scopes=given.scopes.split() or None,
            redirect_uri=f"http://localhost:{given.port}/callback" if given.port else None,
            allow_fixed_redirect_uri=bool(given.port),
        )

    return for_server(settings)


async def sign_in(entry: ServerEntry, home: Path) -> None:
    await oauth.authorize_in_browser(authorization(entry, home))


async def sign_out(entry: ServerEntry, home: Path) -> bool | None:
    """Whether the server also revoked the tokens. None if there were none."""
    unregistered = entry.model_copy(update={"oauth": ServerEntry().oauth})  # this look-up contacts no host
    if not await authorization(unregistered, home).get_tokens():
        return None
    return await authorization(entry, home).delete_tokens()


def refusal(error: BaseException, name: str) -> str:
    """What to tell a person about an error of signing in. Nothing for any other error."""
    if isinstance(error, oauth.PreRegistrationRequiredError):
        return (
            f"it lets only registered programs sign in. Register one at {error.issuer}, "
            "and add the server with --client-id and --callback-port."
        )
    if isinstance(error, oauth.AuthorizationRequiredError):
        if error.challenge and error.challenge.insufficient_scope:
            scopes = " ".join(error.challenge.scopes or ())[:200]
            return (
                f'it wants more scopes ({scopes}). Add them to "oauth": {{"scopes": ...}} in its entry, '
                f"and have the user run `lamarck mcp login {name}`."
            )
        return f'you are not signed in. Run `lamarck mcp login {name}`, or put a token under "headers".'
    if isinstance(error, oauth.OAuthError):
        return f"signing in failed: {error}. {(error.description or '')[:300]}".strip()
    return ""
