"""A tool call and its result, each in one line, and a preview as lines to draw."""

import json
import re

from rich.text import Text

from lamarck.cli.terminal.output import safe
from lamarck.core.messages import ToolCall, ToolResult
from lamarck.tools.workspace import MARKER

DIFF_STYLES = {"+": "green", "-": "red", "@": "cyan"}
LAST_LINES = 40  # where a command says how it went
EXIT_CODE = re.compile(r"\[(exit code \d+)\]")
# What a person looks for in a command's output, best first. Only the screen goes by these.
FAILURES = re.compile(r"\b[1-9]\d* (?:failed|failing|errors?)\b|\bFAILED \(|^# fail [1-9]")
COMPLAINT = re.compile(r"^(?!make\S*: \*\*\*).*(?:error|fail|fatal|denied|not found|no such)", re.IGNORECASE)
PASSES = re.compile(r"\b[1-9]\d* (?:passed|passing)\b")


def describe_call(call: ToolCall) -> str:
    arguments = call.parsed() or {}
    if "path" in arguments and "pattern" not in arguments:
        arguments = {"path": arguments["path"]}
    words = (
        value if isinstance(value, str) else f"{name}={json.dumps(value, ensure_ascii=False)}"
        for name, value in arguments.items()
    )
    return " ".join(" ".join([call.name, *words])[:400].split())


def describe_result(result: ToolResult) -> str:
    """The line that tells most. Our own notes to the model are shown only when there is nothing else."""
    if result.outcome == "interrupted":
        return "Interrupted."
    lines = [line.strip() for line in result.text.split("\n") if line.strip()] or [""]
    lines = [line for line in lines if not MARKER.fullmatch(line)] or lines
    if result.outcome != "ok" and (code := EXIT_CODE.fullmatch(lines[-1])):
        if not (output := lines[:-1]):
            return code[1]
        return f"{_last(FAILURES, output) or _last(COMPLAINT, output) or output[-1]} ({code[1]})"
    if result.name in ("bash", "exec") and result.outcome == "error":  # what stopped it follows its output
        return lines[-1]
    if result.name == "bash" and (tally := _last(FAILURES, lines) or _last(PASSES, lines)):
        return tally
    more = len(lines) - 1
    return lines[0] + (f" (+{more} line{'s' * (more > 1)})" if more else "")


def _last(pattern: re.Pattern[str], lines: list[str]) -> str:
    return next((line.strip("= ") for line in reversed(lines[-LAST_LINES:]) if pattern.search(line)), "")


def is_edit(call: ToolCall) -> bool:
    from lamarck.tools.files import WRITERS  # the first prompt is drawn before any tool is imported

    return call.name in WRITERS


def is_diff(preview: str) -> bool:
    return preview.startswith("--- ")


def barred(preview: str) -> list[Text]:
    """A diff in its colours, or a command in bold, behind a bar that sets it apart from our words."""
    return [
        Text.assemble(("  │ ", "dim"), (line, DIFF_STYLES.get(line[:1], "") if is_diff(preview) else "bold"))
        for line in safe(preview).rstrip("\n").split("\n")
    ]
