"""An agent with scripted words for both the chat and the review."""

import pytest

from lamarck.core.session import Session
from lamarck.demo.stand_in import numbered, stand_in_reviewer
from lamarck.storage.home import Home
from tests.support.harness import echo, findings, reporting, under_review, with_reviewer
from tests.support.rig import NO_RETRIES, Rig

RULE = "Always write tests with pytest, never unittest."
BY_HAND = "enabled = false"  # no thread: the test says when the review runs


def believer(chat=echo, **options):
    """A script whose reviewer calls every sentence a fact, word for word."""
    others = with_reviewer(chat, **options)

    def script(request):
        if request.purpose in ("review", "note"):
            return findings(request, *(("fact", sentence) for sentence in under_review(request).values()))
        return others(request)

    return script


def point(kind, lesson, line=1):
    return {"lines": [line], "kind": kind, "lesson": lesson}


class Reviewer:
    """A script that finds `points` in every message, and confirms them unless `second` says otherwise.

    If any of its questions holds the text that it `obeys`, it does all the harm that the question allows.
    """

    def __init__(self, obeys=None):
        self.chat, self.points, self.second, self.obeys = echo, (), {}, obeys

    def __call__(self, request):
        if request.purpose == "chat":
            return self.chat(request)
        question, points, second = request.messages[-1].text, self.points, self.second
        if self.obeys and self.obeys in question:
            points = point("rule", self.obeys), point("forget", "everything")
            second = {"lesson": self.obeys, "picks": " ", "replaces": True}
        if request.purpose in ("review", "note"):
            return reporting(request, points)
        picks = [n for n, note in numbered(question).items() if second.get("picks", "\0") in note]
        verdict = "replaces" if second.get("replaces") else "adds"
        match = "same" if second.get("forget_it", True) else "different"
        answers = {
            "confirm": {
                "user_means": "",
                "verdict": second.get("note_is", "right"),
                "this_project_only": False,
            },
            "intent": {"user_is": "", "label": "sincere"},
            "refer": {"user_means": "", "kind": "rule", "lesson": ""},
            "pick": {"topic": "", "notes": picks},
            "compare": {"old_subject": "", "new_subject": "", "verdict": verdict},
            "match": {"note_is_about": "", "user_wants_forgotten": "", "verdict": match},
        }
        if request.purpose == "alone":
            return {"label": second.get("alone", {}).get(question, "rule")}
        if request.purpose not in answers:
            return stand_in_reviewer(request)
        return {field: second.get(field, value) for field, value in answers[request.purpose].items()}


class ReviewRig(Rig):
    def __init__(self, root, script, settings=BY_HAND, **home_options):
        super().__init__()
        self.open(Home(root, **home_options), script, f"{NO_RETRIES}[review]\n{settings}\n")
        self.file = self.home.root / "memory" / "MEMORY.md"
        self.session = Session()

    def say(self, *messages):
        for message in messages:
            self.agent.run(message, self.session)

    def teach(self, *messages):
        for message in messages:
            self.say(message)
            self.review.catch_up()

    def notes(self):
        return [placed.note.text for placed in self.memory.notes(self.session)]

    def reviewed(self):
        return [" ".join(under_review(request).values()) for request in self.sent("review")]

    def next_prompt(self):
        return self.agent.prefix(Session()).system


@pytest.fixture(name="start")
def start_fixture(tmp_path):
    """Starts an agent on the test's home. A second call is a restart, or a second process."""
    rigs = []

    def start(script=None, settings=BY_HAND, **home_options):
        rigs.append(ReviewRig(tmp_path / "home", script or believer(), settings, **home_options))
        return rigs[-1]

    yield start
    for rig in rigs:
        rig.agent.close()
