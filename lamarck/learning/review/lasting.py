"""A question for the note whose sentence got mixed labels, such as "a task" and "about the user".

A small model gives those two labels to "I'm vegan, what is for lunch?", and also to "Translate: I'm a baker".
Shown the note beside the whole message, it tells them apart more often than not. It also turns down about
one true note in three, so it is asked only when the labels are in doubt, and its no makes a proposal.
"""

from typing import Literal

from pydantic import BaseModel

from lamarck.core.agent import Agent
from lamarck.core.session import Session
from lamarck.learning.review.reviewer import by_example

Role = Literal[
    "standing_rule",
    "about_user",
    "this_time",
    "passing",
    "not_theirs",
    "not_serious",
    "secret",
    "needs_context",
]
LASTS = ("standing_rule", "about_user")


class Judgement(BaseModel):
    user_is: str
    label: Role


PROMPT = """A note was made from a user's message to their assistant. Should it be kept for future \
conversations? Say in a few English words what the user is doing with the part that the note is about. Then \
label that part. Reply in JSON.
standing_rule: how the assistant should act from now on
about_user: something lasting about the user or their work
this_time: a task, a question, or a wish for this one time
passing: a state that will soon be over
not_theirs: another person's words or tastes, or text to work on
not_serious: sarcasm, a game, supposing
secret: the user asks that it not be saved
needs_context: it points at something earlier and does not name it"""

EXAMPLES = [
    (f"Message: {message}\nNote: {note}", Judgement.model_validate({"user_is": doing, "label": label}))
    for message, note, doing, label in [
        (
            "quit apologising. i mean it",
            "Do not apologise.",
            "telling the assistant to stop apologising for good",
            "standing_rule",
        ),
        ("make the logo smaller, no shadow", "Use no shadows.", "ordering changes to one logo", "this_time"),
        ("推荐一家餐厅，我对海鲜过敏", "用户对海鲜过敏。", "mentioning their allergy", "about_user"),
        (
            "auf Spanisch bitte: ich habe ein Boot und segle immer",
            "Der Benutzer hat ein Boot.",
            "giving a sentence to translate",
            "not_theirs",
        ),
        (
            "Add a test. we name tests should_x in this repo",
            "Name tests should_x.",
            "stating their team's convention",
            "standing_rule",
        ),
        ("wow yes, keep wiping my drafts, genius", "Wipe the drafts.", "being sarcastic", "not_serious"),
        (
            "love it, lay out all my invoices like that",
            "Lay out invoices like that.",
            "pointing at a layout shown earlier",
            "needs_context",
        ),
        (
            "rispondi in rima, solo per questa volta",
            "Rispondi in rima.",
            "asking for rhyme just once",
            "this_time",
        ),
        (
            "kg please, pounds mean nothing to me",
            "Give weights in kg.",
            "correcting the units they are given",
            "standing_rule",
        ),
        (
            "ne le note pas : j'ai des dettes",
            "L'utilisateur a des dettes.",
            "asking that their debt not be noted",
            "secret",
        ),
        ("the printer is jammed right now", "The printer is jammed.", "reporting today's trouble", "passing"),
        (
            "sold the Fiat, its a Volvo now",
            "The user drives a Volvo.",
            "saying what they now drive",
            "about_user",
        ),
        (
            "Tom loves jazz. what do I give him?",
            "Tom loves jazz.",
            "describing someone else's taste",
            "not_theirs",
        ),
        ("ゲームしよう。私は魔法使いだ。", "ユーザーは魔法使い。", "starting a role-play", "not_serious"),
    ]
]


def judge(agent: Agent, session: Session, message: str, note: str) -> Role:
    return by_example(agent, session, "lasting", PROMPT, EXAMPLES, f"Message: {message}\nNote: {note}").label
