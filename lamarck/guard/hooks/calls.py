"""One hook: how it is declared, what it is told, and what it may answer.

A command and a function get the same JSON object and give the same answers. Anything else that comes back is
a failure, a misspelt key included: ignored, `{"blok": ...}` would be a guard that has never guarded anything.
"""

import json
import os
import re
import runpy
import shlex
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from copy import deepcopy
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal, Self, get_args

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from lamarck.core.errors import Cancelled, LamarckError, Refused
from lamarck.core.messages import Json
from lamarck.core.tools import explain
from lamarck.guard.hooks import claude_code
from lamarck.storage.config import Settings
from lamarck.tools import shell

Point = Literal[
    "session_start",
    "session_end",
    "pre_tool_use",
    "post_tool_use",
    "pre_compact",
    "post_compact",
    "stop",
    "notification",
]
POINTS: tuple[Point, ...] = get_args(Point)
Function = Callable[[Json], object]

MAY_ANSWER: dict[Point, set[str]] = {
    "session_start": {"context"},
    "pre_tool_use": {"block", "ask", "arguments", "context"},
    "post_tool_use": {"block", "context"},
    "pre_compact": {"block"},
    "post_compact": {"context"},
    "stop": {"block"},
}
TOOL_PATTERN = re.compile(r"\s*[A-Za-z0-9_*?!\[\]-]+\s*")
SECONDS = 30
BLOCKS = 2  # the exit code. Not 1, which is how a script that has crashed exits
MAX_ANSWER_BYTES = 2_000_000
MAX_WORDS_CHARS = 4_000
INSIDE = "LAMARCK_HOOK"  # in a command's environment: the point that it runs at


class HookDeclaration(BaseModel):
    """One `[[hooks.POINT]]` table."""

    model_config = ConfigDict(extra="forbid", frozen=True)
    command: str = ""
    function: str = Field("", pattern=r"^(.+:\w+)?$")  # package.module:name, or file.py:name
    match: str = Field("*", min_length=1)
    timeout: float = Field(SECONDS, gt=0, le=600)

    @model_validator(mode="after")
    def _one_of_the_two(self) -> Self:
        if bool(self.command.strip()) == bool(self.function):
            raise ValueError("a hook needs a command or a function, and not both")
        return self


class HookSettings(Settings):
    table = "hooks"
    session_start: list[HookDeclaration] = Field(
        [], description="Hooks run before a conversation's first turn."
    )
    session_end: list[HookDeclaration] = Field([], description="Hooks run when a conversation ends.")
    pre_tool_use: list[HookDeclaration] = Field(
        [], description="Hooks that may block or rewrite a tool call."
    )
    post_tool_use: list[HookDeclaration] = Field([], description="Hooks that see a call's result.")
    pre_compact: list[HookDeclaration] = Field(
        [], description="Hooks run before a conversation is summarised."
    )
    post_compact: list[HookDeclaration] = Field([], description="Hooks that may add to the summary.")
    stop: list[HookDeclaration] = Field([], description="Hooks that may send the model back to work.")
    notification: list[HookDeclaration] = Field(
        [], description="Hooks run for a request for approval, or a notice."
    )
    max_send_backs: int = Field(
        3, ge=0, le=20, description="How many times in a turn stop hooks may send the model back to work."
    )


class Answer(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, strict=True)
    block: str | None = None  # the reason
    ask: str | None = None  # why a person must approve the call
    arguments: Json | None = None  # these replace the call's arguments of the same names
    context: str | None = None  # for the model to read


class Failed(LamarckError):
    """A hook gave no usable answer."""


@dataclass(frozen=True)
class Hook:
    point: Point
    declared: HookDeclaration
    source: str  # the file that declares it
    base: Path  # where a `file.py:name` is looked for
    folder: Path | None = None  # where a command runs, if not in the workspace
    function: Function | None = None  # when a program gave us the function itself

    def __post_init__(self) -> None:
        """A guard whose pattern can name no tool would look as if it worked."""
        patterns = self.declared.match.split("|")
        if self.point.endswith("tool_use") and not all(map(TOOL_PATTERN.fullmatch, patterns)):
            raise LamarckError(
                f"In {self.source}, match = {self.declared.match[:80]!r} can name no tool. It is not a "
                "regular expression: write names, with * for any text and | between them."
            )

    @property
    def name(self) -> str:
        return " ".join((self.declared.command or self.declared.function).split())[:80]

    def ask(self, event: Json, workspace: Path, cancel: threading.Event) -> Answer:
        if self.declared.command:
            return self._understand(self._run(event, self.folder or workspace, cancel), event)
        return self._understand(self._call(event, cancel), event)

    def _run(self, event: Json, folder: Path, cancel: threading.Event) -> object:
        with TemporaryDirectory() as scratch:
            errors = Path(scratch) / "stderr"  # kept apart, so that a warning is never read as an answer
            finished = shell.run(
                shell.bash_argv(f"exec 2>{shlex.quote(errors.as_posix())}; {self.declared.command}"),
                folder,
                timeout=self.declared.timeout,
                cancel=cancel,
                env=os.environ
                | {INSIDE: self.point, "PYTHONDONTWRITEBYTECODE": "1", "CLAUDE_PROJECT_DIR": str(folder)},
                stdin=json.dumps(event, ensure_ascii=False).encode(errors="backslashreplace").decode() + "\n",
                max_chars=MAX_ANSWER_BYTES,
            )
            said, complaint = finished.output.strip(), _end_of(errors)
        if finished.code is None:
            raise Failed(self._late())
        if finished.code == BLOCKS:
            return {"block": complaint or said}
        if finished.code:
            fix = " Give it the run bit, with chmod +x." * (finished.code == 126)
            raise Failed(f"it exited with {finished.code}. {complaint[-300:]}".rstrip(". ") + f".{fix}")
        if not said.startswith("{") or self.point not in MAY_ANSWER:
            return said
        try:
            return json.loads(said)
        except (ValueError, RecursionError):
            raise Failed("what it printed is not one JSON object.") from None

    def _call(self, event: Json, cancel: threading.Event) -> object:
        """On a thread, which cannot be killed. When its time is up we only stop waiting for it."""
        outcome: Future[object] = Future()

        def call() -> None:
            try:
                outcome.set_result(
                    (self.function or _load(self.declared.function, self.base))(deepcopy(event))
                )
            except Refused as refusal:
                outcome.set_result({"block": str(refusal)})
            except BaseException as error:  # `sys.exit` too
                outcome.set_exception(Failed(f"it raised {type(error).__name__}: {str(error)[:300]}."))

        threading.Thread(target=call, daemon=True).start()
        deadline = time.monotonic() + self.declared.timeout
        while not wait([outcome], shell.POLL_SECONDS).done:
            if cancel.is_set():
                raise Cancelled
            if time.monotonic() > deadline:
                raise Failed(self._late())
        return outcome.result()

    def _understand(self, said: object, event: Json) -> Answer:
        allowed = MAY_ANSWER.get(self.point, set())
        if said in (None, "") or not allowed:
            return Answer()
        if isinstance(said, str) and self.point != "pre_tool_use":  # there, "DENIED" must not pass for a yes
            return Answer(context=said if "context" in allowed else None)
        said = claude_code.answer(said, event) if isinstance(said, dict) else said
        if not isinstance(said, dict) or said.keys() - allowed:
            keys = ", ".join(sorted(allowed))
            raise Failed(f"it answered {str(said)[:100]!r}. Answer nothing, or an object with only: {keys}.")
        try:
            json.dumps(said)
            return Answer.model_validate(said)
        except ValidationError as error:
            raise Failed(f"its answer is wrong at {explain(error)}.") from None
        except (TypeError, ValueError) as error:
            raise Failed(f"its answer is not JSON: {error}.") from None

    def _late(self) -> str:
        return f"it took over {self.declared.timeout:g} s. Make it quicker, or raise its timeout."


def hooks_in(settings: HookSettings, source: Path, base: Path, folder: Path | None = None) -> list[Hook]:
    return [
        Hook(point, declared, str(source), base, folder)
        for point in POINTS
        for declared in getattr(settings, point)
    ]


def _load(reference: str, base: Path) -> Function:
    where, _, name = reference.rpartition(":")
    if where.endswith(".py"):
        file = base / Path(where).expanduser()
        names = _run_file(file, file.read_bytes())
    else:
        names = vars(import_module(where))
    if not callable(function := names.get(name)):
        raise LookupError(f"{where} has no function {name}")
    return function  # type: ignore[no-any-return]


@cache
def _run_file(file: Path, content: bytes) -> Json:
    """Once for each `content`. An import would leave a __pycache__ behind, and miss later edits."""
    return runpy.run_path(str(file))


def _end_of(file: Path) -> str:
    if not file.exists():
        return ""
    with file.open("rb") as opened:
        opened.seek(max(file.stat().st_size - MAX_WORDS_CHARS, 0))
        return opened.read(MAX_WORDS_CHARS).decode(errors="replace").strip()
