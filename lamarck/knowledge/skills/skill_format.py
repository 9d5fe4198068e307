"""SKILL.md, the Agent Skills format: YAML front matter, then instructions in Markdown.

We write only what the strictest reader accepts, and read whatever a person could reasonably have meant.
"""

import json
import re
import unicodedata
from dataclasses import dataclass
from pathlib import Path

from lamarck.core.errors import LamarckError
from lamarck.knowledge.memory.notes import one_line
from lamarck.storage.instruction_files import FRONT_MATTER as FRONT_MATTER
from lamarck.storage.text import read_text, scrub

MAX_NAME = 64
MAX_DESCRIPTION = 1024
MAX_SKILL_BYTES = 256 * 1024
MAX_FRONT_MATTER = 16 * 1024

FIELD = re.compile(r"^(\w[\w-]*)[ \t]*[:：](.*(?:\n[ \t]+.*)*)", re.MULTILINE)
# Lines of `key: value` with no escapes, comments or nesting, as most front matter is.
PLAIN = re.compile(r'(?:[a-z-]+: (?:"[^"\\\n]*"|\w[^#\n]*)\n)+')
VALID_NAME = re.compile(r"[^\W_]+(?:-[^\W_]+)*")


@dataclass(frozen=True)
class Skill:
    name: str
    description: str
    body: str
    file: Path
    only_by_user: bool = False  # `disable-model-invocation`: the model is not told of it


def load(file: Path) -> Skill:
    text = scrub(read_text(file, MAX_SKILL_BYTES).plain)
    if not (front := FRONT_MATTER.match(text)) or len(front[1]) > MAX_FRONT_MATTER:
        raise LamarckError("it does not start with a name and a description between two `---` lines")
    fields = _fields(front[1])
    if not (description := one_line(fields.get("description", ""))):
        raise LamarckError("its front matter has no `description:` line")
    if not (name := slug(fields.get("name", "")) or slug(file.parent.name)):
        raise LamarckError("its front matter has no `name:` line")
    only_by_user = fields.get("disable-model-invocation", "").lower().startswith(("true", "yes", "on", "1"))
    return Skill(name, description[:MAX_DESCRIPTION], text[front.end() :].strip(), file, only_by_user)


def split(text: str) -> tuple[dict[str, str], str]:
    """The front matter of any Markdown file, if it has some, and the rest."""
    if (front := FRONT_MATTER.match(text)) and len(front[1]) <= MAX_FRONT_MATTER:
        return (fields, text[front.end() :].strip()) if (fields := _fields(front[1])) else ({}, text)
    return {}, text


def _fields(front: str) -> dict[str, str]:
    # To YAML, "description: Use when: ..." is an error or a mapping. There is no doubt what it means.
    fields = {key.lower(): _unquoted(value.strip().lstrip("|>-")) for key, value in FIELD.findall(front)}
    if PLAIN.fullmatch(f"{front}\n") and front.replace("\n", "").isprintable():
        return fields  # YAML would agree, and take a second over a thousand skills to say so
    import yaml

    try:
        parsed = yaml.load(front, yaml.BaseLoader)  # all strings: a skill may be called "no" or "1.10"
    except (yaml.YAMLError, RecursionError, ValueError, OverflowError):  # the last two: "\UFFFFFFFF"
        parsed = None
    if isinstance(parsed, dict):
        fields |= {key.lower(): value for key, value in parsed.items() if isinstance(value, str)}
    return fields


def _unquoted(value: str) -> str:
    value = value.strip()
    return value[1:-1] if value[:1] + value[-1:] in ('""', "''", "“”") else value


def slug(name: str) -> str:
    return re.sub(r"[\W_]+", "-", unicodedata.normalize("NFKC", name).lower())[:MAX_NAME].strip("-")


def checked_name(name: str) -> str:
    """A name becomes a folder. Capitals and spaces are tidied; anything that looks like a path is refused."""
    if re.search(r"[/\\]|\.\.", name) or not VALID_NAME.fullmatch(tidy := slug(name)):
        raise LamarckError(f"{name[:MAX_NAME]!r} is not a skill name: use letters, digits and hyphens.")
    return tidy


def render(name: str, description: str, body: str) -> str:
    printable = "".join(filter(str.isprintable, one_line(description))).strip() or name
    safe = re.sub("-{3,}", "—", printable)[:MAX_DESCRIPTION]  # some readers split on `---` wherever it is
    name, safe = (json.dumps(value, ensure_ascii=False) for value in (name, safe))
    return f"---\nname: {name}\ndescription: {safe}\n---\n\n{body.strip()}\n"
