"""The command in a new process, and scripts for the model."""

import json
import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

from lamarck.core.messages import ToolResult
from lamarck.demo import stand_in_context
from lamarck.demo.stand_in import labels_for, lines_to_label, numbered, stand_in_reviewer
from lamarck.demo.stand_in_checks import stand_in_checks
from lamarck.demo.stand_in_forgetting import stand_in_judge
from lamarck.demo.stand_in_skills import stand_in_skills
from lamarck.knowledge.words import key_words
from lamarck.models.scripted import last_said
from tests.support.processes import forked

ROOT = Path(__file__).resolve().parents[2]
LAMARCK = [sys.executable, "-m", "lamarck"]
LABELS = {"preference": "rule", "procedure": "method", "request": "task"}
SECOND_QUESTIONS = {
    "this_project_only": "confirm",
    "user_is": "intent",
    "label": "alone",
    "user_wants_forgotten": "match",
    "notes": "pick",
}  # by a field of each form


def lamarck(*arguments, env=None, stdin="", check=True):
    """Run the real command in a new process. The home is the test's own, from LAMARCK_HOME."""
    env = os.environ | {"PYTHONPATH": str(ROOT)} | (env or {})
    done = forked(["-m", "lamarck", *map(str, arguments)], env, stdin)
    assert "Traceback" not in done.stderr, done.stderr
    assert not check or done.returncode == 0, done.stderr
    return done


def python(*arguments, stdin="", env=None):
    command = [sys.executable, *map(str, arguments)]
    env = os.environ | (env or {})
    return subprocess.run(command, input=stdin, env=env, capture_output=True, encoding="utf-8", timeout=300)


def run_script(*arguments, stdin="", env=None):
    """As `python`, for a script whose imports are not the point."""
    return forked([*map(str, arguments)], os.environ | (env or {}), stdin)


def lamarck_json(*arguments, **options):
    return json.loads(lamarck(*arguments, "--json", **options).stdout)


def calls_then(*calls, answer="Done."):
    """A script that makes these calls, one a step, and then answers."""

    def script(request):
        made = 0
        for message in reversed(request.messages):
            if getattr(message, "source", "") == "human":
                break
            made += isinstance(message, ToolResult)
        return calls[made] if made < len(calls) else answer

    return script


def is_first_question(request):
    return "labels" in (request.schema or {}).get("properties", ())


def under_review(request):
    """The numbered sentences in either of the review's first two questions."""
    return (lines_to_label if is_first_question(request) else numbered)(request.messages[-1].text)


def reporting(request, points):
    """The answer to either of those questions, from a reviewer that finds `points`."""
    notes = [point for point in points if point["kind"] not in ("task", "back", "private")]
    return labels_for(points) if is_first_question(request) else {"found": notes}


def findings(request, *claims):
    """The review's answer, with each (kind, lesson) pinned on the sentence that is most like it."""
    said = under_review(request)

    def finding(kind, lesson):
        wanted = set(key_words(lesson or ""))
        lines = [n for n, text in said.items() if text in (lesson or "")]
        lines = lines or [max(said, key=lambda n: len(wanted.intersection(key_words(said[n]))))]
        return {"lines": lines, "kind": LABELS.get(kind, kind), "lesson": lesson or ""}

    return reporting(request, [finding(*claim) for claim in claims])


def with_reviewer(chat, lessons=None, *, same_subject=False, skill=None):
    """`chat`, plus answers to the review's questions, told apart by schema so that it works over the wire.

    `lessons` maps words in the message under review to the (kind, lesson) that the reviewer reports.
    """

    def script(request):
        if answer := stand_in_context.answer(request):
            return answer
        asked = set((request.schema or {}).get("properties", ()))
        if asked & {"labels", "found"}:
            said = "\n".join(under_review(request).values())
            claims = [claim for words, claim in (lessons or {}).items() if words in said]
            if not claims and said.startswith("Forget "):
                return stand_in_reviewer(replace(request, purpose="note" if "found" in asked else "review"))
            return findings(request, *claims[:1])
        if "old_subject" in asked:
            return {"old_subject": "a", "new_subject": "a" if same_subject else "b", "verdict": "replaces"}
        if purposes := [purpose for field, purpose in SECOND_QUESTIONS.items() if field in asked]:
            return stand_in_reviewer(replace(request, purpose=purposes[0]))
        if "marks" in asked or "user_wants" in asked:
            return stand_in_checks(request)
        if "reveals" in asked:
            return stand_in_judge(request)
        return stand_in_skills(request, skill or ("", "")) or chat(request)

    return script


def wrapper_at(agent, stage):
    (wrapper,) = (wrapper for at, wrapper in agent.wrappers if at is stage and hasattr(wrapper, "__self__"))
    return wrapper


def echo(request):
    return f"You said: {last_said(request)}"
