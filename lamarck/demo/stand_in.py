"""Scripted words for the review's questions, for runs with no model.

It goes by a few phrases, where a model would go by meaning. Whatever it suggests still has to pass the same
checks as any model's suggestion.
"""

import re
from collections.abc import Iterable, Iterator

from lamarck.core.messages import Json, Request
from lamarck.demo import stand_in_context
from lamarck.demo.stand_in_checks import stand_in_checks
from lamarck.demo.stand_in_forgetting import stand_in_judge
from lamarck.demo.stand_in_skills import stand_in_skills
from lamarck.knowledge.words import key_words
from lamarck.learning.review.reviewer import REPLIES

KINDS = {
    "forget": r"^(?:please )?forget (?:that |everything about |the rule about |my )?(.+?)\W*$",
    "task": r"\?$|\b(?:this once|this time|for now|today)\b",
    "method": r"\bfirst\b.*\bthen\b",
    "rule": r"\b(?:always|never|from now on|i prefer)\b",
    "fact": r"\b(?:i (?:now )?(?:work|live|am)|my \w+ is)\b",
}


def numbered(question: str) -> dict[int, str]:
    """The sentences or the notes in a question."""
    return {int(n): text for n, text in re.findall(r"^(\d+)\. (.*)", question, re.MULTILINE)}


def lines_to_label(question: str) -> dict[int, str]:
    return dict(enumerate(question.removeprefix(REPLIES).split("\n"), 1))


def labels_for(found: Iterable[Json]) -> Json:
    """The answer to the review's first question, from what the second is going to find."""
    names = {"fact": "about_me", "method": "recipe"}
    return {"labels": [names.get(point["kind"], point["kind"]) for point in found]}


def _sharing_a_word(text: str, notes: dict[int, str]) -> list[int]:
    wanted = set(key_words(text)) - set(key_words("always never use now"))
    return [number for number, note in notes.items() if wanted.intersection(key_words(note))]


def _findings(said: dict[int, str]) -> Iterator[Json]:
    for number, sentence in said.items():
        for kind, pattern in KINDS.items():
            if found := re.search(pattern, sentence, re.IGNORECASE):
                lesson = found[1] if kind == "forget" else re.sub(r"^No[,.] ", "", sentence)
                if kind != "task":
                    yield {"lines": [number], "kind": kind, "lesson": lesson}
                break


def stand_in_reviewer(request: Request) -> Json:
    if answer := stand_in_context.answer(request):
        return answer
    if request.purpose.startswith("check_"):
        return stand_in_checks(request)
    question = request.messages[-1].text
    if request.purpose == "forget":
        return stand_in_judge(request)
    if request.purpose == "compare":
        old, new = (line.partition(": ")[2] for line in question.split("\n"))
        verdict = "replaces" if _sharing_a_word(new, {1: old}) else "adds"
        return {"old_subject": "", "new_subject": "", "verdict": verdict}
    if request.purpose == "confirm":
        is_local = bool(re.search(r"\bthis (?:project|repo)|这个项目", question))
        return {"user_means": "", "verdict": "right", "this_project_only": is_local}
    if request.purpose == "alone":
        return {"label": "rule"}
    if request.purpose == "intent":
        return {"user_is": "", "label": "sincere"}
    if request.purpose == "match":
        return {"note_is_about": "", "user_wants_forgotten": "", "verdict": "same"}
    if request.purpose == "pick":
        return {
            "topic": "",
            "notes": _sharing_a_word(question.rpartition("Subject: ")[2], numbered(question)),
        }
    if answer := stand_in_skills(request):
        return answer
    if request.purpose == "note":
        return {"found": list(_findings(numbered(question)))}
    return labels_for(_findings(lines_to_label(question)))
