"""A shell command, taken apart.

We understand a small language: simple commands with fixed words, joined by `|`, `&&`, `||` and `;`, with
redirections. Anything else is reported as a puzzle. The commands inside a puzzle are still collected, since
a puzzle may be approved, and what is denied must not get through inside it.

Tree-sitter is not bash, and where they disagree bash is right. So we take only the tree's shape from it,
read each word again ourselves, and check that it skipped nothing but spaces.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from glob import escape
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tree_sitter import Language, Node

MAX_PIPES = 2_000  # with here-documents. On either, the parser's time or memory grows with the square
MAX_READ_BYTES = 1_000_000  # a command inside others is read once as a word of each
JOINERS = {"program", "list", "pipeline", "subshell", "redirected_statement", "negated_command"}
SIGNS = {"|", "|&", "&&", "||", ";", "(", ")", "!", "comment"}
IN_BACKGROUND = "leaves a process in the background"
UNREADABLE = "is not shell syntax that I can read"
MISSPACED = "is spaced in a way that bash may read differently"
PUZZLES = {
    "&": IN_BACKGROUND,
    "heredoc_redirect": "feeds in a here-document",
    "variable_assignment": "sets a variable",
    "declaration_command": "sets a variable",
}
PIECE = re.compile(
    r"""'(?P<single>[^']*)'
    | "(?P<double>(?:[^"\\$`]|\\.|\$(?="))*+)"
    | \\(?P<escaped>.)
    | (?P<bare>[^\s'"\\$`;&|<>()]+)""",
    re.VERBOSE | re.DOTALL,
)
BETWEEN_WORDS = re.compile(rb"[ \t](?:[ \t]|\\\n)*")
BETWEEN_COMMANDS = re.compile(rb"(?:[ \t]\\\n|[ \t\n])*")
DASH_BEFORE_HEREDOC = re.compile(rb"(?<= )-(?= <<)")  # tree-sitter trips over `python - <<EOF | tail`
QUOTED_TEXT = re.compile(
    r""""\$\(cat << ?(['"])(?P<end>\w+)\1\n(?P<text>.*)\n(?P=end)\n[ \t]*\)\"""", re.DOTALL
)
PLAIN_BRACKETS = re.compile(r"""(?<!\\)\([^()'"`\\#\n]*\)""")
USER_FOLDER = re.compile(r"^(?:~|\$HOME|\$\{HOME\})(?=/|$)")


@dataclass(frozen=True)
class Word:
    text: str  # without its quotes; a best guess if it is not `fixed`
    fixed: bool = True  # False if bash works it out when it runs, as with $X
    glob: str = ""  # the pattern, if bash will replace it with the names of files


@dataclass
class SimpleCommand:
    """One program, and what it is given."""

    text: str
    variables: list[str] = field(default_factory=list)  # the NAME of each NAME=value in front
    words: list[Word] = field(default_factory=list)


@dataclass
class Script:
    parts: list[SimpleCommand] = field(default_factory=list)
    reads: list[Word] = field(default_factory=list)  # < file
    writes: list[Word] = field(default_factory=list)  # > file
    puzzles: list[tuple[str, str]] = field(default_factory=list)  # some text, and why we cannot judge it
    too_much: bool = False  # we gave up, so the lists above are not whole


def parse(command: str) -> Script:
    from tree_sitter import Parser

    if command.count("|") + command.count("<<") > MAX_PIPES:
        return Script(too_much=True)
    source, read = command.encode(errors="replace"), 0
    root = Parser(_bash()).parse(source).root_node
    script = Script()
    if root.has_error or re.search(r"[\x00-\x08\x0b-\x1f\x7f]", command):
        script.puzzles.append((command, UNREADABLE))
    if root.has_error and DASH_BEFORE_HEREDOC.search(source):
        source = DASH_BEFORE_HEREDOC.sub(b" ", source)
        root = Parser(_bash()).parse(source).root_node
    edges = source[: root.start_byte] + source[root.end_byte :]
    if not BETWEEN_COMMANDS.fullmatch(edges):
        script.puzzles.append((command, MISSPACED))
    waiting = [(root, True)]  # a list and not recursion, so that no nesting is too deep
    while waiting:
        node, in_the_open = waiting.pop()
        read += (node.end_byte - node.start_byte) * (node.type in ("command", "file_redirect"))
        if read > MAX_READ_BYTES:
            return Script(too_much=True)
        texts = {one: text for one in node.children if (text := _quoted_text(one, source)) is not None}
        if node.type == "command":
            script.parts += [SimpleCommand("cat", words=[Word("cat")])] * bool(texts)
            script.parts.append(_part(node, script, texts))
        elif node.type == "file_redirect":
            _redirect(node, script)
        elif in_the_open and node.type not in JOINERS | SIGNS:
            why = PUZZLES.get(node.type, "is more than a list of plain commands")
            script.puzzles.append((_text(node), why))
        if in_the_open and not _well_spaced(node, source):
            script.puzzles.append((_text(node), MISSPACED))
        for child in reversed(node.children):
            if child in texts:
                continue
            waiting.append((child, in_the_open and (node.type in JOINERS or child.type == "file_redirect")))
    return script


def word_of(raw: str) -> Word:
    """One word as bash would hand it to a program."""
    text = glob = bare = ""
    position = 0
    while piece := PIECE.match(raw, position):
        position, kind = piece.end(), str(piece.lastgroup)
        value = re.sub(r'\\([$`"\\])|\\\n', r"\1", piece[kind]) if kind == "double" else piece[kind]
        value = "" if (kind, value) == ("escaped", "\n") else value
        text += value
        glob += value if kind == "bare" else escape(value)
        bare += value if kind == "bare" else "_"
    if bare == "~" or bare.startswith("~/"):
        text, glob = str(Path.home()) + text[1:], escape(str(Path.home())) + glob[1:]
    # Braces, ~name and [sets] expand in ways that we would only get nearly right.
    elif re.search(r"^[~#]|[=:]~", bare):
        return Word(text, fixed=False)
    if position < len(raw) or "[" in bare or ("{" in bare and re.search(r",|\.\.", bare)):
        return Word(with_user_folder(re.sub(r"""\$(?=['"])|['"\\]""", "", raw)), fixed=False)
    return Word(text, glob=glob if re.search(r"[*?]", bare) else "")


def with_user_folder(text: str) -> str:
    return USER_FOLDER.sub(lambda _: str(Path.home()), text)


def loose_commands(text: str) -> Iterator[list[str]]:
    """Runs of words in text that is not ours to parse: a Python program, or a string for `bash -c`.

    This finds what is written out plainly, and is only ever used to make a verdict stricter.
    """
    text = re.sub(r"(?<=[,\[(\\])\s*\n|\\[nt]", " ", text.replace("${HOME}", "$HOME"))
    for line in re.split(r"[\n;|&()`]", text):
        yield [with_user_folder(word) for word in re.findall(r"""[^\s'"\\,\[\]{}<>]+""", line)]


def _quoted_text(node: "Node", source: bytes) -> str | None:
    """The text of an argument written as `"$(cat <<'EOF' … EOF)"`, if every bash reads it as just that.

    The bash of macOS looks for the closing bracket without knowing of here-documents. So no bracket in the
    text, or after it, may be one that could be taken for it.
    """
    is_argument = node.type == "string" and node.parent is not None and node.parent.type == "command"
    if not is_argument or not (found := QUOTED_TEXT.fullmatch(_text(node))):
        return None
    text = found["text"]
    may_end_early = f"\n{found['end']}" in f"\n{text}" or "\\\n" in f"{text}\n"
    if may_end_early or ")" in PLAIN_BRACKETS.sub("", text) or source.find(b")", node.end_byte) >= 0:
        return None
    return text.rstrip("\n")


def _part(node: "Node", script: Script, texts: "dict[Node, str]") -> SimpleCommand:
    part = SimpleCommand(_text(node))
    for child in node.children:
        if child.type == "variable_assignment":
            name, _, value = _text(child).partition("=")
            part.variables.append(name if word_of(value).fixed else f"{name}=…")
        elif child.type == "herestring_redirect":
            script.puzzles.append((_text(child), "feeds in a here-string"))
        elif child.type != "file_redirect":
            part.words.append(Word(texts[child]) if child in texts else word_of(_text(child)))
    return part


def _redirect(node: "Node", script: Script) -> None:
    found = re.match(r"\d?(&>>|&>|>>|>&|>\||<&|>|<)[ \t]*", _text(node))
    targets = [word_of(_text(child)) for child in node.children_by_field_name("destination")]
    if not found or len(targets) != 1 or not targets[0].fixed or targets[0].glob:
        script.puzzles.append((_text(node), "is a redirection that I cannot follow"))
    if script.parts:  # in `rm >/dev/null -rf x`, the tree counts the options as destinations
        script.parts[-1].words += targets[1:]
    for target in targets[:1]:
        sign = found[1] if found else ">"
        if target.text != "/dev/null" and not (sign in (">&", "<&") and target.text in ("0", "1", "2")):
            (script.reads if sign == "<" else script.writes).append(target)


def _well_spaced(node: "Node", source: bytes) -> bool:
    for left, right in pairwise(node.children):
        gap = source[left.end_byte : right.start_byte]
        if right.type == "file_redirect" or node.type == "file_redirect":
            plain = not gap.strip(b" \t")
        elif node.type == "command":
            plain = bool(BETWEEN_WORDS.fullmatch(gap))
        elif not gap and right.type == "comment":  # to bash, a # that touches a word is part of it
            plain = False
        else:
            plain = bool(BETWEEN_COMMANDS.fullmatch(gap))
        if not plain:
            return False
    return True


def _text(node: "Node") -> str:
    return (node.text or b"").decode(errors="replace")


@cache
def _bash() -> "Language":
    import tree_sitter_bash
    from tree_sitter import Language

    return Language(tree_sitter_bash.language())
