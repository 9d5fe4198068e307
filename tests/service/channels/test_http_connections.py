import asyncio
import resource
import socket
import sys

import pytest

from benchmarks.open_files import HALF_SENT, measure
from lamarck.service.channels import http_connections
from lamarck.service.gateway import open_files
from tests.support.gateway import GatewayRig
from tests.support.http_channel import TOKEN, ask, serve


@pytest.mark.skipif(sys.platform != "linux", reason="counts open files in /proc")
def test_with_few_files_a_message_is_answered_or_told_to_wait_and_the_owner_gets_in(tmp_path):
    found = asyncio.run(measure(tmp_path, limit=140, messages=70, half_sent=80))
    assert found.statuses == {200: found.held, 429: 70 - found.held}
    assert found.held > 16  # more than may have a turn at once
    assert found.owner_statuses == (200, 200)


def test_half_sent_and_idle_connections_are_dropped_and_one_that_waits_for_its_answer_is_not(
    tmp_path, monkeypatch
):
    for name in ("FIRST_REQUEST_SECONDS", "IDLE_SECONDS"):
        monkeypatch.setattr(http_connections, name, 0.2)
    idle = f"GET /v1/models HTTP/1.1\r\nHost: a\r\nAuthorization: Bearer {TOKEN}\r\n\r\n".encode()

    def leave_others_hanging(request):
        for said in (*HALF_SENT, idle):
            with socket.create_connection(("127.0.0.1", client.base_url.port), timeout=8) as other:
                other.sendall(said)
                while other.recv(4096):
                    pass
        return "All were dropped."

    with GatewayRig(tmp_path) as rig:
        rig.model.script = leave_others_hanging
        client = serve(rig)
        assert ask(client, "hi") == "All were dropped."


@pytest.mark.parametrize(
    ("hard", "raised"), [(1_024, 1_024), (4_096, 4_096), (524_288, 16_384), (-1, 16_384)]
)
def test_the_soft_limit_is_raised_as_far_as_needed_and_the_shares_fit_in_it(monkeypatch, hard, raised):
    limits = [(1_024, hard)]
    monkeypatch.setattr(resource, "getrlimit", lambda _: limits[-1])
    monkeypatch.setattr(resource, "setrlimit", lambda _, new: limits.append(new))
    open_files.raise_limit()
    assert limits[-1] == (raised, hard)
    turns = open_files.for_turns(beside_connections=True)
    assert 816 <= open_files.for_connections() <= raised - open_files.FIXED - turns * open_files.PER_TURN
