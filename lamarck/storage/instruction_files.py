"""Which files hold a folder's instructions for agents, under the names that other agents gave them.

The prompt reads these files and the guards protect them, so both ask here.
"""

import os
import re
from contextlib import suppress
from pathlib import Path

from lamarck.storage.text import Unreadable, read_text

MAX_BYTES = 1024 * 1024
MAX_INCLUDED, MAX_MENTIONS = 50, 1_000
USUAL = ("agents.md", "claude.md", "claude.local.md", ".hermes.md", "hermes.md")
OVERRIDE = "agents.override.md"  # takes the place of AGENTS.md
OTHERWISE = ("gemini.md", ".cursorrules")  # beside one of the usual files, these are nearly always copies
COPILOT = ".github/copilot-instructions.md"  # the guards know only its name, so it may lead to no other file
CLAUDE_FOLDER, CURSOR_FOLDER = ".claude", ".cursor"
CODE = re.compile(r"```.*?(?:```|\Z)|`[^`\n]*`", re.DOTALL)
INCLUDE = re.compile(r"(?<!\S)@((?:\\ |[^\s#,;)，。；）])+)")
FRONT_MATTER = re.compile(r"\s*---[ \t]*\n(.*?)\n[ \t]*(?:---|\.\.\.)[ \t]*(?:\n|\Z)", re.DOTALL)
PATHS = re.compile(r"^(?:paths|globs)[ \t]*:(.*(?:\n[ \t-].*)*)", re.MULTILINE)
PATTERN = re.compile(r"""(?:\{[^{}\n]*\}|[^\s,"'])+""")


def in_folder(folder: Path) -> list[Path]:
    here, claudes = _by_name(folder), _by_name(folder / CLAUDE_FOLDER)
    names = (OVERRIDE, *USUAL[1:]) if OVERRIDE in here else USUAL
    files = [here[name] for name in names if name in here]
    files += [claudes["claude.md"]] if "claude.md" in claudes else []
    if files := files + _rules(claudes.get("rules"), "*.md", folder):
        return files
    cursors = _rules(_by_name(folder / CURSOR_FOLDER).get("rules"), "*.mdc", folder)
    copilots = [file for file in [folder / COPILOT] if os.path.lexists(file) and not file.is_symlink()]
    return [here[name] for name in OTHERWISE if name in here] + cursors + copilots


def _rules(rules: Path | None, pattern: str, folder: Path) -> list[Path]:
    """A link to somewhere else is not searched: it could lead to /."""
    if rules and Path(os.path.realpath(rules)).is_relative_to(os.path.realpath(folder)):
        return sorted(rules.rglob(pattern))
    return [rules] if rules else []


def mentioned(file: Path, text: str) -> list[Path]:
    """What `@path` names outside code, as in Claude Code. It may be no file: `@alice`, `@types/node`."""
    words = (
        word.replace("\\ ", " ").rstrip(".:") for word in INCLUDE.findall(CODE.sub(" ", text))[:MAX_MENTIONS]
    )
    paths = (file.parent / os.path.expanduser(word) for word in words if word.isprintable())  # noqa: PTH111
    return [Path(os.path.normpath(path)) for path in paths]


def with_included(file: Path) -> list[Path]:
    """`file`, the Markdown files that it includes, and those that they include. They need not exist yet."""
    found = [file]
    for one in () if file.match(COPILOT) else found:
        with suppress(Unreadable):
            for path in mentioned(one, read_text(one, MAX_BYTES).plain):
                if is_markdown(path) and path not in found and len(found) <= MAX_INCLUDED:
                    found.append(path)
    return found


def is_markdown(path: Path) -> bool:
    return path.suffix.lower() == ".md"


def split_rule(text: str) -> tuple[list[str], str]:
    """The patterns in a rule's `paths:` or `globs:`, if it has any, and the rule without them."""
    front = FRONT_MATTER.match(text)
    if not front or not (field := PATHS.search(front[1])):
        return [], text
    listed = re.sub(r"(?m)^\s*-\s|\s#.*", " ", field[1]).strip().removeprefix("[").removesuffix("]")
    return PATTERN.findall(listed), text[front.end() :].strip()


def _by_name(folder: Path) -> dict[str, Path]:
    try:
        return {name.lower(): folder / name for name in sorted(os.listdir(folder), reverse=True)}  # noqa: PTH208
    except (OSError, ValueError):
        return {}
