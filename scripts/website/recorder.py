"""Run one chapter's experiment, and write each request that it sends to a file of JSON lines.

python -m scripts.website.recorder FOLDER LOG
"""

import json
import runpy
import sys
import tempfile
import threading
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

import llm
import terminal
from scripts.course import ROOT, Chapter


def write(log: Path, **entry: object) -> None:
    """In one unbuffered append, because some experiments send from several threads or processes."""
    with log.open("ab", buffering=0) as file:
        file.write(json.dumps(entry).encode() + b"\n")


def write_request(
    log: Path, request: Any, form: object, reply: object, describe: Callable[[Any], list[str]]
) -> None:
    """`request` is the course's or the package's. The two have these fields in common."""
    write(
        log,
        purpose=request.purpose,
        pooled=threading.current_thread().name.startswith("ThreadPoolExecutor"),
        system=request.system,
        tools=[vars(tool) for tool in request.tools],
        form=form,
        messages=[describe(message) for message in request.messages],
        reply=describe(reply)[1],
    )


def with_calls(text: str, calls: Iterable[tuple[str, object]]) -> str:
    lines = [f"{name}({json.dumps(arguments, ensure_ascii=False)})" for name, arguments in calls]
    return "\n".join(filter(None, [text, *lines]))


def send_and_write(log: Path, model: llm.Model, request: llm.Request) -> llm.Message:
    def describe(message: llm.Message) -> list[str]:
        return [message.role, with_calls(message.text, ((c.name, c.arguments) for c in message.calls))]

    reply = model.send(request)
    write_request(log, request, request.form and request.form.model_json_schema(), reply, describe)
    return reply


def record_chapter(chapter: Chapter, log: Path) -> None:
    class Stage(terminal.Stage):
        def part(self, title: str) -> None:
            super().part(title)
            write(log, part=f"{self.parts}. {title}", root=str(self.root))

        def say(self, *arguments: Any, **options: Any) -> str:
            answer = super().say(*arguments, **options)
            write(log, settled=True)  # `say` waits for the work that it starts
            return answer

    script = import_module(f"{chapter.folder.name}.{chapter.script.stem}")
    model = llm.stand_in(script.stand_in.reply)
    with tempfile.TemporaryDirectory(prefix="lamarck-") as root:
        script.experiment(Stage(replace(model, send=partial(send_and_write, log, model)), Path(root)))


def record_lab(lab: Chapter, log: Path) -> None:
    from lamarck.core.messages import AssistantMessage, Message, Request, UserMessage
    from lamarck.demo import stage
    from lamarck.models.scripted import ScriptedModel

    def describe(message: Message) -> list[str]:
        if isinstance(message, AssistantMessage):
            return ["assistant", with_calls(message.text, ((c.name, c.parsed()) for c in message.calls))]
        return [message.source if isinstance(message, UserMessage) else "tool", message.text]

    class Model(ScriptedModel):
        def __call__(self, request: Request, on_text: Callable[[str], None]) -> AssistantMessage:
            reply = super().__call__(request, on_text)
            write_request(log, request, request.schema, reply, describe)
            return reply

    class Stage(stage.Stage):
        def part(self, title: str) -> None:
            super().part(title)
            write(log, part=f"{self._parts}. {title}", root=str(self.root))

    script = runpy.run_path(str(lab.script))
    with Stage(Model(script["script"])) as opened:
        script["experiment"](opened)


if __name__ == "__main__":
    chosen = Chapter(ROOT / sys.argv[1])
    (record_lab if chosen.is_lab else record_chapter)(chosen, Path(sys.argv[2]))
