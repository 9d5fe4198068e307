"""Which of the owner's skills a guest may read: those with nothing in them that the agent learned.

This is not the question of who may change a skill. Correct one word of a learned skill and it is yours, but
it still quotes a private conversation. So we ask whether the agent ever wrote there, and has not been undone.
"""

import hashlib

from lamarck.knowledge.skills.skill_format import Skill
from lamarck.learning.journal.journal import STATE_CHANGES, Journal
from lamarck.storage.text import Unreadable, read_bytes

IMPORTED = "You imported it from {}."  # another agent may have learned such a skill in private
LEARNED = (
    "SELECT path, new FROM journal JOIN journal_changes ON entry = id "
    f"WHERE layer = 'skill' AND (actor != 'user' OR reason LIKE '{IMPORTED.format('%')}') "
    f"AND state = 'applied' AND action NOT IN {STATE_CHANGES} "
    "AND path NOT LIKE 'skills/.scopes/%'"
)


def without_lessons(journal: Journal, skills: list[Skill]) -> list[Skill]:
    writes = journal.db.run(LEARNED) if skills else []
    folders = {(journal.home.root / path).parent for path, _ in writes}
    hashes = {digest for _, digest in writes}  # a folder that was renamed by hand is known by these

    def is_untaught(skill: Skill) -> bool:
        try:
            digest = hashlib.sha256(read_bytes(skill.file)).hexdigest()
        except Unreadable:
            return False
        return skill.file.parent not in folders and digest not in hashes

    return list(filter(is_untaught, skills))
