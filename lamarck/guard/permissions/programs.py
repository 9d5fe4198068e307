"""The programs that run with no question and no sandbox, and the options with which they may.

A name is not enough: `sort -o` writes, `find -delete` deletes and `rg --pre` runs a program. Each entry
lists the options that are harmless. Any other, even one added next year, gets the sandbox or a question.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise


@dataclass(frozen=True)
class KnownUsage:
    letters: str = ""  # short options, as getopt lists them: "n:" may have a value attached
    words: str = ""  # whole options, with or without =value; `--name=` must have it
    operands: str = "(?s:.*)"  # a pattern for the other words, each followed by a NUL
    opens: bool = True  # whether those words may be files that it reads

    def objection(self, arguments: Sequence[str]) -> str:
        """A word after `--` must pass as an option too, since the `--` may be some option's value."""
        for word in arguments:
            if _is_option(word) and not self._knows(word):
                return f"has an option, {word}, that I do not know to be harmless"
        if not re.fullmatch(self.operands, "".join(f"{word}\0" for word in operands(arguments))):
            return "has arguments that I do not know to be harmless"
        return ""

    def _knows(self, option: str) -> bool:
        name, sign, _ = option.partition("=")
        if option == "--" or {name, name + sign} & set(self.words.split()):
            return True
        for letter in option[1:]:
            if letter == ":" or not (letter in self.letters or (letter.isdigit() and "0" in self.letters)):
                return False
            if f"{letter}:" in self.letters:
                break
        return True


def operands(arguments: Sequence[str]) -> list[str]:
    end = arguments.index("--") if "--" in arguments else len(arguments)
    return [word for word in arguments[:end] if not _is_option(word)] + list(arguments[end + 1 :])


def sure_operands(arguments: Sequence[str]) -> list[str]:
    """Those of a search that cannot be an option's value, as `src` is in `grep -r -e src`."""
    pairs = pairwise(["", *arguments])
    return [word for before, word in pairs if not _is_option(word) and not TAKES_A_VALUE.fullmatch(before)]


def _is_option(word: str) -> bool:
    return word == "--" or (word.startswith("-") and bool(word.strip("-")))


def _first_is(words: str) -> str:
    return f"(?:{words.replace(' ', '|')})\0(?s:.*)"


NONE, ONE = "", "(?:[^\0]*\0)?"
SEARCH = (
    "--color --count --files-with-matches --fixed-strings --ignore-case --invert-match --line-number "
    "--max-count --no-filename --only-matching --word-regexp --context"
)
TAKES_A_VALUE = re.compile(
    r"-\w*[ABCTegmt]|--(?:max-count|context|color|include|exclude|exclude-dir|glob|type)"
)
FIND = (
    "-name -iname -path -ipath -regex -type -maxdepth -mindepth -size -mtime -mmin -newer -empty -perm "
    "-user -not -and -or -a -o -prune -print -print0 -printf -ls -quit -executable -xdev"
)
HISTORY = KnownUsage(
    "0pswbMCzin:U:S:G:L:",
    "--oneline --stat --shortstat --numstat --name-only --name-status --graph --decorate --all --cached "
    "--staged --since --until --author --grep --format --pretty --date --max-count --follow --reverse "
    "--no-merges --first-parent --patch --no-patch --color --no-color --word-diff --check --summary "
    "--diff-filter --abbrev-commit --unified --quiet --exit-code",
)
SED_SCRIPT = r"(?:(?:\d+|\$)(?:,(?:\d+|\$))?p|s/[^/\\\[\n\0]*/[^/\\\n\0]*/g?)\0(?s:.*)"

SYSTEMCTL = KnownUsage(
    "alqn:t:",
    "--user --system --all --full --failed --lines --type --state= --no-pager --no-legend --plain --quiet",
    operands=f"|{_first_is('status is-active is-enabled is-failed is-system-running list-[a-z-]+')}",
    opens=False,
)
JOURNALCTL = KnownUsage(
    "0aekqrxb:g:n:o:p:t:u:S:U:",
    "--user --system --unit --user-unit --since --until --lines --priority --boot --grep --output --reverse "
    "--identifier --dmesg --catalog --pager-end --no-pager --quiet --utc --list-boots --disk-usage",
    opens=False,
)

# These describe the machine, of which the sandbox would show them almost nothing.
OF_THE_MACHINE = {
    "df": KnownUsage("hHikT", opens=False),
    "dmesg": KnownUsage("Tl:", "--ctime --level", opens=False),
    "dpkg -l": KnownUsage(opens=False),
    "dpkg -s": KnownUsage(opens=False),
    "ip": KnownUsage(
        "46", "-br -brief", operands="(?:a|addr|address|link|r|route)\0(?:show\0)?", opens=False
    ),
    "journalctl": JOURNALCTL,
    "lsblk": KnownUsage("af", operands=NONE),
    "lscpu": KnownUsage(operands=NONE),
    "pgrep": KnownUsage("acflx", opens=False),
    # `ps e`, and `ps -e` beside `aux`, would print each process's environment.
    "ps": KnownUsage("Afp:", "--sort= --no-headers", operands=r"(?:(?:[auxwf]+|[\d,]+)\0)?", opens=False),
    "ps -e": KnownUsage(operands=NONE),
    "ps -ef": KnownUsage("", "--sort=", operands=NONE),
    "ss": KnownUsage("46alnpstux", operands=NONE),
    "systemctl": SYSTEMCTL,
}

READERS = {
    **OF_THE_MACHINE,
    # Others, such as `yarn --version`, run the project's code. They get the sandbox.
    **{f"{name} --version": KnownUsage(operands=NONE) for name in ("git", "node", "python", "python3", "uv")},
    "basename": KnownUsage("as:", opens=False),
    "cat": KnownUsage("AbEnsTv"),
    "cmp": KnownUsage("bls"),
    "column": KnownUsage("ts:"),
    "comm": KnownUsage("123"),
    "command -v": KnownUsage(opens=False),
    "cut": KnownUsage("b:c:d:f:s", "--delimiter --fields --complement"),
    "date": KnownUsage("uRI:", "--utc --iso-8601", operands=r"(?:\+[^\0]*\0)?", opens=False),
    "diff": KnownUsage("uqwbBiyU:", "--brief --unified --color"),
    "dirname": KnownUsage(opens=False),
    "du": KnownUsage("achkmsd:", "--max-depth --apparent-size"),
    "echo": KnownUsage("neE", opens=False),
    "false": KnownUsage(operands=NONE),
    "file": KnownUsage("bi", "--mime --mime-type"),
    "find": KnownUsage("0", FIND),
    "free": KnownUsage("bghkm", operands=NONE),
    "grep": KnownUsage(
        "0aEFGHILPchilnoqrsvwxzZA:B:C:e:m:", f"{SEARCH} --recursive --include --exclude --exclude-dir"
    ),
    "head": KnownUsage("0qvc:n:", "--lines --bytes"),
    "hostname": KnownUsage("fs", operands=NONE),
    "id": KnownUsage("Ggnu", opens=False),
    "jq": KnownUsage("CMRScejnrs", "--raw-output --arg", operands=r"(?is)(?!.*(?:env|import|include)).*"),
    "ls": KnownUsage("1AFRSadghilnoprst", "--all --color --human-readable --group-directories-first"),
    "md5sum": KnownUsage(),
    "nl": KnownUsage("b:w:"),
    "nproc": KnownUsage(operands=NONE),
    "paste": KnownUsage("sd:"),
    "printf": KnownUsage(operands=r"(?:[^%\0]|%[-\d.]*[sdf%])*\0(?s:.*)", opens=False),  # %n sets a variable
    "pwd": KnownUsage("LP", operands=NONE),
    "readlink": KnownUsage("ef"),
    "realpath": KnownUsage("e"),
    "rg": KnownUsage(
        "FHINSUchilnoqsuvwxA:B:C:T:e:g:m:t:", f"{SEARCH} --files --glob --hidden --type --no-heading --json"
    ),
    "sed": KnownUsage("nE", operands=SED_SCRIPT),  # its language can write files and run programs
    "seq": KnownUsage("ws:", opens=False),
    "sha1sum": KnownUsage(),
    "sha256sum": KnownUsage(),
    "sort": KnownUsage("Vbdfghnrsuk:t:", "--reverse --unique --numeric-sort"),
    "stat": KnownUsage("c:", "--format"),
    "tac": KnownUsage(),
    "tail": KnownUsage("0qvc:n:", "--lines --bytes"),
    "test": KnownUsage("defnrswxzL"),
    "tr": KnownUsage("cds", opens=False),
    "tree": KnownUsage("0adfFhiLI", "--dirsfirst --gitignore"),  # its values are never attached
    "true": KnownUsage(operands=NONE),
    "uname": KnownUsage("amnrsv", operands=NONE),
    "uniq": KnownUsage("cdiu", operands=ONE),  # a second name is where it writes
    "uptime": KnownUsage("p", operands=NONE),
    "wc": KnownUsage("Lclmw", "--lines --words --bytes"),
    "which": KnownUsage("a", opens=False),
    "whoami": KnownUsage(operands=NONE),
    "git blame": KnownUsage("wesL:"),
    "git branch": KnownUsage("arv", "--all --list --show-current --merged --no-merged", operands=NONE),
    "git branch --list": KnownUsage("arv", opens=False),
    "git check-ignore": KnownUsage("qv", opens=False),
    "git config": KnownUsage("", "--get --global --local", operands=r"user\.(?:name|email)\0", opens=False),
    "git describe": KnownUsage("", "--tags --always"),
    "git diff": HISTORY,
    "git grep": KnownUsage(
        "0EFGHILPWchilnopqvwzA:B:C:e:m:",
        f"{SEARCH} --and --or --not --name-only --heading --break --extended-regexp --perl-regexp",
    ),
    "git log": HISTORY,
    "git ls-files": KnownUsage("cdmosz", "--cached --modified --others --exclude-standard"),
    "git ls-tree": KnownUsage("dlrt", "--name-only --full-tree", opens=False),
    "git merge-base": KnownUsage("a", "--is-ancestor", opens=False),
    "git reflog": KnownUsage("0", "--oneline", operands=NONE),
    "git remote": KnownUsage("v", operands=NONE),
    "git rev-list": KnownUsage("0n:", "--count --all --left-right --max-count", opens=False),
    "git rev-parse": KnownUsage("", "--abbrev-ref --short --show-toplevel --verify --is-inside-work-tree"),
    "git shortlog": KnownUsage("ens", "--all --no-merges", opens=False),
    "git show": HISTORY,
    "git stash list": KnownUsage(operands=NONE),
    "git status": KnownUsage("bsu:", "--short --branch --porcelain --ignored --untracked-files"),
    "git tag": KnownUsage("l", "--list", operands=NONE),
    "git worktree list": KnownUsage("", "--porcelain", operands=NONE),
}

# These tell of a file's name, size or age, and nothing of its text.
BLIND = ("du", "find", "ls", "readlink", "realpath", "stat", "test", "tree")

# Programs that run what they are given. We search their arguments for denied commands too.
RUNNERS = re.compile(
    r"(?:ba|da|z|k|c|fi|pw|s)?sh|powershell|cmd|eval|source|\.|exec|command|builtin|trap|alias|coproc|sudo"
    r"|doas|su|env|xargs|find|parallel|watch|time|timeout|nice|ionice|nohup|setsid|stdbuf|flock|chroot"
    r"|unshare|strace|script|busybox|at|tmux|screen|systemd-run|(?:python|pypy)[\d.]*|uvx?|pipx|poetry"
    r"|conda|node|npx|deno|bunx?|perl|ruby|php|lua|[gm]?awk"
)


def look_up(table: dict[str, KnownUsage], argv: Sequence[str]) -> tuple[KnownUsage, Sequence[str]] | None:
    """The entry that `argv` starts with, and the arguments that are left."""
    for length in (3, 2, 1):
        start = argv[:length]
        if " " not in "".join(start) and (usage := table.get(" ".join(start))):
            return usage, argv[length:]
    return None
