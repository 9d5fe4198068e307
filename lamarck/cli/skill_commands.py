"""`/name arguments`, where `name` is a skill: the model is handed the skill, and told to follow it."""

import re
import shlex
from dataclasses import replace

from lamarck.core.agent import Agent
from lamarck.core.messages import UserMessage
from lamarck.core.session import Session
from lamarck.knowledge.skills.library import Library, instructions
from lamarck.knowledge.skills.skill_format import Skill, slug
from lamarck.knowledge.skills.skill_offers import QueuedSkills

SLASH = re.compile(r"/([^\W_][\w-]*)(?:\s+(.*))?", re.DOTALL)  # not "/etc/hosts is wrong"
ARGUMENTS = re.compile(r"\$ARGUMENTS(?:\[(\d{1,3})\]|\b)")
CALLED = "[If the next message starts with /{name}, follow this skill. The rest of it is the arguments.]"


def skills(agent: Agent) -> dict[str, Skill]:
    library: Library | None = agent.mechanisms.get(Library)
    return library.all() if library else {}


def hand_over(agent: Agent, line: str, session: Session) -> bool:
    """Whether `line` names a skill. If so, run it as the next message: only that is the person's words."""
    if not ((slash := SLASH.fullmatch(line)) and (skill := skills(agent).get(slug(slash[1])))):
        return False
    filled_in = replace(skill, body=_filled_in(skill.body, slash[2] or ""))
    text = f"{CALLED.format(name=slash[1])}\n{instructions(filled_in)}"
    session.state(QueuedSkills).append(text)  # or it would be offered as well, for having its name said
    session.inbox.put(UserMessage(text, "harness"))
    agent.mechanism(Library).used(skill)
    return True


def _filled_in(body: str, arguments: str) -> str:
    """`$1` is left alone: in most skills that have it, it belongs to a shell script."""
    try:
        words = shlex.split(arguments)
    except ValueError:  # "don't"
        words = arguments.split()
    return ARGUMENTS.sub(lambda blank: "".join(words[int(blank[1]) :][:1]) if blank[1] else arguments, body)
