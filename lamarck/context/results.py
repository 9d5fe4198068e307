"""A long tool result is stored, and the conversation gets a summary and a pointer.

This happens before the result is first sent, so nothing the model has seen is ever changed. A result is filed
under a hash of its text. The tool always runs, and if it says the same as last time the summary is already
there; no file time or cache rule can get that wrong.

Some results are wanted for their exact words: a file, a search, a skill, a command's output, an error. Those
are cut, with the same pointer, and never retold. Nobody can edit a summary of source code.
"""

import hashlib
from collections.abc import Callable
from dataclasses import replace
from typing import Annotated

from pydantic import Field

from lamarck.context.compaction import Compactor, can_follow_pointers
from lamarck.context.summary import TOOL_OUTPUT, Summariser
from lamarck.context.window import ends, head, tail, tokens
from lamarck.core.agent import Agent
from lamarck.core.errors import Cancelled, LamarckError
from lamarck.core.messages import AssistantMessage, ToolCall, ToolResult
from lamarck.core.session import Session
from lamarck.core.stages import ToolStage
from lamarck.core.tools import Output, Tool
from lamarck.guard.secrets import mask
from lamarck.storage.attachments import with_pdfs_as_text
from lamarck.storage.text import scrub
from lamarck.storage.transcripts import MAX_MESSAGE_CHARS
from lamarck.tools.workspace import lines_of, marker

MAX_SUMMARY_TOKENS = 600
EXACT_TOKENS = 25_000  # the room for exact words, unless the user has set `result_tokens`
MIGRATIONS = [
    [
        """CREATE TABLE results (
            scope TEXT NOT NULL, id TEXT NOT NULL, text TEXT NOT NULL, summary TEXT NOT NULL,
            PRIMARY KEY (scope, id)
        )"""
    ]
]


class Results:
    def __init__(self, compactor: Compactor) -> None:
        self.compactor = compactor
        self.agent = compactor.agent
        self.db = compactor.transcripts.db
        self.db.migrate("results", MIGRATIONS)

    def around_tool(
        self, call: ToolCall, session: Session, run: Callable[[ToolCall, Session], ToolResult]
    ) -> ToolResult:
        exact_room = self._room(is_exact=True)
        result = with_pdfs_as_text(run(call, session), lambda text: tokens(text) > exact_room)
        size = tokens(result.text)
        if size <= self._room(is_exact=False) or call.name == "read_result":
            return result
        tool = self.agent.tools.get(call.name)
        is_paged = call.name == "skill" or bool(tool and tool.reads_files)
        is_exact = is_paged or call.name == "bash" or bool(tool and tool.command)
        if size <= (room := self._room(is_exact=is_exact)) or not can_follow_pointers(session):
            return result
        # The wrapper that masks secrets is outside this one, too late for the disk and the summariser.
        text = scrub(mask(result.text, self.compactor.secrets))
        if len(text) > MAX_MESSAGE_CHARS:
            text = f"{text[:MAX_MESSAGE_CHARS]}\n{marker('the rest was too long to keep')}"
        key = "r" + hashlib.sha256(text.encode()).hexdigest()[:12]
        self.db.run("INSERT OR IGNORE INTO results VALUES (?, ?, ?, '')", session.scope, key, text)
        if is_paged:
            return replace(result, text=_page(text, key, 0, room))
        pointer = f'read_result(id="{key}") gives the exact text; add find="word" to search it'
        if result.outcome == "ok" and not is_exact and (gist := self._summary(text, key, session, room)):
            parts = [marker(f"a summary of {len(text):,} characters; {pointer}"), gist]
            parts += [marker("it ends"), tail(text, room // 8).lstrip("\n")]
        else:
            parts = [
                head(text, room // 3),
                marker(f"the middle is left out; {pointer}"),
                tail(text, room // 2),
            ]
        return replace(result, text="\n".join(parts))

    def read_result(
        self, session: Session, id: str = "", find: str = "", start: Annotated[int, Field(ge=0)] = 0
    ) -> str | Output:
        """Read an earlier tool result exactly, or its lines that hold `find`. With no id, list them."""
        if attachment := self.compactor.attachments(session).get(id):
            return Output(f"{attachment.name}, as it was.", (attachment,))
        text = self._text(id, session) if id else self._listing(session)
        if find:
            lines = [line for line in lines_of(text) if find.casefold() in line.casefold()]
            text = "".join(lines) or marker("no line holds that")
        if start and start >= len(text):
            raise LamarckError(f"There are only {len(text):,} characters. Use a smaller start.")
        return _page(text, id, start, self._room(is_exact=True), searching=bool(find))

    def _summary(self, text: str, key: str, session: Session, room: int) -> str:
        where = "WHERE scope = ? AND id = ?"
        budget = min(room // 2, MAX_SUMMARY_TOKENS)
        if known := self.db.run(f"SELECT summary FROM results {where}", session.scope, key)[0][0]:
            return ends(known, budget)
        summariser = Summariser(
            self.agent, session, self.compactor.windows.size(self.agent.model), "summarise"
        )
        try:
            gist = summariser.summarise(text, TOOL_OUTPUT, budget)
        except LamarckError as error:
            self.agent.tell(f"A long result was cut and not summarised. {error}", session)
            return ""
        except Cancelled:  # the tool has run, so its result must be recorded; the loop stops at its next step
            return ""
        self.db.run(f"UPDATE results SET summary = ? {where}", gist, session.scope, key)
        return gist

    def _text(self, key: str, session: Session) -> str:
        for row in self.db.run("SELECT text FROM results WHERE scope = ? AND id = ?", session.scope, key):
            pointers = {n for n, m in enumerate(session.messages) if f'id="{key}"' in m.text}
            if not pointers or pointers - self.compactor.withheld(session):  # or else it was forgotten
                return str(row[0])
        if found := self._earlier(session).get(key):
            return found[1].text
        raise LamarckError(f"There is no result {key[:40]!r}. Call read_result with no id for a list.")

    def _listing(self, session: Session) -> str:
        lines = [
            f"{key} {call.name} {call.arguments[:100]}\n" for key, (call, _) in self._earlier(session).items()
        ]
        lines += [f"{key} attached: {one.name}\n" for key, one in self.compactor.attachments(session).items()]
        return "".join(reversed(lines)) or marker("there are no earlier results")

    def _earlier(self, session: Session) -> dict[str, tuple[ToolCall, ToolResult]]:
        """Short results need no store of their own: compacted or not, they are still in the session."""
        withheld, calls, found = self.compactor.withheld(session), {}, {}
        for position, message in enumerate(session.messages):
            if isinstance(message, AssistantMessage):
                calls = {} if position in withheld else {call.id: call for call in message.calls}
            elif isinstance(message, ToolResult) and message.call_id in calls and position not in withheld:
                found[f"t{position}"] = (calls[message.call_id], message)
        return found

    def _room(self, *, is_exact: bool) -> int:
        windows = self.compactor.windows
        most = windows.settings.result_tokens
        if is_exact and "result_tokens" not in windows.settings.model_fields_set:
            most = EXACT_TOKENS
        return max(min(most, windows.size(self.agent.model) // 6), 200)


def _page(text: str, key: str, start: int, room: int, *, searching: bool = False) -> str:
    page = head(text[start:], room)
    if (end := start + len(page)) == len(text):
        return page
    same = " and the same find" if searching else ""
    return f"{page}\n" + marker(f'this goes on; call read_result(id="{key}", start={end}){same}')


def install(agent: Agent, compactor: Compactor) -> None:
    results = Results(compactor)
    agent.wrap(ToolStage.RESULT, results.around_tool)
    agent.add_tool(Tool.from_function(results.read_result, "read"))
