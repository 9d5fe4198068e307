"""The commands that the READMEs and the manual tell a reader to type.

All must parse, and a README's are also run, in order. tests/course/ and test_labs.py run the scripts.
A Chinese page needs no run of its own: scripts/translations.py checks that it has the same commands.
"""

import re
import shlex
from itertools import filterfalse, groupby

import pytest

from lamarck import __main__ as entry
from lamarck.cli.main import parse
from lamarck.models.scripted import call, last_said
from scripts.course import ROOT, chapters, is_chinese
from tests.fakes import FakeProvider
from tests.support.git import repo  # noqa: F401
from tests.support.harness import calls_then, with_reviewer
from tests.support.in_process import command  # noqa: F401

READMES = [ROOT / "README.md", *(chapter.readme for chapter in chapters())]
MANUAL = [ROOT / "CONTRIBUTING.md", *filterfalse(is_chinese, sorted(ROOT.glob("site/pages/*.md")))]
BLOCK = re.compile(r"^ *```(sh|console)\n(.*?)^ *```", re.DOTALL | re.MULTILINE)

# By their first words. Any other command must succeed with no model configured.
TALKS = re.compile(r"(chat|ask|doctor)\b")
NOT_RUN = re.compile(
    r"init$"  # it interviews the reader
    r"|demo$"  # it uses a home of its own and takes seconds, and test_learning_story.py runs it
    r"|(gateway( run)?$|top$|kanban watch|mcp serve)"  # they go on until stopped
    r"|(kanban run|skills trial|eval(?! list))"  # they need a model that can do the reader's task
)
REQUEST = "Write tidy.txt"
RULE = "Always write tests with pytest, never unittest"


def commands(text, program):
    """The arguments of each use of `program` in the shell blocks, up to a pipe, redirection or comment."""
    found = []
    for language, block in BLOCK.findall(text):
        for line in block.replace("\\\n", "").split("\n"):
            if language == "console" and not line.strip().startswith("$ "):
                continue
            lexer = shlex.shlex(line.strip().removeprefix("$ "), posix=True, punctuation_chars=True)
            lexer.whitespace_split = True
            for _, part in groupby(lexer, lambda word: bool(re.fullmatch("[|&;<>]+", word))):
                name, *arguments = part
                found += [arguments] * (name == program)
    return found


def shown(page, program):
    return commands(page.read_text("utf-8"), program)


def each(pages, program):
    showing = [page for page in pages if shown(page, program)]
    assert showing
    return pytest.mark.parametrize("page", showing, ids=lambda page: page.relative_to(ROOT).as_posix())


def parses(arguments):
    try:
        parse(entry.COMMANDS, entry.MODES, arguments)
    except SystemExit as ended:
        return not ended.code  # --help and --version exit too
    return True


def first_words(arguments):
    """The command and what follows it, without the global options."""
    words = re.sub(r"--(home|profile|workspace) \S+", "", " ".join(arguments)).strip()
    return words if words[:1].isalpha() else f"chat {words}"


def model(request):
    """It changes a file when asked, so that the commands after a conversation have work to look at."""
    if last_said(request) == REQUEST:
        return calls_then(call("write_file", path="tidy.txt", content="Tidy.\n"))(request)
    return "Understood."


def test_commands_are_found_as_a_shell_would_find_them_and_wrong_ones_do_not_parse():
    page = """
```sh
git diff | lamarck ask 'a | b' > out.txt  # lamarck is not run here
lamarck learned lsit && lamarck status \\
  --no-such-flag
```
```console
$ lamarck --version
lamarck 1.0
```"""
    found = commands(page, "lamarck")
    assert found == [["ask", "a | b"], ["learned", "lsit"], ["status", "--no-such-flag"], ["--version"]]
    assert list(map(parses, found)) == [True, False, False, True]


@each(READMES + MANUAL, "python")
def test_each_python_line_names_a_real_file(page):
    files = [arguments[0] for arguments in shown(page, "python") if not arguments[0].startswith("-")]
    assert [file for file in files if not (ROOT / file).is_file()] == []


@each(READMES + MANUAL, "lamarck")
def test_each_lamarck_line_parses(page):
    assert [shlex.join(arguments) for arguments in shown(page, "lamarck") if not parses(arguments)] == []


@each(READMES, "lamarck")
def test_a_readmes_commands_succeed_in_order(page, command, repo, monkeypatch):  # noqa: F811
    for arguments in shown(page, "lamarck"):
        words = first_words(arguments)
        if TALKS.match(words):
            script = with_reviewer(model, {RULE: ("preference", RULE)})
            with FakeProvider("openai_compat", script) as fake, monkeypatch.context() as patch:
                for name, value in fake.env.items():
                    patch.setenv(name, value)
                if words.startswith("chat"):  # --yes stands for the reader, who approves the write
                    command(*arguments, "--yes", stdin=f"{REQUEST}\n")
                else:
                    command(*arguments)
        elif not NOT_RUN.match(words):
            command(*arguments)
