"""Command lines as people type them, from habit or by mistake.

`lamarck "do this"` is a message. `lamarck stauts` is not, and must not cost a model call.
"""

import difflib
import re
from collections.abc import Collection, Sequence

WORD = re.compile(r"\w[\w-]*", re.ASCII)  # what could be meant as a command
SAME = {"help": "--help", "version": "--version", "-v": "--version", "-V": "--version"}
SAME |= {"resume": "--resume", "continue": "--continue"}
ELSEWHERE = {"setup": "init", "login": "init", "model": "init", "models": "init", "settings": "config"}
SAME_ACTIONS = (("list", "ls"), ("show", "get", "view"), ("remove", "delete", "forget", "unset", "rm"))
ONLY_ASK = ("-p", "--print")


def respelt(words: list[str], commands: Collection[str]) -> list[str]:
    """With other programs' names for a command or an option changed to ours."""
    match words:
        case ["help", command] if command in commands:
            return [command, "--help"]
        case [only] if only in SAME:
            return [SAME[only]]
        case [first, *_] if first not in commands and any(word in ONLY_ASK for word in words):
            return ["ask", *(word for word in words if word not in ONLY_ASK)]
    return words


def with_action(words: list[str], actions: Collection[str], *, has_default: bool) -> list[str]:
    """`lamarck sessions` lists them, `ls` is `list`, and `rm` is whatever this command calls it."""
    command, *rest = words
    if not rest or rest[0] == "--json":
        return [command, "list", *rest] if "list" in actions and not has_default else words
    same = next((names for names in SAME_ACTIONS if rest[0] in names and rest[0] not in actions), ())
    return [command, next((name for name in same if name in actions), rest[0]), *rest[1:]]


def complaint(text: Sequence[str], commands: Collection[str], *, has_options: bool) -> str:
    """Why `text`, which stands where a command should, is not taken for a message. Or nothing."""
    if not text or not WORD.fullmatch(word := text[0]):
        return ""
    typed = word.lower()
    # The longer the line, the likelier that it is a sentence: "what is this" is no slip for `chat`.
    near = [name for name in commands if sorted(name) == sorted(typed)]
    near += difflib.get_close_matches(typed, commands, 1, 0.8 if len(text) > 2 or has_options else 0.65)
    if len(text) <= 2 and typed in ELSEWHERE:
        near.insert(0, ELSEWHERE[typed])
    if not near and (len(text) > 1 or has_options):
        return ""
    advice = f"Did you mean `lamarck {near[0]}`?" if near else "`lamarck --help` lists them."
    return f'There is no command {word!r}. {advice} To say it to the agent: lamarck ask "{" ".join(text)}"'
