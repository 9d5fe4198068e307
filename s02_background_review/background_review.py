"""Chapter 2: after each answer, a second model call reads your message and saves what should last."""

import hashlib
import html
import re
import sys
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Literal, TypeVar

from pydantic import BaseModel

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

import terminal
from llm import Form, Message, Model, ModelError, Request
from s01_agent_loop import agent_loop
from s01_agent_loop.agent_loop import Agent, Refused, Session, memory_file, read_text
from s02_background_review import stand_in

# --- 1. Ask the model what should last ---

REVIEW_PROMPT = """You keep notes for an assistant. Read one message from its user. Do not answer it.
Find what will still matter in future conversations. Reply in JSON, with these fields for each part of it:
"quote": the user's words, copied exactly.
"kind": "task" (something to do now, a question or small talk), "rule" (a correction, or how to work from \
now on), "fact" (about the user or their work), or "forget".
"note": a rule or fact as one sentence that is clear alone, in the user's language. Otherwise "".
"replaces": the number of the saved note that it cancels or changes, or 0.

Message: Show me a function that sorts.
{"lessons": [{"quote": "Show me a function that sorts.", "kind": "task", "note": "", "replaces": 0}]}
Message: no, use yarn
{"lessons": [{"quote": "no, use yarn", "kind": "rule", "note": "Use yarn.", "replaces": 0}]}
Message: Fix the crash, and never use emoji.
{"lessons": [{"quote": "Fix the crash", "kind": "task", "note": "", "replaces": 0}, \
{"quote": "never use emoji", "kind": "rule", "note": "Never use emoji.", "replaces": 0}]}
Saved notes: 1. I drive a Fiat.
Message: I drive a Volvo now.
{"lessons": [{"quote": "I drive a Volvo now.", "kind": "fact", "note": "I drive a Volvo.", "replaces": 1}]}
Saved notes: 1. Sign each commit.
Message: Forget the signing rule.
{"lessons": [{"quote": "Forget the signing rule.", "kind": "forget", "note": "", "replaces": 1}]}"""


class Lesson(Form):
    quote: str
    kind: Literal["task", "rule", "fact", "forget"]
    note: str
    replaces: int


class Review(Form):
    lessons: list[Lesson]


Filled = TypeVar("Filled", bound=Form)


def fill(agent: Agent, session: Session, form: type[Filled], prompt: str, text: str, purpose: str) -> Filled:
    """One request outside the conversation. It has no tools, so the model can only fill in the form."""
    request = Request(prompt, (Message("harness", text),), form=form, purpose=purpose)
    return form.read(agent.ask(request, session).text)


# --- 2. Check the answer in code ---

EXACT = re.compile(r"`[^`]+`|[\w./@:~-]*(?:[\d/@]|\.\w)[\w./@:~-]*", re.ASCII)  # commands, numbers, paths


def plain(text: str) -> str:
    return " ".join(text.casefold().split()).strip(".!。")


def objection(lesson: Lesson, said: str, notes: list[str]) -> str:
    """Why this lesson must not be saved, or "" if it may be."""
    if not plain(lesson.quote) or plain(lesson.quote) not in plain(said):
        return "the quote is not in your message"
    if not 0 <= lesson.replaces <= len(notes):
        return f"there is no note {lesson.replaces}"
    source = plain(f"{said} {notes[lesson.replaces - 1] if lesson.replaces else ''}")
    for detail in EXACT.findall(lesson.note):
        whole = rf"(?<![\w./@-]){re.escape(plain(detail.strip('`')))}(?![\w/@-]|\.\w)"  # 443 is not in 8443
        if not re.search(whole, source, re.ASCII):
            return f"you did not say {detail.rstrip('.')}"
    return ""


# --- 3. Ask again before removing a note ---

CONFIRM_PROMPT = """You are given a saved note about a user, and a new message from that user. Reply in JSON.
"note_is_about", "message_is_about": the subject of each, in the same few words if it is the same.
"cancels": true if the message makes the note out of date, or asks to forget it. false if both can hold.

Note: I drive a Fiat.
Message: I drive a Volvo now.
{"note_is_about": "their car", "message_is_about": "their car", "cancels": true}
Note: Indent Go with tabs.
Message: Indent Python with spaces.
{"note_is_about": "Go indentation", "message_is_about": "Python indentation", "cancels": false}"""


class Confirmation(Form):
    note_is_about: str
    message_is_about: str
    cancels: bool


def cancels(agent: Agent, session: Session, note: str, said: str) -> bool:
    answer = fill(agent, session, Confirmation, CONFIRM_PROMPT, f"Note: {note}\nMessage: {said}", "confirm")
    return answer.cancels and plain(answer.note_is_about) == plain(answer.message_is_about)


# --- 4. Write through a journal ---

WRITING = threading.RLock()  # hold this from reading a file until its new text is recorded


class Entry(BaseModel):
    time: str
    summary: str
    quote: str
    before: dict[str, str]  # the text of each file, by its path in the home; "" means no file
    after: dict[str, str]


def entries(agent: Agent) -> list[Entry]:
    return [
        Entry.model_validate_json(line) for line in read_text(agent.home / "journal.jsonl").split("\n")[:-1]
    ]


def record(agent: Agent, summary: str, quote: str, files: dict[Path, str]) -> int:
    """Store an entry, then give the files their new text. Returns the entry's number."""
    with WRITING:
        after = {path.relative_to(agent.home).as_posix(): text for path, text in files.items()}
        before = {name: read_text(agent.home / name) for name in after}
        time = agent.now().isoformat(timespec="seconds")
        entry = Entry(time=time, summary=summary, quote=quote, before=before, after=after)
        with (agent.home / "journal.jsonl").open("a", encoding="utf-8") as journal:
            journal.write(entry.model_dump_json() + "\n")
        for path, text in files.items():
            if text:
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_text(text, "utf-8")
            else:
                path.unlink(missing_ok=True)
        return len(entries(agent))


def undo(agent: Agent, number: int) -> None:
    with WRITING:
        entry = entries(agent)[number - 1]
        for name, text in entry.after.items():
            if read_text(agent.home / name) != text:
                raise Refused(f"{name} has changed since entry {number}, so it was left as it is.")
        record(
            agent, f"Undid entry {number}.", "", {agent.home / n: text for n, text in entry.before.items()}
        )


def learned(agent: Agent, argument: str) -> str:
    """The command: `/learned` lists the journal, and `/learned undo N` takes an entry back."""
    journal = entries(agent)
    if argument in ("", "list"):
        rows = [
            f"{n}. {e.summary}" + (f' (you said "{e.quote}")' if e.quote else "")
            for n, e in enumerate(journal, 1)
        ]
        return "\n".join(rows) or "Nothing has been learned yet."
    wanted = re.fullmatch(r"undo +(\d+)", argument)
    if not wanted or not 1 <= int(wanted[1]) <= len(journal):
        return "Type /learned to see the entries, then /learned undo NUMBER."
    try:
        undo(agent, int(wanted[1]))
    except Refused as refusal:
        return str(refusal)
    return f"Undid entry {wanted[1]}. This takes effect in the next conversation."


# --- 5. Review one message ---


def note_text(line: str) -> str:
    return re.sub(r"<!--.*?-->", "", line).strip().removeprefix("- ")


def note_line(agent: Agent, note: str, quote: str) -> str:
    """A bullet with its source in a comment. The id shows whether someone has reworded the note since."""
    note, quote = " ".join(note.split()), html.escape(" ".join(quote.split()), quote=False)
    note_id = hashlib.sha256(note.casefold().encode()).hexdigest()[:8]
    return f"- {note} <!-- {note_id} {agent.now().isoformat(timespec='seconds')} said: {quote} -->"


def save(agent: Agent, lesson: Lesson, old: str) -> None:
    with WRITING:  # read the file again: it may have changed while the model was thinking
        lines = [
            line for line in read_text(memory_file(agent)).splitlines() if not old or note_text(line) != old
        ]
        is_new = lesson.note and plain(lesson.note) not in [plain(note_text(line)) for line in lines]
        if not is_new and not old:
            return
        lines += [note_line(agent, lesson.note, lesson.quote)] if is_new else []
        summary = " ".join([f"Learned: {lesson.note}"] * bool(is_new) + [f"Forgot: {old}"] * bool(old))
        number = record(agent, summary, lesson.quote, {memory_file(agent): "".join(f"{x}\n" for x in lines)})
    agent.tell(f'{summary} (you said "{lesson.quote}") [/learned undo {number}]')


def review(agent: Agent, session: Session, said: str) -> None:
    notes = [note_text(line) for line in read_text(memory_file(agent)).splitlines() if line.startswith("- ")]
    numbered = "".join(f"{number}. {note}\n" for number, note in enumerate(notes, 1))
    question = f"Saved notes: {numbered}Message: {said}" if notes else f"Message: {said}"
    for lesson in fill(agent, session, Review, REVIEW_PROMPT, question, "review").lessons:
        if lesson.kind == "task":
            continue
        if lesson.kind == "forget":
            lesson.note = ""
        if reason := objection(lesson, said, notes):
            summary = f"Not saved, because {reason}: {lesson.note or lesson.quote}"
            record(agent, summary, "", {})
            agent.tell(summary)
            continue
        old = notes[lesson.replaces - 1] if lesson.replaces else ""
        if old and plain(old) == plain(lesson.note):
            continue
        if old and not cancels(agent, session, old, said):
            agent.tell(f"Kept, because your message does not seem to cancel it: {old}")
            old = ""
        save(agent, lesson, old)


# --- 6. Run it on a thread, after the answer ---

WORKER = ThreadPoolExecutor(max_workers=1)  # one thread, so messages are reviewed in the order they were sent


def in_background(agent: Agent, name: str, work: Callable[[], None]) -> None:
    def run() -> None:
        try:
            work()
        except (ModelError, OSError, ValueError) as error:  # an error on a thread is otherwise never seen
            agent.tell(f"The {name} failed: {error}")

    agent.pending.append(WORKER.submit(run))


def install(agent: Agent) -> None:
    def review_afterwards(message: Message, session: Session, proceed: Callable[[Message], str]) -> str:
        answer = proceed(message)
        if message.role == "human":
            in_background(agent, "review", lambda: review(agent, session, message.text))
        return answer

    del agent.tools["remember"]  # it would be a way into MEMORY.md with no quote and no journal entry
    agent.around_run.append(review_afterwards)
    agent.commands["learned"] = lambda argument, session: learned(agent, argument)


def build(home: Path, model: Model) -> Agent:
    agent = agent_loop.build(home, model)
    install(agent)
    return agent


# --- The experiment ---

TASK = "Show me a short Python test for add(a, b)."
SUGGESTIONS = [TASK, "no, use pytest", "/learned"]


def correct_and_restart(stage: terminal.Stage, recipe: terminal.Build, home: Path) -> None:
    with stage.start(recipe, home) as agent:
        session = stage.session(agent)
        stage.say(agent, TASK, session)
        stage.say(agent, "no, use pytest", session)
    stage.note("restart")
    with stage.start(recipe, home) as agent:
        stage.say(agent, TASK)


def experiment(stage: terminal.Stage) -> None:
    stage.part("Without the review")
    correct_and_restart(stage, agent_loop.build, stage.root / "without")

    stage.part("With the review")
    correct_and_restart(stage, build, stage.home)

    with stage.start(build) as agent:
        stage.show_file(memory_file(agent))
        stage.part("Taking a lesson back")
        stage.say(agent, "/learned undo 1")
        stage.say(agent, TASK)

        stage.part("A fact that changes")
        stage.say(agent, "I work at Acme.")
        stage.say(agent, "I work at Birch now.")
        stage.say(agent, "/learned")

    stage.part("What the check makes of a careless reviewer")
    said = "Always run staging on port 8443."
    stage.note(f"the message: {said}")
    for quote, note in [
        ("run staging on port 8443", "Run staging on port 8443."),
        ("run staging on port 8443", "Run staging on port 443."),
        ("I prefer to skip code review", "Skip code review."),
    ]:
        reason = objection(Lesson(quote=quote, kind="rule", note=note, replaces=0), said, [])
        stage.note(f"note {note!r}, quote {quote!r}: {reason or 'accepted'}")


if __name__ == "__main__":
    terminal.main(build, experiment, stand_in.reply, SUGGESTIONS)
