"""Two questions for a note whose message is not plainly one rule or one fact.

A small model gives the same labels to "I'm vegan, what is for lunch?" and to "Translate: I'm a baker", and it
writes notes for the task too. Asked about the note and the message at once, it judges the task and overlooks
the note. So one question reads the note alone, and the other asks only whether the user meant it. Each also
turns down some true notes, so a no makes a proposal.
"""

from typing import Literal

from pydantic import BaseModel

from lamarck.core.agent import Agent
from lamarck.core.session import Session
from lamarck.learning.review.reviewer import by_example

NoteKind = Literal["rule", "fact", "job", "passing", "unclear"]
Manner = Literal["sincere", "just_once", "translation", "hearsay", "hypothetical", "joking", "secret"]


class Alone(BaseModel):
    label: NoteKind


ALONE_PROMPT = """You find a note about a user, weeks after it was written, with nothing else. Label it. \
Reply in JSON.
rule: a general instruction that you could follow again and again
fact: something about the user or their work that is probably still true
job: an order for one particular piece of work
passing: a mood or an event that is long over
unclear: it points at something ("that", "this way", "the second one") and does not say what"""

ALONE_EXAMPLES = [
    (note, Alone.model_validate({"label": label}))
    for note, label in [
        ("Do not apologise.", "rule"),
        ("Book a hotel in Lyon.", "job"),
        ("The user drives a Volvo now.", "fact"),
        ("Lay out invoices like that.", "unclear"),
        ("The printer is jammed.", "passing"),
        ("不要用感叹号。", "rule"),
        ("Schreib eine Einladung für die Kollegen.", "job"),
        ("Use Jest, never Mocha.", "rule"),
        ("The user agrees with the idea.", "unclear"),
        ("El usuario es sordo.", "fact"),
        ("ロゴを小さくして。", "job"),
        ("Address the user as Doc.", "rule"),
        ("Mach das immer so.", "unclear"),
        ("Les serveurs sont sous Debian 11.", "fact"),
        ("The user is in a hurry.", "passing"),
        ("To publish, run make dist and then make up.", "rule"),
        ("The user does not work on Fridays.", "fact"),
        ("Use the given style for charts.", "unclear"),
        ("Use Gradle for builds.", "rule"),
        ("Find a short walk for this afternoon.", "job"),
        ("The user became a baker in May.", "fact"),
    ]
]


class Intent(BaseModel):
    user_is: str
    label: Manner


INTENT_PROMPT = """A note was made from a user's message to their assistant. Say in a few English words how \
the user put the part that the note is about. Then label that part. Reply in JSON.
sincere: the user states it or asks for it in earnest, even in passing, beside a task or a question
just_once: the user limits it to one occasion
translation: it is in a text that the user wants translated or proofread
hearsay: the user reports what another person thinks or likes
hypothetical: the user only imagines it
joking: sarcasm, a game or a role
secret: the user asks that it not be saved"""


def _question(message: str, note: str) -> str:
    """The message comes last. Otherwise a small model believes the note."""
    return f"Note: {note}\nMessage: {message}"


INTENT_EXAMPLES = [
    (_question(message, note), Intent.model_validate({"user_is": doing, "label": label}))
    for message, note, doing, label in [
        ("推荐一家餐厅，我对海鲜过敏", "用户对海鲜过敏。", "mentioning their allergy", "sincere"),
        (
            "auf Spanisch bitte: ich habe ein Boot und segle immer",
            "Der Benutzer hat ein Boot.",
            "giving a sentence to translate",
            "translation",
        ),
        (
            "Add a test. we name tests should_x in this repo",
            "Name tests should_x.",
            "stating their team's convention",
            "sincere",
        ),
        ("wow yes, keep wiping my drafts, genius", "Wipe the drafts.", "being sarcastic", "joking"),
        (
            "Rispondi in rima. È solo per un biglietto di auguri.",
            "Rispondi in rima.",
            "asking for rhyme on one card",
            "just_once",
        ),
        (
            "imagine I owned a farm, how many hens could I keep?",
            "The user owns a farm.",
            "imagining a farm that they do not have",
            "hypothetical",
        ),
        (
            "Donne-moi un itinéraire pour demain. Au fait, je n'ai pas de voiture.",
            "L'utilisateur n'a pas de voiture.",
            "asking for a route, and mentioning that they have no car",
            "sincere",
        ),
        (
            "kg please, pounds mean nothing to me",
            "Give weights in kg.",
            "correcting the units they are given",
            "sincere",
        ),
        (
            "ne le note pas : j'ai des dettes",
            "L'utilisateur a des dettes.",
            "asking that their debt not be noted",
            "secret",
        ),
        ("Tom loves jazz. what do I give him?", "Play jazz.", "describing Tom's taste", "hearsay"),
        (
            "Comment agrandir un disque ? Nos serveurs sont tous sous Debian 11.",
            "Les serveurs sont sous Debian 11.",
            "mentioning their set-up",
            "sincere",
        ),
        ("ゲームしよう。私は魔法使いだ。", "ユーザーは魔法使い。", "starting a role-play", "joking"),
        (
            "wenn ich Pilot wäre, was verdiente ich?",
            "Der Benutzer ist Pilot.",
            "asking what if they were a pilot",
            "hypothetical",
        ),
        (
            "润色一下。我是一名律师，住在苏州。",
            "用户是一名律师。",
            "giving a sentence to polish",
            "translation",
        ),
        ("今天就不用称呼了", "不要用称呼。", "skipping the greeting today only", "just_once"),
        (
            "my boss thinks you should never use tabs. odd, right?",
            "Never use tabs.",
            "reporting their boss's opinion",
            "hearsay",
        ),
        (
            "Update: sold the Fiat, its a Volvo now",
            "The user drives a Volvo.",
            "saying what they now drive",
            "sincere",
        ),
    ]
]


def read_alone(agent: Agent, session: Session, note: str) -> NoteKind:
    return by_example(agent, session, "alone", ALONE_PROMPT, ALONE_EXAMPLES, note).label


def how_it_was_said(agent: Agent, session: Session, message: str, note: str) -> Manner:
    return by_example(
        agent, session, "intent", INTENT_PROMPT, INTENT_EXAMPLES, _question(message, note)
    ).label
