"""The questions that are asked only once something has been found.

A small model can turn a rule into its opposite, take a joke for a rule, or name the wrong note. Each of those
gets a narrow question of its own. They too see no output of a tool and no reply of the assistant.
"""

from collections.abc import Iterator, Sequence
from typing import Literal

from pydantic import BaseModel

from lamarck.core.agent import Agent
from lamarck.core.session import Session
from lamarck.learning.review.reviewer import Answer, by_example

MAX_NOTE_CHARS = 300
PAGE_CHARS = 4_000


def _filled(form: type[Answer], values: Sequence[object]) -> Answer:
    return form.model_validate(dict(zip(form.model_fields, values, strict=True)))


class Confirmation(BaseModel):
    user_means: str
    verdict: Literal["right", "opposite", "wrong", "not_lasting", "private"]
    this_project_only: bool


CONFIRM_PROMPT = """A note was made from a user's message to their assistant. Say in a few English words \
what the user means, then judge the note. Reply in JSON.
right: it says what the user means
opposite: it says the reverse
wrong: it says something else
not_lasting: the user meant it only for this task, or as sarcasm or a game, or it is from text to \
work on
private: the user asks that it not be remembered
this_project_only: the user limits it to this codebase or repository, or says "here"."""

CONFIRM_EXAMPLES = [
    (f"Message: {message}\nNote: {note}", _filled(Confirmation, answer))
    for message, note, *answer in [
        ("quit apologising. i mean it", "Do not apologise.", "never apologise", "right", False),
        ("make the logo smaller, no shadow", "Use no shadows.", "edit this one logo", "not_lasting", False),
        (
            "Add a test. we name tests should_x in this repo",
            "Name tests should_x.",
            "test names",
            "right",
            True,
        ),
        (
            "rispondi sempre con un esempio",
            "Do not give examples.",
            "always give examples",
            "opposite",
            False,
        ),
        ("推荐一家餐厅，我对海鲜过敏", "用户对海鲜过敏。", "allergic to seafood", "right", False),
        ("wow yes, keep wiping my drafts, genius", "Wipe the drafts.", "sarcasm", "not_lasting", False),
        (
            "between us, don't note it: I'm in debt",
            "The user is in debt.",
            "do not save this",
            "private",
            False,
        ),
        ("kg please, pounds mean nothing to me", "Give weights in kg.", "wants kg", "right", False),
    ]
]


class Comparison(BaseModel):
    old_subject: str
    new_subject: str
    verdict: Literal["replaces", "adds"]


COMPARE_PROMPT = """Two notes about one user, the older first. Name the subject of each in a word or two of \
English, in the same words if it is the same. Then say whether the new note "replaces" the old or "adds" to \
it. It adds if both can hold at once. Reply in JSON."""

COMPARE_EXAMPLES = [
    (f"Old: {old}\nNew: {new}", _filled(Comparison, answer))
    for old, new, *answer in [
        ("I drive a Fiat.", "I now drive a Volvo.", "car", "car", "replaces"),
        ("Keep commit messages short.", "Sign every commit.", "message length", "signing", "adds"),
        ("Deploy with Ansible.", "Use Terraform.", "deploy tool", "deploy tool", "replaces"),
        ("Use PNG for icons.", "Use JPEG for photos.", "icon format", "photo format", "adds"),
        ("用美元报价。", "以后用欧元。", "currency", "currency", "replaces"),
        ("The user cannot eat soy.", "The user cannot eat figs.", "soy", "figs", "adds"),
    ]
]


# Shown the request first and asked for a yes or a no, a small model agrees to forget nearly any note.
class Match(BaseModel):
    note_is_about: str
    user_wants_forgotten: str
    verdict: Literal["same", "different"]


MATCH_PROMPT = """A user has asked their assistant to forget something. Say in a few English words what the \
note is about, and then what the user wants forgotten. Is that the same thing, or a different one? Reply in \
JSON."""

MATCH_EXAMPLES = [
    (f"Note: {note}\nRequest: {request}", _filled(Match, answer))
    for note, request, *answer in [
        ("The user is a clerk at Norvik.", "wipe where I work", "their job", "their job", "same"),
        ("Number every heading.", "forget my number", "headings", "their phone number", "different"),
        (
            "L'utilisateur joue du piano.",
            "mon âge, tu peux l'effacer",
            "their hobby",
            "their age",
            "different",
        ),
        ("Number every heading.", "laisse tomber la règle des titres", "headings", "headings", "same"),
        (
            "Add a test for each bug.",
            "forget that bug and do the docs",
            "testing",
            "the task at hand",
            "different",
        ),
        ("用户是左撇子。", "别再记着我的工资了", "their handedness", "their pay", "different"),
        (
            "The user's tenant is Ravi.",
            "he's gone now, get rid of him",
            "their tenant",
            "a man who has left",
            "same",
        ),
        ("Sign replies with a star.", "nah, never mind, drop it", "signing replies", "the last rule", "same"),
        (
            "The user owns a kayak.",
            "the sign-off annoys me, ditch it",
            "their kayak",
            "the sign-off rule",
            "different",
        ),
        ("Der Benutzer hat Asthma.", "vergiss meine Krankheit", "their illness", "their illness", "same"),
    ]
]


class Picked(BaseModel):
    topic: str
    notes: list[int]


PICK_PROMPT = """Name the general topic of the subject in a word or two. Then list the numbers of the notes \
on that topic, also those that disagree with the subject. Reply in JSON."""
PICK_EXAMPLES = [
    ("1. Likes jazz.\n2. Was born on 3 May.\nSubject: my birthday", Picked(topic="birth date", notes=[2])),
    ("1. Deploy with Ansible.\nSubject: Use Terraform.", Picked(topic="deploy tool", notes=[1])),
    ("1. Sign every commit.\n2. Drives a Fiat.\nSubject: my diet", Picked(topic="food", notes=[])),
    ("1. The user is a clerk.\nSubject: The user has become a baker.", Picked(topic="job", notes=[1])),
]


def confirm(agent: Agent, session: Session, message: str, note: str) -> Confirmation:
    question = f"Message: {message}\nNote: {note}"
    return by_example(agent, session, "confirm", CONFIRM_PROMPT, CONFIRM_EXAMPLES, question)


def replaced_subject(agent: Agent, session: Session, old: str, new: str) -> str | None:
    """What both notes are about, or None if both can stand."""
    question = f"Old: {old[:MAX_NOTE_CHARS]}\nNew: {new}"
    answer = by_example(agent, session, "compare", COMPARE_PROMPT, COMPARE_EXAMPLES, question)
    # A small model says "replaces" of nearly anything, but it names subjects well.
    is_same = answer.old_subject.casefold() == answer.new_subject.casefold()
    return answer.old_subject if answer.verdict == "replaces" and is_same else None


def asks_to_forget(agent: Agent, session: Session, request: str, note: str) -> bool:
    question = f"Note: {note[:MAX_NOTE_CHARS]}\nRequest: {request}"
    return by_example(agent, session, "match", MATCH_PROMPT, MATCH_EXAMPLES, question).verdict == "same"


def pick(agent: Agent, session: Session, subject: str, notes: Sequence[str]) -> Iterator[int]:
    """The positions of the notes that are about `subject`. It asks once for each page of them."""
    start = 0
    while start < len(notes):
        page: list[str] = []
        while start + len(page) < len(notes) and sum(map(len, page)) < PAGE_CHARS:
            page.append(f"{len(page) + 1}. {notes[start + len(page)][:MAX_NOTE_CHARS]}")
        question = "\n".join([*page, f"Subject: {subject}"])
        answer = by_example(agent, session, "pick", PICK_PROMPT, PICK_EXAMPLES, question)
        yield from (start + number - 1 for number in sorted(set(answer.notes)) if 0 < number <= len(page))
        start += len(page)
