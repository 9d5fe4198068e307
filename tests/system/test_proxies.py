"""Model calls, downloads and the web tools behind a proxy. Nothing leaves loopback, not even a look-up."""

import os
import socket

import pytest

import llm
from lamarck.core.errors import LamarckError, ModelError, Refused
from lamarck.knowledge.recall.model_files import model_file
from lamarck.storage.proxies import proxy_for
from tests.fakes import FakeProvider
from tests.fakes.proxy import proxy_to
from tests.support.providers import HELLO, each_provider, ignore, model_for
from tests.support.web import site_fixture as site_fixture
from tests.support.web import web_fixture as web_fixture

NAMES = {"public.test": "93.184.216.34", "router.test": "192.168.1.1"}


@pytest.fixture(autouse=True)
def no_proxy_and_no_network(monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)

    def look_up(host, port, *_, **__):
        """Only the web tool's check passes bytes. Nothing that connects gets any address but ours."""
        address = NAMES.get(host.decode(), host.decode()) if isinstance(host, bytes) else host
        if address != "127.0.0.1" and not (isinstance(host, bytes) and host.decode() in NAMES):
            raise socket.gaierror
        return [(socket.AF_INET, socket.SOCK_STREAM, 6, "", (address, port))]

    monkeypatch.setattr(socket, "getaddrinfo", look_up)


@pytest.mark.parametrize(
    ("variables", "url", "expected"),
    [
        ({}, "https://a.test", None),
        ({"ALL_PROXY": "socks://p:1"}, "https://a.test", "socks5://p:1"),
        ({"all_proxy": "socks5h://p:1", "https_proxy": "q:2"}, "wss://a.test", "http://q:2"),
        ({"HTTPS_PROXY": "http://p", "https_proxy": "http://q"}, "https://a.test", "http://q"),
        ({"http_proxy": "http://p"}, "https://a.test", None),
        ({"http_proxy": "http://p"}, "http://localhost:8080", None),
        ({"http_proxy": "http://p"}, "http://[::1]:8080", None),
        ({"http_proxy": "http://p", "NO_PROXY": "x, .A.test"}, "http://b.a.test", None),
        ({"http_proxy": "http://p", "no_proxy": "a.test"}, "http://banana.test", "http://p"),
        ({"http_proxy": "http://p", "no_proxy": "10.0.0.0/8"}, "http://10.1.2.3:11434", None),
        ({"http_proxy": "http://p", "no_proxy": "*"}, "http://a.test", None),
    ],
)
def test_which_proxy(variables, url, expected, monkeypatch):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    assert proxy_for(url) == expected


@each_provider
@pytest.mark.parametrize("scheme", ["socks", "socks5h", "http"])
def test_a_model_is_called_through_it(provider, scheme, monkeypatch):
    with FakeProvider(provider, lambda request: "Hi") as fake, proxy_to(fake.address) as proxy:
        monkeypatch.setenv("ALL_PROXY", f"{scheme}://{proxy.host}")
        monkeypatch.setenv("https_proxy", "ftp://not-for-this-request")
        model = model_for(fake, base_url=f"http://model.test{fake.format.BASE}")
        assert (model(HELLO, ignore).text, proxy.asked) == ("Hi", ["model.test"])


def test_the_course_goes_through_it_too(monkeypatch):
    with FakeProvider("openai_compat", lambda request: "Hi") as fake, proxy_to(fake.address) as proxy:
        monkeypatch.setenv("ALL_PROXY", f"socks://{proxy.host}")
        model = llm.load(fake.env | {"LLM_BASE_URL": "http://course.test/v1"})
        assert model.send(llm.Request("", (llm.Message("human", "Hello"),))).text == "Hi"
    assert proxy.asked == ["course.test"]


def test_a_proxy_that_fails_is_named_without_its_password(monkeypatch):
    with FakeProvider("openai_compat", print) as fake, proxy_to(fake.address) as proxy:
        for scheme, said in [("http", f"through the proxy {proxy.host}"), ("socks4", "socks5://HOST:PORT")]:
            monkeypatch.setenv("all_proxy", f"{scheme}://me:hunter2@{proxy.host}")
            with pytest.raises(ModelError, match=said) as caught:
                model_for(fake, base_url="https://model.test/v1")(HELLO, ignore)
            assert "hunter2" not in str(caught.value)


def test_the_web_tools_use_it_and_still_refuse_a_private_address(web, site, monkeypatch):
    with proxy_to(site.url) as proxy:
        monkeypatch.setenv("all_proxy", f"socks://{proxy.host}")
        assert "长颈鹿" in web("web_fetch", "http://public.test/notes.txt")
        assert "A neck" in web("web_search", "necks", search="searxng", search_url="http://search.test")
        assert proxy.asked == [NAMES["public.test"], "search.test"]  # the very address that was checked
        assert site.asked[0] == ("public.test", "/notes.txt")

        monkeypatch.setenv("all_proxy", proxy.host)
        with pytest.raises(LamarckError, match="502"):
            web("web_fetch", "https://unknown-here.test/")
        with pytest.raises(LamarckError, match="use its https address"):
            web("web_fetch", "http://unknown-here.test/")
        for scheme in ("http", "https"):
            with pytest.raises(Refused, match="private address"):
                web("web_fetch", f"{scheme}://router.test/")
        assert proxy.asked[2:] == ["unknown-here.test:443"]


def test_an_embedding_model_is_looked_for_through_it(site, monkeypatch, tmp_path):
    from huggingface_hub import constants

    template = "http://hub.test/{repo_id}/resolve/{revision}/{filename}"
    changes = {"HF_HUB_CACHE": str(tmp_path), "HF_HUB_OFFLINE": False, "HF_HUB_DISABLE_XET": False}
    for name, value in {
        "ENDPOINT": "http://hub.test",
        "HUGGINGFACE_CO_URL_TEMPLATE": template,
        **changes,
    }.items():
        monkeypatch.setattr(constants, name, value)
    with proxy_to(site.url) as proxy, pytest.raises(FileNotFoundError):
        monkeypatch.setattr(
            site.RequestHandlerClass, "do_HEAD", site.RequestHandlerClass.do_GET, raising=False
        )
        monkeypatch.setenv("ALL_PROXY", f"socks://{proxy.host}")
        model_file("some/model", tmp_path, "tokenizer.json")
    assert ("hub.test", "/some/model/resolve/main/tokenizer.json") in site.asked
