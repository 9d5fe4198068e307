"""Homes for growth.py that look lived in: every turn reviewed and billed, and every lesson in the journal.

At size 1 a home has 10,000 messages, 2,000 of them in one chat, with 200 notes and 50 skills. One turn in
five calls a tool, and one in 250 was forgotten and has been erased. The words are those of peers_homes.py.
"""

import random
from datetime import UTC, datetime, timedelta
from pathlib import Path

from benchmarks.peers_homes import WORDS, sentence
from lamarck.assemble import Parts, assemble
from lamarck.context.view import Compaction
from lamarck.core.messages import AssistantMessage, Message, ToolCall, ToolResult, UserMessage
from lamarck.core.session import Session
from lamarck.insights.ledger import Ledger, ModelCall
from lamarck.knowledge.skills import skill_format
from lamarck.learning.context import session_rules
from lamarck.learning.forgetting.eraser import Eraser
from lamarck.learning.journal.journal import Entry
from lamarck.models.scripted import ScriptedModel
from lamarck.storage.changes import Change
from lamarck.storage.home import Home

LONG_CHAT = "long"
WINDOW = 128_000
# No review starts by itself, since growth.py runs it after each message.
CONFIG = f"[context]\nmax_tokens = {WINDOW}\n[review]\nevery_turns = 100000\nidle_seconds = 86400\n"


def said(dice: random.Random) -> UserMessage:
    return UserMessage(sentence(dice, dice.randint(5, 45)))


def answered(dice: random.Random) -> AssistantMessage:
    return AssistantMessage(sentence(dice, dice.randint(5, 45)))


def add_note(parts: Parts, dice: random.Random, session: Session) -> None:
    text, turn = sentence(dice, 12), parts.transcripts.latest_turn(session.id)
    cause = Entry(actor="review", reason="You stated a fact.", quote=text, session=session.id, turn=turn)
    parts.review.memory_writer.add(f"The user {text}.", dice.choice(["user", "memory"]), session, cause)


def add_skill(parts: Parts, dice: random.Random, number: int) -> None:
    name = f"{dice.choice(WORDS[30:])}-{number}"
    body = "\n".join(f"{step}. {sentence(dice, 15)}" for step in range(1, 16))
    text = skill_format.render(name, sentence(dice, 25), body)
    entry = Entry(actor="review", action="create", layer="skill", text=name, reason="It worked.")
    change = Change(parts.library.folder / name / "SKILL.md", None, text.encode())
    parts.review.memory_writer.journal.record(entry, [change])


def add_turn(parts: Parts, dice: random.Random, session: Session, *, with_tool: bool) -> None:
    home, transcripts = parts.home, parts.transcripts
    reading = AssistantMessage(calls=(ToolCall("call_1", "read_file", '{"path": "notes.txt"}'),))
    result = ToolResult("call_1", "read_file", sentence(dice, 60))
    calls: list[Message] = [reading, result] if with_tool else []
    for message in (said(dice), *calls, answered(dice)):
        transcripts.append(session, message)
        session.messages.append(message)
    turn, now = transcripts.latest_turn(session.id), home.now().isoformat()
    home.db.run("REPLACE INTO review_cursors VALUES (?, ?, 0)", session.id, turn)
    if session.id == LONG_CHAT:
        home.db.run("INSERT INTO rule_free VALUES (?)", turn)
    bill = ModelCall(time=now, day=now[:10], run="", session=session.id, guest="", purpose="chat", model="m")
    Ledger(home).close(bill)


def fill(root: Path, workspace: Path, size: int) -> None:
    dice, now = random.Random(1), datetime.now(UTC) - timedelta(days=10 + 30 * size)
    home = Home(root, clock=lambda: now, environ={})
    home.config_file.write_text(CONFIG + "[curator]\nenabled = false\n")
    parts = assemble(home, ScriptedModel(lambda request: ""))
    home.db.migrate("rule_verdicts", session_rules.MIGRATIONS)
    prefix, turns = parts.agent.prefix(Session(workspace=workspace)), 10_000 * size * 5 // 12
    long_chat = session = Session(id=LONG_CHAT, workspace=workspace, prefix=prefix)
    with home.writing(), home.db.transaction():
        for number in range(turns):
            now += timedelta(days=30 * size) / turns
            if number % 10 == 0:
                session = Session(id=f"s{number}", workspace=workspace, prefix=prefix)
            current = long_chat if number % 10 >= 8 else session
            add_turn(parts, dice, current, with_tool=number % 10 == 0 or number % 50 in (1, 8, 9, 11, 21))
            if number % 251 == 250:
                forgetting = Entry(actor="user", action="forget", layer="history", reason="You asked.")
                turn = parts.transcripts.latest_turn(current.id)
                parts.review.memory_writer.journal.record(forgetting, [], withhold=[turn])
            elif number * 200 * size % turns < 200 * size:
                add_note(parts, dice, current)
            if number * 50 * size % turns < 50 * size:
                add_skill(parts, dice, number)
        parts.recall.sync(long_chat)
        now += timedelta(days=8)
        forgotten, count = sorted(parts.compactor.withheld(long_chat)), len(long_chat.messages)
        record = Compaction(count, count, (), forgotten, "They talked.", "They talked.", "", forgotten)
        parts.compactor.records.add(long_chat, record)
    Eraser(home).erase_due()
    parts.agent.close()
