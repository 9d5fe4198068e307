"""The journal, made fit for a page that may be passed around.

The journal remembers everything so that it can undo it, even the words that the user asked to have forgotten.
A report must not be the way those come back.
"""

from dataclasses import dataclass, replace

from lamarck.cli.reports.standing import EDITED, Standing, Standings
from lamarck.core.session import OWNER
from lamarck.guard.secrets import known_secrets, mask_speech
from lamarck.learning.journal.journal import NOT_REFUSED, NOTE_LAYERS, Entry, Journal
from lamarck.storage.home import Home
from lamarck.storage.transcripts import Transcripts

MAX_ENTRIES = 500
OTHER_PEOPLES = ("memory/scopes", "skills/.scopes")


@dataclass(frozen=True)
class Timeline:
    rows: list[tuple[Entry, Standing]]  # newest first
    left_out: int  # older entries of the same days


def timeline(home: Home, first_day: str) -> Timeline:
    """The owner's entries, without their evidence. One that a person has withdrawn has no text."""
    transcripts = Transcripts(home)
    journal, secrets = Journal(home), known_secrets(home.env)
    withheld = journal.withheld.all()
    forgotten = "\n".join(e.text for e in journal.forgettings() if e.layer != "check")

    def is_owners(entry: Entry) -> bool:
        """A conversation that has been deleted no longer says whose it was, so the files are asked too."""
        return transcripts.scope_of(entry.session) == OWNER and not any(
            path.is_relative_to(home.root / folder)
            for path in journal.paths(entry.id)
            for folder in OTHER_PEOPLES
        )

    def row(entry: Entry, standing: Standing) -> tuple[Entry, Standing]:
        # One message can teach two notes. It is withheld when either is forgotten, and the other stays.
        is_kept = standing.in_force and entry.layer in NOTE_LAYERS
        is_private = entry.action == "forget" or entry.turn in withheld or entry.text in forgotten
        is_hidden = standing.is_withdrawn or (is_private and not is_kept)
        text = "" if is_hidden else mask_speech(entry.text, secrets)
        if standing == EDITED:  # only the skill's name: its description may be what was edited out
            text = text.partition(":")[0]
        return replace(entry, text=text, reason="", quote=""), standing

    entries = list(filter(is_owners, journal.entries(state=NOT_REFUSED, since=first_day)))
    shown = entries[:MAX_ENTRIES]
    standings = Standings(journal, first=shown[-1].id if shown else 0)
    return Timeline([row(entry, standings.of(entry)) for entry in shown], len(entries) - len(shown))
