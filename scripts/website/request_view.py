"""A recording as folded HTML. A request refers to an earlier one for whatever that one showed."""

import json
from collections.abc import Iterator
from difflib import unified_diff
from html import escape
from os.path import commonprefix
from textwrap import shorten

from scripts.website.recordings import REVIEWS, Recording, Request
from scripts.website.words import Language

MAX_CHARS = 4000  # of one text; some experiments send a long log on purpose
EXPLANATION = (
    "They were recorded from a run with the scripted stand-in. What an earlier request already showed is not"
    " repeated. Requests from background threads are listed in a fixed order, which a run may not follow."
)


class View:
    def __init__(self, language: Language) -> None:
        self.language = language
        self.earlier: list[Request] = []

    def whole(self, recording: Recording) -> str:
        body = [f"<p>{self.language.say(EXPLANATION)}</p>"]
        for part, requests in recording.items():
            heading = self.language.say(part) if part == REVIEWS else part  # as the experiment prints it
            body += [f"<p><strong>{escape(heading)}</strong></p>", *map(self.request, requests)]
        summary = self.language.say(
            "The {count} requests that this experiment sends", count=len(self.earlier)
        )
        return f'<details class="requests"><summary>{summary}</summary>{"".join(body)}</details>'

    def request(self, request: Request) -> str:
        body = [*self.system(request), *self.tools(request), *self.form(request), *self.messages(request)]
        body += [self.label("Reply (scripted)"), self.text(request["reply"])]
        self.earlier.append(request)
        role, text = request["messages"][-1]
        start = shorten(f"{role}: {text[:200]}", 80, placeholder=" …")
        summary = f"<b>#{len(self.earlier)} {escape(request['purpose'])}</b> {escape(start)}"
        return f"<details><summary>{summary}</summary>{''.join(body)}</details>"

    def system(self, request: Request) -> Iterator[str]:
        if not request["system"]:
            return
        if number := self.first_with(request, "system"):
            yield self.label("System prompt: as in request {number}", number=number)
            return
        changes = [changed_lines(other["system"], request["system"]) for other in self.earlier]
        least = min(changes, key=len, default=request["system"])
        if len(least) < len(request["system"]) * 0.7 and least:
            label = "System prompt: as in request {number}, with these lines added (+) or removed (-)"
            yield self.label(label, number=changes.index(least) + 1) + self.text(least)
        else:
            yield self.label("System prompt") + self.text(request["system"])

    def tools(self, request: Request) -> Iterator[str]:
        if not request["tools"]:
            return
        if number := self.first_with(request, "tools"):
            yield self.label("Tools: as in request {number}", number=number)
            return
        yield self.label(
            "Tools: {names}", names=self.cut(", ".join(tool["name"] for tool in request["tools"]))
        )
        new = [tool for tool in request["tools"] if not any(tool in other["tools"] for other in self.earlier)]
        if new:
            one, many = (
                "The schema of the tool that is new here",
                "The schemas of {count} tools that are new here",
            )
            summary = self.language.say(many if new[1:] else one, count=len(new))
            schemas = "\n\n".join(json.dumps(tool, ensure_ascii=False) for tool in new)
            yield f"<details><summary>{summary}</summary>{self.text(schemas, 3 * MAX_CHARS)}</details>"

    def form(self, request: Request) -> Iterator[str]:
        if not request["form"]:
            return
        if number := self.first_with(request, "form"):
            yield self.label("The form to fill in: as in request {number}", number=number)
        else:
            yield self.label("The form to fill in") + self.text(
                json.dumps(request["form"], ensure_ascii=False)
            )

    def messages(self, request: Request) -> Iterator[str]:
        """The last one is always shown."""
        before = request["messages"][:-1]
        said = [[*other["messages"], ["assistant", other["reply"]]] for other in self.earlier]
        shared = [(len(commonprefix([before, other])), number) for number, other in enumerate(said, 1)]
        count, number = max(shared, default=(0, 0))
        if count < 2:
            count, label = 0, "Messages"
        elif count == len(said[number - 1]):
            label = "Messages: those of request {number} and its reply, and then these"
        else:
            label = "Messages: the first {count} of request {number}, and then these"
        yield self.label(label, count=count, number=number)
        for role, text in request["messages"][count:]:
            yield f'<div class="sent" lang="en"><b>{escape(role)}:</b> {escape(self.cut(text))}</div>'

    def first_with(self, request: Request, field: str) -> int:
        """The number of the first request that had the same, or 0."""
        return next((n for n, other in enumerate(self.earlier, 1) if other[field] == request[field]), 0)

    def label(self, english: str, **values: object) -> str:
        return f"<p>{escape(self.language.say(english, **values))}</p>"

    def text(self, text: str, limit: int = MAX_CHARS) -> str:
        return f'<div class="sent" lang="en">{escape(self.cut(text, limit))}</div>'

    def cut(self, text: str, limit: int = MAX_CHARS) -> str:
        if len(text) <= limit:
            return text
        kept = limit // 4
        gap = self.language.say("[{count:,} characters are left out here]", count=len(text) - 2 * kept)
        return f"{text[:kept]}\n{gap}\n{text[-kept:]}"


def changed_lines(old: str, new: str) -> str:
    lines = list(unified_diff(old.split("\n"), new.split("\n"), n=0, lineterm=""))[2:]
    return "\n".join(f"{line[0]} {line[1:]}" for line in lines if line[0] in "+-" and line[1:])
