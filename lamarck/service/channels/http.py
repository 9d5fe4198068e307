"""The HTTP channel, for programs and chat front ends that speak the OpenAI chat API.

A request is a message like any other: it goes through the inbox, and is answered whether or not its client
is still there. The handler only waits for the answer to appear. So a client that lost its connection sends
the same Idempotency-Key again, and collects the answer without the work being done twice.

There are two kinds of token. LAMARCK_HTTP_TOKEN is shared, and speaks for whichever guest a request names.
`lamarck gateway link` makes one for a single account, and only such a token is ever the owner.
"""

from lamarck.core.errors import LamarckError
from lamarck.service.channels.base import Channel
from lamarck.service.channels.needs import need_sdk
from lamarck.service.channels.settings import HttpSettings
from lamarck.storage.home import Home

TOKEN = "LAMARCK_HTTP_TOKEN"
MIN_TOKEN_CHARS = 16


def connect(home: Home) -> Channel:
    token = home.env.get(TOKEN, "")
    if len(token) < MIN_TOKEN_CHARS:
        raise LamarckError(
            f"The HTTP channel needs {TOKEN}, of {MIN_TOKEN_CHARS} characters or more, in the environment "
            f"or in {home.root / '.env'}. `openssl rand -hex 24` makes one."
        )
    need_sdk("http", "aiohttp")
    from lamarck.service.channels.http_server import HttpChannel

    settings = home.settings(HttpSettings)
    return HttpChannel(
        home,
        token,
        allow_from=settings.allow_from,
        host=settings.host,
        port=settings.port,
        max_bytes=settings.max_bytes,
        per_minute=settings.per_minute,
    )
