"""The commands that run in the sandbox with no question, and whether they may write the workspace there.

No options are listed here, because nothing here is a guard: the sandbox is. These names only guess what a
command is for. After a wrong guess, a command fails in the sandbox or asks when it need not have.
"""

import re
from collections.abc import Collection, Iterator, Sequence
from enum import Enum
from itertools import pairwise

from lamarck.guard.permissions.programs import READERS


class Purpose(Enum):
    BUILDS = "builds or tests"  # with the workspace writable
    REPORTS = "only reports"  # with it read-only, unless the same command also builds
    LOOKS = "may only look"  # with it read-only in any case, or the model could edit files without a yes


def _names(words: str) -> frozenset[str]:
    return frozenset(word.replace("+", " ") for word in words.split())


# Each starts the program that follows its own options.
LAUNCHERS = _names(
    "env time timeout nice nohup stdbuf xargs xvfb-run uvx npx pnpx bunx uv+run uv+tool+run pipx+run "
    "poetry+run pdm+run pipenv+run hatch+run rye+run pixi+run conda+run mamba+run micromamba+run pyenv+exec "
    "mise+exec npm+exec pnpm+exec pnpm yarn+run yarn bun+x bundle+exec"
)
BUILDERS = _names(
    "pytest py.test unittest doctest nose2 tox nox coverage mypy pyright basedpyright ty pyrefly ruff flake8 "
    "pylint pyflakes pycodestyle pydocstyle bandit black isort codespell lint-imports py_compile compileall "
    "sphinx-build jest vitest mocha ava tsc vue-tsc eslint prettier biome oxlint stylelint webpack rollup "
    "esbuild rustc rustfmt gofmt golangci-lint staticcheck gcc clang cc javac ctest shellcheck rspec rubocop "
    "phpunit phpstan node+--test node+--check cmake+--build npm+t"
) | {"g++", "clang++", "c++"}
# What one of these does depends on the task that it is given: `npm test` builds, and `npm publish` does not.
TASK_RUNNERS = _names(
    "make ninja just task npm pnpm yarn bun deno turbo nx vite next playwright cargo go mvn mvnw gradle "
    "gradlew bazel meson dotnet swift zig mix rake rails composer uv poetry pdm hatch mkdocs manage.py "
    "setup.py sbt cabal stack dart flutter"
)
RUN_A_TASK = ("npm", "pnpm", "yarn", "bun", "turbo", "pdm", "hatch")  # `cargo run` runs the program
TASK = re.compile(
    r":?(?:\w+[-_:])?(?:tests?|lint|check|type-?check|build|compile|verify|vet|clippy|fmt|format|coverage|"
    r"bench|nextest|assemble|package|analyze|all)(?:[-_:A-Z][\w:-]*)?"
)
TEST_SCRIPT = re.compile(r"(?:run[-_]?)?(?:tests?|lint|checks?)(?:_\w+)?(?:\.\w+)?|[\w-]+[_.]test\.\w+")
REPORTS = re.compile(
    r"""(?: (?:uv[ ])?pip[ ](?:list|show|freeze|check) | (?:p?npm|yarn)[ ](?:ls|list|why|explain)
          | poetry[ ](?:show|env[ ]info) | (?:uv|cargo)[ ]tree | cargo[ ]metadata | pydoc | json\.tool
          | go[ ](?:list|env|doc|version) | pyenv[ ](?:versions?|which)
        ) (?! .*[ ](?:--outdated|--uptodate|-[ouw])\b ) (?:[ ].*)?  # those need the network, or write
    | \S+ (?:[ ][a-z-]+)? [ ]--(?:version|help) | \S+[ ]-(?:V|version)
    | (?:source|\.)[ ]\S*/activate
    """,
    re.DOTALL | re.VERBOSE,
)
# Each interpreter, and the options with which it takes its program from the command line.
SHELLS = dict.fromkeys(("bash", "sh"), "-[a-z]*c")
INTERPRETERS = {"python": "-[a-zA-Z]*c", "node": "-[pe]+|--eval|--print", "ruby": "-e", **SHELLS}
FILTERS = _names(
    "awk gawk cat cut diff du egrep fgrep file find grep head hexdump jq ls nl od rg sed stat strings wc xxd"
)
# With one of these a filter is meant to write, so it asks at once and does not have to fail first.
WRITES = {"sed": r"-[a-zA-Z]*i.*|--in-place.*", "find": r"-(?:delete|fprint\w*|fls|ok\w*)"}
MAX_LAUNCHERS = 4
MAX_GUESSES = 6


def purpose_of(argv: Sequence[str], scratch: Collection[str] = (), depth: int = 0) -> Purpose | None:
    """`scratch` names the files that the same command writes in the sandbox's own /tmp."""
    if not argv or depth > MAX_LAUNCHERS:
        return None
    is_a_file = "/" in argv[0]  # `./ls` is not the ls that we know
    name, *rest = argv = [plain_name(argv[0]), *argv[1:]]
    if REPORTS.fullmatch(" ".join(argv)):
        return Purpose.REPORTS
    if name in FILTERS or (depth and name in READERS):
        return Purpose.LOOKS if not is_a_file and _only_filters(name, rest, depth) else None
    if _start_in(BUILDERS, argv) or (name in TASK_RUNNERS and _is_a_build_task(name, rest)):
        return Purpose.BUILDS
    if length := _start_in(LAUNCHERS, argv):
        found = (purpose_of(command, scratch, depth + 1) for command in _launched(argv[length:]))
        return next(filter(None, found), None)
    if name in INTERPRETERS:
        return _of_interpreter(name, rest, scratch, depth)
    return Purpose.BUILDS if TEST_SCRIPT.fullmatch(name) and name != "test" else None


def plain_name(program: str) -> str:
    return re.sub(r"^(python|pip)[\d.]*$", r"\1", program.rpartition("/")[2])


def _start_in(names: Collection[str], argv: Sequence[str]) -> int:
    """How many words at the start of `argv` make one of `names`."""
    return next((n for n in (3, 2, 1) if len(argv) >= n and " ".join(argv[:n]) in names), 0)


def _of_interpreter(name: str, rest: Sequence[str], scratch: Collection[str], depth: int) -> Purpose | None:
    for position, (before, word) in enumerate(pairwise(["", *rest])):
        if word == "-m" and name == "python":
            module = rest[position + 1 :]
            return Purpose.BUILDS if module[:1] == ["build"] else purpose_of(module, scratch, depth + 1)
        if re.fullmatch(INTERPRETERS[name], word) or word == "-":
            return None if name in SHELLS else Purpose.LOOKS
        if not word.startswith("-") and before not in ("-W", "-X"):  # the script
            return Purpose.LOOKS if word in scratch else purpose_of(rest[position:], scratch, depth + 1)
    return None if name in SHELLS else Purpose.LOOKS  # the program comes on its input


def _launched(words: Sequence[str]) -> Iterator[Sequence[str]]:
    """Where the command may start among a launcher's arguments. A word after an option may be its value."""
    doubtful = []
    for position, (before, word) in enumerate(pairwise(["", *words])):
        if re.match(r"-|\w+=|[\d.]+[smh]?$", word):
            continue
        if not _may_take_a_value(before):
            yield words[position:]
            break
        doubtful.append(position)
    yield from (words[position:] for position in doubtful[:MAX_GUESSES])


def _is_a_build_task(name: str, words: Sequence[str]) -> bool:
    for before, word in pairwise(["", *words]):
        if TASK.fullmatch(word):
            return True
        if re.match(r"[-+]|\w+=|(?:\d+|clean|run-script)$", word) or (word == "run" and name in RUN_A_TASK):
            continue
        if not _may_take_a_value(before) or (name == "make" and before not in ("-C", "-f")):
            return False
    return name in ("make", "ninja") and "clean" not in words


def _only_filters(name: str, words: Sequence[str], depth: int) -> bool:
    if name in WRITES and any(re.fullmatch(WRITES[name], word) for word in words):
        return False
    started = [
        words[at + 1 :] for at, word in enumerate(words) if name == "find" and word.startswith("-exec")
    ]
    return len(started) <= 1 and all(purpose_of(one, (), depth + 1) is Purpose.LOOKS for one in started)


def _may_take_a_value(word: str) -> bool:
    return word.startswith("-") and word != "--" and "=" not in word
