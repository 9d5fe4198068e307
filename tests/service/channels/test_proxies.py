import os

import pytest

from lamarck.core.errors import LamarckError
from lamarck.service.channels import network
from lamarck.storage import proxies
from tests.fakes.platforms import running
from tests.fakes.platforms.proxy import proxy_to
from tests.fakes.platforms.running import on
from tests.fakes.platforms.server import Upload
from tests.support.waiting import until

fake, start = running.fake, running.start  # fixtures


@pytest.fixture(autouse=True)
def far_away(monkeypatch):
    """The fakes are on this machine, which is otherwise never reached through a proxy."""
    monkeypatch.setattr(proxies, "is_this_machine", lambda host: False)
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)


@on()
@pytest.mark.parametrize(
    ("variable", "scheme", "exempt"),
    [("ALL_PROXY", "socks", ""), ("http_proxy", "http", ""), ("HTTP_PROXY", "socks", "127.0.0.0/8")],
)
def test_every_connection_follows_the_proxy_variables(fake, start, monkeypatch, variable, scheme, exempt):
    with proxy_to(fake.url) as (address, ports):
        monkeypatch.setenv(variable, f"{scheme}://{address}")
        monkeypatch.setenv("no_proxy", exempt)
        with start() as run:
            assert not run.error
            fake.say("", file=Upload("a.txt", b"words"))
            [asked] = until(lambda: run.received)
            assert run.call(run.channel.fetch(asked.extras[0])) == b"words"
            run.send(asked.chat, "Read.", asked.route)
    assert [post.text for post in fake.running] == ["Read."]
    assert not ports if exempt else fake.peers <= ports


@pytest.mark.parametrize("given", ["ftp://ada:secret@host:1", "http://ada:secret@host:port", "socks4://host"])
def test_a_proxy_that_cannot_be_used_is_an_error_that_keeps_its_password(monkeypatch, given):
    monkeypatch.setenv("https_proxy", given)
    with pytest.raises(LamarckError, match="socks5://HOST:PORT") as caught:
        network.proxy("https://chat.example")
    assert "secret" not in str(caught.value)
