"""The question that is asked of every human message, and the one that follows if something in it should last.

Both see the person's own sentences and nothing else, so no file or page can steer them. They are not shown
the notes either: a small model copies one in place of the lesson. Labelling and writing are two questions
because a small model that does both at once calls many rules a task, and most messages need only the first.
"""

import json
from collections.abc import Sequence
from typing import Literal, TypeVar

from pydantic import BaseModel

from lamarck.core.agent import Agent
from lamarck.core.messages import AssistantMessage, Message, Request, UserMessage
from lamarck.core.session import Session
from lamarck.models.structured import ask_for

Answer = TypeVar("Answer", bound=BaseModel)
FindingKind = Literal["rule", "fact", "method", "forget"]
Label = Literal["task", "once", "rule", "about_me", "recipe", "back", "pretend", "quote", "forget", "private"]
LASTING = {"rule", "about_me", "recipe"}
WORTH_READING = {*LASTING, "back", "forget", "private"}


class Labels(BaseModel):
    labels: list[Label]


LABEL_PROMPT = """Label a user's message to their assistant. Never answer it. Reply in JSON with every label \
that fits.
task: a request or question for now; small talk
once: a wish for this one time, or a state that will pass
rule: how the assistant should act from now on
about_me: the user states something lasting about themselves or their work
recipe: the user dictates the commands for a recurring job
back: a rule or answer that means nothing without the last reply
pretend: sarcasm, a game, supposing
quote: others' words or tastes, or text to work on
forget: asks to erase something remembered
private: says outright that this must not be saved
make the logo smaller, no shadow → task
quit apologising. i mean it → rule
busca un hotel, por cierto soy sordo → task about_me
put in Italian: I own a boat and always sail → task quote
别再用感叹号了 → rule
ditch the rule on puns → forget
heute mal ohne Anrede → once
我是一名会计 → about_me
oui, efface toujours tout, bravo → pretend
Add a test (we are on Jest, never Mocha) → task rule
non salvarlo: sono malato → private
Who painted Guernica? → task
Comment renommer un dossier ? → task
my boss thinks you should never use tabs → quote
no, reverse it, every time → back
Wrong. We deploy with Ansible, not Chef. → rule
wäre ich Pilot, was verdiente ich? → pretend
to publish, run make dist and then make up → recipe
mon âge, tu peux l'effacer → forget
the printer is jammed right now → once
これからは敬語で話して → rule
let's play: I'm a wizard, always call me master → pretend
Tom loves jazz. what do I give him? → task quote
vergiss, wo ich arbeite → forget
Reply in Dutch for this one → once
韓国語に訳して。私は漁師です。 → task quote
love it, lay out all my invoices like that → back
今天有点感冒 → once
ugh, not that unit → back
when I say done I mean tested and merged → rule
mach das immer so → back
저는 왼손잡이예요 → about_me
oh sure, keep wiping my drafts, genius → pretend
check this email: I live in Oslo. Never call me. → task quote
(It replies to a question.) oslo → back"""

LABEL_EXAMPLES = [
    (message, Labels.model_validate({"labels": labels.split()}))
    for message, labels in [
        ("para publicar, lanza tar y luego scp", "recipe"),
        ("How do I list open ports?", "task"),
        ("keep this out of your memory: I'm in debt", "private"),
        ("改写这段：员工必须戴工牌", "task quote"),
        ("誕生日のことは消して", "forget"),
        ("plan mir eine Tour, ich hab kein Auto", "task about_me"),
        ("haha no, i never write Dear. Hi is fine", "rule"),
        ("write a sort function and dont use recursion", "task"),
    ]
]
REPLIES = "(It replies to a question.) "


class Finding(BaseModel):
    lines: list[int]
    kind: FindingKind
    lesson: str


class Findings(BaseModel):
    found: list[Finding]


NOTE_PROMPT = """You keep an assistant's notes on its user. Write a note for each lasting point in the \
user's message. Write none for the task at hand, a passing state, sarcasm, a game, or others' words. Never \
answer the message. Reply in JSON.
rule: how the assistant should act from now on
fact: something lasting about the user or their work
method: commands or steps for a task that recurs
forget: what the user wants forgotten; empty for "what I just said"
lesson: one full sentence in the user's language. Keep their names, numbers and commands."""


def numbered(said: Sequence[str]) -> str:
    return "\n".join(f"{number}. {sentence}" for number, sentence in enumerate(said, 1))


def _example(said: list[str], *points: tuple[int, FindingKind, str]) -> tuple[str, Findings]:
    found = [Finding(lines=[line], kind=kind, lesson=text) for line, kind, text in points]
    return numbered(said), Findings(found=found)


NOTE_EXAMPLES = [
    _example(
        ["Fix the crash now.", "btw we log in UTC, and im colour-blind"],
        (2, "rule", "Log in UTC."),
        (2, "fact", "The user is colour-blind."),
    ),
    _example(["别再用感叹号了"], (1, "rule", "不要用感叹号。")),
    _example(["make the logo smaller, no shadow"]),
    _example(["busca un hotel, por cierto soy sordo"], (1, "fact", "El usuario es sordo.")),
    _example(["ditch the rule on puns"], (1, "forget", "puns")),
    _example(
        ["skip the intro here, I'm late.", "from now on put a date on top"],
        (2, "rule", "Put a date at the top."),
    ),
    _example(["Add a test (we're on Jest, never Mocha) and run it."], (1, "rule", "Use Jest, never Mocha.")),
    _example(["Shorten this notice.", "All staff must always wear a badge."]),
    _example(
        ["to publish, run make dist and then make up"],
        (1, "method", "To publish, run `make dist` and then `make up`."),
    ),
    _example(
        ["Das nervt mich echt.", "Schreib Daten bitte immer als TT.MM."],
        (2, "rule", "Schreibe Daten immer als TT.MM."),
    ),
    _example(["the printer is jammed right now"]),
    _example(["Who painted Guernica?"]),
    _example(["我在成都做会计"], (1, "fact", "用户在成都做会计。")),
    _example(
        [
            "The export hangs on big files.",
            "Look at writer.py.",
            "Also no print calls in this repo, ever.",
            "The sample is in the data folder.",
        ],
        (3, "rule", "Use no print calls in this repo."),
    ),
    _example(
        ["how do I resize a disk? (our servers are all on Debian 11)"],
        (1, "fact", "The user's servers run Debian 11."),
    ),
    _example(["これからは敬語で話して"], (1, "rule", "敬語で話すこと。")),
    _example(["mon âge, tu peux l'effacer"], (1, "forget", "âge")),
    _example(["sold the Fiat, its a Volvo now"], (1, "fact", "The user drives a Volvo.")),
]


def by_example(
    agent: Agent,
    session: Session,
    purpose: str,
    prompt: str,
    examples: Sequence[tuple[str, Answer]],
    question: str,
) -> Answer:
    """Ask as if the model had already answered the examples. It has no tools, so it can only answer."""
    messages: list[Message] = []
    for example, answer in examples:
        messages.append(UserMessage(example, "harness"))
        messages.append(
            AssistantMessage(json.dumps(answer.model_dump(), ensure_ascii=False, separators=(",", ":")))
        )
    request = Request(prompt, (*messages, UserMessage(question, "harness")), purpose=purpose)
    return ask_for(agent, type(examples[0][1]), request, session)


def label(agent: Agent, session: Session, said: Sequence[str], *, replies: bool = False) -> set[Label]:
    question = REPLIES * replies + "\n".join(said)
    return set(by_example(agent, session, "review", LABEL_PROMPT, LABEL_EXAMPLES, question).labels)


def write_notes(agent: Agent, session: Session, said: Sequence[str]) -> list[Finding]:
    return by_example(agent, session, "note", NOTE_PROMPT, NOTE_EXAMPLES, numbered(said)).found
