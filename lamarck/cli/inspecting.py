"""`/memory` and `/learned`: look at what the agent knows, and change it, without leaving the chat."""

from collections.abc import Sequence

from lamarck.cli.commands.learned import COLUMNS, as_row, describe
from lamarck.cli.terminal.output import table
from lamarck.core.agent import Agent, SlashCommand
from lamarck.core.errors import LamarckError
from lamarck.core.session import OWNER, Session
from lamarck.knowledge.memory.memory import Placed
from lamarck.knowledge.words import key_words
from lamarck.learning.journal.journal import NOT_REFUSED, Entry
from lamarck.learning.review.memory_writer import MemoryWriter

SHOWN = 20
STILL_IN_VIEW = "Notes and skills reach this conversation with your next message. SOUL.md needs /new."


def _listed(notes: Sequence[Placed]) -> str:
    rows = [{"id": p.note.id, "layer": p.layer, "text": p.note.text} for p in notes[-SHOWN * 5 :]]
    more = f"\n…and {len(notes) - len(rows)} more." if len(rows) < len(notes) else ""
    return table(rows, ["id", "layer", "text"]) + more


def install(agent: Agent, memory_writer: MemoryWriter) -> None:
    journal = memory_writer.journal

    def memory(argument: str, session: Session) -> str:
        match argument.split(maxsplit=1):
            case [] | ["list" | "ls" | "show"]:
                notes = memory_writer.memory.notes(session)
                return _listed(notes) or "No notes yet."
            case ["search", text]:
                notes, wanted = memory_writer.memory.notes(session), set(key_words(text))
                found = [placed for placed in notes if wanted.intersection(key_words(placed.note.text))]
                return _listed(found) or "No note has those words."
            case ["add", text]:
                entries = memory_writer.add(
                    text, "memory", session, Entry(actor="user", reason="You added it.")
                )
            case ["forget" | "remove" | "delete" | "rm", text]:
                found = memory_writer.memory.find(session, text, anywhere=True)
                entries = memory_writer.forgetter.forget(
                    found, session, Entry(actor="user", reason="You asked.")
                )
            case _:
                raise LamarckError(
                    "Try /memory, /memory add TEXT, /memory search WORDS or /memory forget ID."
                )
        return (
            "\n".join([*(entry.line() for entry in entries), STILL_IN_VIEW]) if entries else "Already there."
        )

    def learned(argument: str, session: Session) -> str:
        if session.scope != OWNER:  # the journal holds everyone's lessons
            raise LamarckError("Only the owner may read the journal.")
        decisions = {"undo": journal.undo, "approve": journal.approve, "reject": journal.reject}
        match argument.split():
            case [] | ["list" | "ls"]:
                entries = journal.entries(state=NOT_REFUSED, limit=SHOWN)
                return table([as_row(entry) for entry in entries], COLUMNS) or "Nothing learned yet."
            case ["show"]:
                return describe(journal, journal.newest(NOT_REFUSED))
            case ["show", number] | [number] if number.isdecimal():
                return describe(journal, journal.get(int(number[:20])))
            case ["undo"]:
                return learned(f"undo {journal.newest('applied').id}", session)
            case [verb, number] if verb in decisions and number.isdecimal():
                return f"{table([as_row(decisions[verb](int(number[:20])))], COLUMNS)}\n{STILL_IN_VIEW}"
        raise LamarckError("Try /learned, or /learned show, undo, approve or reject and an entry's number.")

    agent.commands["memory"] = SlashCommand("list the notes; or add TEXT, search WORDS, forget ID", memory)
    agent.commands["learned"] = SlashCommand("list the journal; or show, undo, approve, reject N", learned)
