"""The parsers that we wrote, fed good samples that have been cut, spliced and salted at random.

A longer run: FUZZ_ROUNDS=6000 FUZZ_SEED=$RANDOM pytest tests/system/test_fuzz.py

Shell commands are only ever classified here. None is run.
"""

import json
import os
import random
from contextlib import suppress
from copy import deepcopy

import pytest

from lamarck.core.errors import LamarckError
from lamarck.core.messages import AssistantMessage, Request, ToolCall, ToolResult, Usage, UserMessage
from lamarck.guard.permissions import shell_policy
from lamarck.guard.permissions.places import OUTSIDE, Places
from lamarck.guard.permissions.rules import Tier
from lamarck.knowledge.memory import notes
from lamarck.knowledge.skills import skill_format
from lamarck.models.presets import PRESETS
from lamarck.models.remote import ADAPTERS, without_cut_calls
from lamarck.models.settings import Endpoint
from lamarck.service.channels import dingtalk, discord, feishu, slack, telegram
from lamarck.service.channels.dialects import PLAIN, render
from lamarck.service.channels.markup import parse
from lamarck.service.channels.splitting import split, utf16_units
from tests.fakes import FakeProvider
from tests.fakes.platforms.slack import read_blocks
from tests.fakes.platforms.telegram import read_html
from tests.support.shell_commands import TABLE

ROUNDS = int(os.environ.get("FUZZ_ROUNDS", 100))
SEED = os.environ.get("FUZZ_SEED", "0")

SALT = [
    *" \t\n\r\0\x1b\x85\xa0\u2028\ufeff\u0301é汉😀İß²'\"`\\:：#-*_~|&;$!?<>()[]{}%@.,=0",
    *["\n\n", "\r\n", "\n  ", "\n- ", "\n> ", "\n---\n", "```", "**", "<!--", "-->", "$(", "<<", "&#0;"],
    *["\\UFFFFFFFF", "\\ud800", "&a ", "*a", "!!set ", "? ", "](https://e.co)", "../"],
]
SKILLS = [
    '---\nname: ship\ndescription: "Ship it: \\"now\\""\nmetadata:\n  version: [1, 2]\n---\n\n# Steps\n',
    "---\nname: 部署\ndescription: >\n  Two\n  lines\n...\nBody",
]
MEMORIES = [
    "# Notes\n\n- One\n  more\n    - nested\n\nA paragraph.\n\n1. First\r\n---\n<!-- aside -->\n",
    notes.render(notes.Note("Use uv.", "2026-03-02", "always <use> uv")) + "\n* Other\n",
]
ANSWERS = [
    "## Plan\n\n1. Run `make` **now, _twice_**\n   ```sh\n   a < b && c\n   ```\n2. See [it](https://e.co/a)\n"
    * 3,
    "> 注意：**请看** ~~old~~ ![p](https://e.co/p.png) <!channel> @everyone https://e.co/x_y\n\n" * 3,
]


@pytest.fixture
def chance():
    print(f"FUZZ_SEED={SEED}")
    return random.Random(SEED)


def mutants(chance, samples, rounds=ROUNDS):
    for _ in range(rounds):
        text = chance.choice(samples)
        for _ in range(chance.randint(1, 6)):
            start, other = chance.randint(0, len(text)), chance.choice(samples)
            graft = other[chance.randint(0, len(other)) :][: chance.randint(1, 20)]
            new = chance.choice(["", graft, chance.choice(SALT), chance.choice(SALT) * chance.randint(1, 4)])
            text = text[:start] + new + text[start + chance.choice([0, 0, 1, 5]) :]
        yield text


def test_front_matter_is_refused_or_gives_a_skill_that_can_be_written_and_read_again(chance, tmp_path):
    file, loaded = tmp_path / "SKILL.md", []
    for text in mutants(chance, SKILLS):
        file.write_bytes(text.encode())
        with suppress(LamarckError):
            loaded.append((text, skill_format.load(file)))
    assert len(loaded) > ROUNDS / 10
    for text, skill in loaded:
        assert skill_format.checked_name(skill.name) == skill.name, text
        file.write_bytes(skill_format.render(skill.name, skill.description, "Body").encode())
        again = skill_format.load(file)
        assert (again.name, again.body) == (skill.name, "Body"), text


def test_a_note_can_join_or_leave_any_memory_file_and_change_no_other(chance):
    new = notes.Note("A new note.", "2026-03-02", "a quote -->")
    for text in mutants(chance, MEMORIES):
        before = notes.parse(text)
        *others, added = notes.parse(notes.with_note(text, new, "\n"))
        assert (others, added.text, added.quote) == (before, new.text, new.quote), text
        for gone in before:
            left = notes.parse(notes.without_note(text, gone.id))
            assert [note.text for note in left] == [n.text for n in before if n.id != gone.id], text


def spoiled(chance, events):
    """A stream with events lost, repeated or swapped, and fields gone or null."""
    events = deepcopy(events)
    for _ in range(chance.randint(1, 3)):
        here, there = (chance.randrange(len(events)) for _ in range(2))
        match chance.choice(["lose", "repeat", "swap", "null"]):
            case "lose":
                del events[here]
            case "repeat":
                events.insert(there, deepcopy(events[here]))
            case "swap":
                events[here], events[there] = events[there], events[here]
            case "null":
                part = events[here]
                while isinstance(inner := part[key := chance.choice(list(part))], dict | list) and inner:
                    part = inner if isinstance(inner, dict) else inner[0]
                part[key] = None
    return events


@pytest.mark.parametrize("provider", ["anthropic", "openai", "openai_compat"])
def test_a_spoiled_stream_fails_or_gives_a_reply_that_can_be_sent_back(chance, provider):
    fake, adapter = FakeProvider(provider, print), ADAPTERS[PRESETS[provider].api]
    endpoint, hello = Endpoint(provider, "m", "", "", 1), UserMessage("Hello")
    said = AssistantMessage("Looking.", (ToolCall("", "read", '{"path": "a"}'),) * 2, usage=Usage(5, 2))
    body = adapter.to_body(Request("", (hello,)), endpoint)
    events = [event for event in fake.format.encode(said, body, fake) if isinstance(event, dict)]
    replies = 0
    for stream in (spoiled(chance, events) for _ in range(ROUNDS)):
        streamed = []
        try:
            reply = without_cut_calls(adapter.to_reply(stream, streamed.append))
        except (KeyError, TypeError, AttributeError, ValueError):  # `RemoteModel` reports these as bad output
            continue
        replies += 1
        assert all(isinstance(words, str) for words in streamed), stream
        assert all(isinstance(part, str) for call in reply.calls for part in vars(call).values()), stream
        assert len({call.id for call in reply.calls}) == len(reply.calls), stream
        ours = AssistantMessage(reply.text, reply.calls, origin=endpoint.origin, state=reply.state)
        results = [ToolResult(call.id, call.name, "ok") for call in reply.calls]
        assert json.dumps(adapter.to_body(Request("", (hello, ours, *results)), endpoint))
    assert replies > ROUNDS / 4  # the rest were too broken to read


def test_any_text_gets_a_tier_and_never_lets_a_command_before_it_through(chance, workspace, home):
    places = Places(workspace, home.root, [])
    for command in mutants(chance, [command for command, _ in TABLE]):
        verdict = shell_policy.judge(command, places)
        assert verdict.tier <= Tier.SANDBOX or verdict.reason == OUTSIDE or not verdict.reads_only, command
        assert shell_policy.judge(f"unheard-of x\n{command}", places).tier >= Tier.ASK, command


def test_any_answer_is_cut_into_pieces_that_fit_and_that_the_platforms_can_read(chance):
    sizes = [telegram._size, feishu._size, dingtalk._size]
    sizes.append(lambda runs: utf16_units(render(runs, discord.DISCORD)))
    for answer in mutants(chance, ANSWERS, ROUNDS // 2):
        size, limit = chance.choice(sizes), chance.randint(250, 500)
        pieces = [parse(piece) for piece in split(answer, size, limit)]
        for runs in pieces:
            assert size(runs) <= limit, answer
            assert read_html("", render(runs, telegram.HTML)).text.strip(), answer
            assert read_blocks("", [slack._rich_text(runs)]).text.strip(), answer
        whole = render(parse(answer), PLAIN)
        assert sum(render(runs, PLAIN).count("注") for runs in pieces) >= whole.count("注"), answer
