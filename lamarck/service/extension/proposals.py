"""All that the model can do to its top three layers: put a proposal in the journal.

No approver is asked here. `--yes`, a job's list of tools and an "always" are all answers to the gate's
question, so a change that never puts that question cannot be let through by any of them. What applies it is
a person's decision on that entry, and the entry stands for bytes that no longer change.
"""

import unicodedata
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from lamarck.core.errors import LamarckError, Refused
from lamarck.core.messages import UserMessage
from lamarck.core.session import Session, is_owner
from lamarck.guard.secrets import known_secrets, mask
from lamarck.learning.journal.journal import EXACT, Action, Entry, Journal
from lamarck.learning.journal.remarks import Remarks
from lamarck.service.gateway.approvals import MAX_PREVIEW_CHARS, fenced
from lamarck.storage.changes import Change
from lamarck.storage.transcripts import Transcripts

MAX_WAITING = 20
UNSEEN = ("Cc", "Cf", "Cs", "Zl", "Zp")  # Unicode's classes of control and formatting characters
WAITING = "Proposed as entry {id}. Nothing changes until the user types /learned approve {id}. You cannot."


@dataclass(frozen=True)
class Proposals:
    journal: Journal
    tell: Callable[[str, Session], None]

    def admit(self, session: Session, *texts: str) -> None:
        """Who may propose, and what a proposal may hold. This comes before any work is spent on it."""
        spoke = any(isinstance(m, UserMessage) and m.source == "human" for m in session.messages)
        if not (is_owner(session) and spoke):  # a job, a subagent and a card's worker hear only the harness
            raise Refused("This can be proposed only in the owner's own conversation.")
        text = "\n".join(texts)
        if odd := [c for c in set(text) - {"\n", "\t"} if unicodedata.category(c) in UNSEEN]:
            raise LamarckError(f"A diff would not show {min(odd)!a}. Leave it out, or write it as an escape.")
        if self._masked(text) != text:
            raise LamarckError("That holds a key or a password, which the journal would keep. Leave it out.")
        if len(self._waiting()) >= MAX_WAITING:
            raise LamarckError(f"{MAX_WAITING} proposals are waiting. The user must decide on some first.")

    @contextmanager
    def examining(self, layer: str, text: str, session: Session) -> Iterator[None]:
        """What fails inside this block is kept, with the reason, for `learned list --refused`."""
        try:
            yield
        except LamarckError as error:
            why = self._masked(str(error))[:1_000]
            self.journal.record(
                Entry(state="refused", actor="agent", layer=layer, text=text, reason=why, session=session.id),
                [],
            )
            raise

    def record(self, layer: str, text: str, why: str, changes: Sequence[Change], session: Session) -> Entry:
        """It takes the place of any waiting proposal for the same files."""
        first = changes[0]
        action: Action = "create" if first.before is None else "delete" if first.after is None else "patch"
        entry = Entry(
            state="pending",
            actor="agent",
            action=action,
            layer=layer,
            text=" ".join(text.split()),
            reason=" ".join(why.split()),
            session=session.id,
            turn=Transcripts(self.journal.home).latest_turn(session.id),
        )
        with self.journal.home.writing():
            for older in self._waiting():
                if {c.path for c in self.journal.changes(older.id)} & {c.path for c in changes}:
                    self.journal.reject(older.id)
            return self.journal.record(entry, changes)

    def announce(self, entry: Entry, session: Session, tests: str = "") -> str:
        """The person is shown the diff by us, so it does not matter how the model describes it."""
        if tests:
            Remarks(self.journal.db).set(entry.id, "tests", tests)
        diff = self.journal.diff(entry.id)
        if len(diff) > MAX_PREVIEW_CHARS:  # a part of it would pass for the whole
            diff = f"The diff is too long to show here. Read it first: /learned show {entry.id}"
        shown = f"{diff}\nTests: {tests}" if tests else diff
        self.tell(f"{entry.line()}\n{fenced(shown) if session.chat else shown}", session)
        return f"{WAITING.format(id=entry.id)} {tests}".rstrip()

    def _waiting(self) -> list[Entry]:
        return self.journal.entries(state="pending", layer=EXACT)

    def _masked(self, text: str) -> str:
        return mask(text, known_secrets(self.journal.home.env))
