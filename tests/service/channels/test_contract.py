"""What every channel promises the gateway, through its real SDK and against a loopback fake."""

import asyncio
import logging
import sys
import threading
import traceback
from importlib import import_module

import pytest

from lamarck.core.errors import LamarckError
from lamarck.service.channels.base import SendFailed
from tests.fakes.platforms import running
from tests.fakes.platforms.running import PLATFORMS, connect, on
from tests.fakes.platforms.server import Upload
from tests.support.waiting import until

fake, start, run = running.fake, running.start, running.run  # fixtures

ACKNOWLEDGING = on("telegram", "slack", "feishu", "dingtalk")  # Discord has no acknowledgement
OVERHEARING = on("telegram", "discord", "slack", "feishu")  # DingTalk passes on only people's mentions
HOSTILE = [
    '@everyone @here <!channel> <@U7> <at user_id="all"></at> <at id=all></at>',
    "1 < 2 > 0 && a<b </b> <script>alert(1)</script> AT&T",
    "2 * 3 * 4, 2*3*4, **never closed, snake_case, __init__.py, `one tick, ~tilde~, ||spoiler||",
    "[call](tg://user?id=7) [run](javascript:alert(1)) C:\\Users\\ada",
    "[1]: https://example.com/a_b_c",
]


def received(run, count):
    until(lambda: len(run.received) >= count or run.error)
    assert not run.error
    return run.received


@on()
def test_direct_and_group_messages_arrive_in_order_without_the_mention(fake, run):
    texts = ["你好 👋 <b> & https://example.com/?a=1&b=2", "two\nlines", "what now?", "two\nmore"]
    for text in texts[:2]:
        fake.say(text)
    for text in texts[2:]:
        fake.say(text, group=True, mention=True)
    fake.say("", file=Upload("a.png", b"", "image/png"))
    messages = received(run, 5)
    assert [message.text for message in messages] == [*texts, ""]
    direct, group = (fake.direct, False), (fake.group, True)
    assert [(message.chat, message.group) for message in messages] == [direct, direct, group, group, direct]
    assert {(message.sender, message.addressed, message.from_bot) for message in messages} == {
        (fake.user, True, False)
    }
    assert len({message.id for message in messages}) == 5


@OVERHEARING
def test_chatter_and_other_bots_are_flagged(fake, run):
    fake.say("write to me@lamarck_bot.org", group=True)
    fake.say("beep", group=True, mention=True, bot=True)
    chatter, bot = received(run, 2)
    assert (chatter.addressed, chatter.from_bot) == (False, False)
    assert (bot.addressed, bot.from_bot) == (True, True)


@on()
def test_a_redelivered_message_has_the_same_id(fake, run):
    said = fake.say("once")
    received(run, 1)
    fake.redeliver(said)
    first, second = received(run, 2)
    assert first.id == second.id


@ACKNOWLEDGING
def test_a_message_is_acknowledged_only_once_it_is_stored(fake, start):
    storing, stored = threading.Event(), threading.Event()
    with start(lambda message: (storing.set(), stored.wait(60))) as run:
        said = fake.say("remember this")
        assert storing.wait(60)
        run.send(fake.direct, "An early acknowledgement would arrive before this.")
        early = said.acked
        stored.set()
        assert not early
        until(lambda: said.acked)


@ACKNOWLEDGING
def test_a_message_that_could_not_be_stored_comes_again(fake, start):
    def full_disk(message):
        raise OSError("No space left on device")

    with start(full_disk) as run:
        said = fake.say("remember this")
        assert "No space left" in str(run.failure())
    until(lambda: not fake.sockets)
    assert not said.acked
    with start() as run:
        assert received(run, 1)[0].text == "remember this"


@on()
def test_an_answer_keeps_its_styles_and_the_bot_does_not_hear_itself(fake, run):
    fake.say("hello", group=True, mention=True)
    [asked] = received(run, 1)
    markdown = (
        "# Plan\n\nUse **care**, *not* ~~haste~~ or `a < b`. See [docs](https://example.com/?a=1&b=2).\n\n"
        "> quoted\n\n```python\nif a < b:\n    print('*')\n```"
    )
    run.answer(asked.chat, markdown, asked.route)
    [post] = fake.running
    assert post.chat == fake.group
    assert set(post.styles) >= {
        *(("bold", "Plan"), ("bold", "care"), ("italic", "not"), ("strike", "haste"), ("code", "a < b")),
        *(("https://example.com/?a=1&b=2", "docs"), ("quote", "quoted")),
        ("pre", "if a < b:\n    print('*')"),
    }
    fake.say("thanks")
    assert [message.text for message in received(run, 2)] == ["hello", "thanks"]
    assert not fake.rejected


@on("telegram", "discord", "slack", "feishu")
def test_a_thread_is_a_chat_of_its_own(fake, run):
    fake.say("here", group=True, mention=True, thread=True)
    [asked] = received(run, 1)
    run.answer(asked.chat, "and here")
    assert asked.chat == fake.running[0].chat == fake.thread


@on()
def test_the_models_text_stays_text(fake, run):
    for text in HOSTILE:
        run.answer(fake.group, text)
    assert [post.text.replace("\N{ZERO WIDTH SPACE}", "") for post in fake.running] == HOSTILE
    run.answer(fake.group, "`<at id=all></at> <!channel>`\n```\n<at id=all></at> @everyone\n```")
    run.answer(
        fake.group, r"![a](https://example.com/?secret) \![b](https://example.com/?secret) " + "\ud83d"
    )
    assert not any(post.calls_everyone or post.loads_address for post in fake.running)
    assert not fake.rejected


@on()
def test_a_long_answer_arrives_whole_with_its_code_still_code(fake, run):
    prose = '😀😀😀 <&> "汉字" 2 * 3. ' * 900
    code = "\n".join(f"    if a < {number} and b: print('😀', \"汉字\")" for number in range(700))
    run.answer(fake.direct, f"{prose}\n\n```python\n{code}\n```\n\nDone.")
    assert "".join("".join(post.text for post in fake.running).split()) == "".join(
        f"{prose}{code}Done.".split()
    )
    blocks = [block for post in fake.running for block in post.styled("pre")]
    assert len(blocks) > 1
    assert "\n".join(blocks) == code
    assert not fake.rejected


@on("telegram", "slack", "feishu", "dingtalk")  # Discord refuses no markup
def test_refused_markup_is_sent_again_as_plain_text(fake, run):
    fake.refuse_markup = True
    fake.say("hello")
    for route in (received(run, 1)[0].route, {}):
        run.answer(fake.direct, "**Read** [this](https://example.com) <!channel>", route)
    assert [post.text for post in fake.running] == ["Read this (https://example.com) <!channel>"] * 2
    assert not any(post.calls_everyone for post in fake.running)


@on()
def test_a_rate_limit_says_how_long_to_wait(name, fake, run):
    fake.faults.append(45)
    with pytest.raises(SendFailed) as caught:
        run.send(fake.direct, "hello")
    assert caught.value.retry_after == (2 if name == "dingtalk" else 45)  # DingTalk names no time
    assert not caught.value.permanent
    assert not fake.running


@on()
def test_a_chat_that_is_gone_fails_for_good_and_an_outage_does_not(fake, run):
    fake.faults.extend(["gone", "gone"])  # the second is for a plain retry
    with pytest.raises(SendFailed) as gone:
        run.send(fake.group, "hello")
    fake.faults.clear()
    with pytest.raises(SendFailed) as unknown:
        run.send("404", "hello")
    fake.broken = True
    with pytest.raises(SendFailed) as outage:
        run.send(fake.direct, "hello")
    assert (gone.value.permanent, unknown.value.permanent, outage.value.permanent) == (True, True, False)
    fake.broken = False
    run.send(fake.direct, "back")
    assert [post.text for post in fake.running] == ["back"]


@on("discord", "feishu")
def test_a_retry_is_not_posted_twice(fake, run):
    for key in ("a", "a", "b"):
        run.send(fake.direct, "hello", key=key)
    assert len(fake.running) == 2


@on()
def test_nothing_is_lost_when_the_connection_drops(name, fake, run, start):
    fake.say("before")
    received(run, 1)
    until(lambda: fake.said[0].acked or name == "discord")
    fake.drop()
    until(lambda: not fake.sockets or fake.connections > 1)
    fake.say("meanwhile")
    if name == "discord":  # starting afresh would lose the session, so its SDK resumes instead
        assert [message.text for message in received(run, 2)] == ["before", "meanwhile"]
        assert fake.connections == 2
    else:
        assert isinstance(run.failure(), LamarckError)
        with start() as again:
            assert received(again, 1)[0].text == "meanwhile"


@on()
@pytest.mark.parametrize("peer", ["listening", "deaf"])
def test_a_cancel_leaves_no_task_thread_or_connection(fake, start, peer, monkeypatch):
    for module in ("discord", "slack", "sockets"):
        monkeypatch.setattr(f"lamarck.service.channels.{module}.CLOSE_SECONDS", 0.2)
    threads = set(threading.enumerate())
    with start() as run:
        run.send(fake.direct, "hello")
        if peer == "deaf":
            fake.go_deaf()
    assert isinstance(run.error, asyncio.CancelledError)
    assert run.leftovers == set()
    until(lambda: set(threading.enumerate()) <= threads, seconds=20)
    until(lambda: peer == "deaf" or not fake.sockets)


@on()
def test_a_wrong_token_is_named_and_never_shown(fake, start):
    for variable, right in fake.env.items():
        with start(**{variable: f"{right}-wrong"}) as run:
            error = run.failure()
        assert isinstance(error, LamarckError)
        assert variable in str(error)
        assert right not in "".join(traceback.format_exception(error))
        assert run.readies == 0


@on()
def test_no_secret_reaches_a_log_or_an_error(fake, start, caplog):
    caplog.set_level(logging.DEBUG)
    with start() as run:
        fake.say("hello")
        [asked] = received(run, 1)
        run.send(asked.chat, "hi")
        fake.broken = True
        with pytest.raises(SendFailed) as caught:
            run.send(asked.chat, "hi", asked.route)
    with start() as run:
        assert isinstance(run.failure(), LamarckError)
    errors = "".join(traceback.format_exception(caught.value) + traceback.format_exception(run.error))
    assert caplog.text
    for secret in [*fake.env.values(), *getattr(fake, "tokens", ()), *getattr(fake, "webhooks", ())]:
        assert "secret" not in secret or secret not in caplog.text + errors


@on()
def test_a_missing_token_a_pasted_space_and_a_bad_address_say_what_to_do(name, fake, tmp_path):
    for variable in fake.env:
        with pytest.raises(LamarckError, match=rf"{variable} is not set\. Copy it from .*\.env"):
            connect(name, fake.home(tmp_path, **{variable: ""}))
        with pytest.raises(LamarckError, match=f"{variable} holds a space"):
            connect(name, fake.home(tmp_path, **{variable: "Bot abc"}))
    home = fake.home(tmp_path)
    home.config_file.write_text(f'[{name}]\nbase_url = "127.0.0.1:1"')
    with pytest.raises(LamarckError, match=r"base_url.*is not an address"):
        connect(name, home)


@on()
def test_without_its_sdk_a_channel_imports_and_gives_the_install_command(name, fake, tmp_path, monkeypatch):
    module = import_module(f"lamarck.service.channels.{name}").__name__
    monkeypatch.setattr(f"{module}", sys.modules[module])  # so that the first copy is put back afterwards
    monkeypatch.delitem(sys.modules, module)
    libraries = {PLATFORMS[name][1], "aiohttp", "httpx", "websockets", "yarl"}
    for loaded in libraries | {loaded for loaded in sys.modules if loaded.partition(".")[0] in libraries}:
        monkeypatch.setitem(sys.modules, loaded, None)
    with pytest.raises(LamarckError, match=rf"pip install -e '\.\[{name}\]'"):
        connect(name, fake.home(tmp_path))
