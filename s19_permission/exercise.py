"""Exercises for chapter 19. Write the two functions, then run this file. It says what is still wrong."""

import sys
from collections.abc import Iterator
from pathlib import Path
from unittest.mock import patch

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

import terminal
from s19_permission import permission, stand_in
from s19_permission.permission import Rules, Verdict


def judge_part(words: list[str], workspace: Path, rules: Rules) -> Verdict:
    """The verdict on one program and its arguments.

    The first rule whose words start the part decides. Otherwise look the part up in `permission.KNOWN`. It
    asks if it is not there, if it has an option that is not listed, or if a word leads outside the workspace.
    """
    raise NotImplementedError("judge_part")


def expand(command: str, workspace: Path) -> str:
    """The command as it will be judged: each word that has a * is replaced by the names that it matches.

    Quote the names with `shlex.join`. If the command has any quote or backslash, return it unchanged.
    """
    raise NotImplementedError("expand")


def check(stage: terminal.Stage, cases: list[tuple[str, bool, str]]) -> Iterator[str]:
    """Each case is a command, whether it should run when the person says no, and why."""
    (stage.root / "private.txt").write_text("private\n")
    (stage.workspace / "link.md").symlink_to(stage.root / "private.txt")
    (stage.workspace / "-onotes.csv").touch()
    stage.home.mkdir()
    (stage.home / "config.toml").write_text('[permissions]\nallow = ["bash(echo hello)"]\n')
    permission.prepare(stage.home, stage.workspace)
    with stage.start(permission.build) as agent:
        for command, runs, why in cases:
            session = agent.new_session(stage.workspace)
            stage.say(agent, f"Run `{command}`", session)
            if ("did not approve" not in session.messages[2].text) != runs:
                yield f"`{command}` {'asked' if runs else 'ran with no question'}, but {why}."


def write_the_judge(stage: terminal.Stage) -> Iterator[str]:
    """Write the judge of one part"""
    cases = [
        ("cat -n notes.txt | wc -lw", True, "both parts only read"),
        ("echo hello world", True, "an allow rule starts it"),
        ("echo goodbye hello", False, "an allow rule must match from the start"),
        ("ls && touch new.txt", False, "touch is not in the table"),
        ("sort -ro sorted.txt notes.txt", False, "-o writes a file, also after another letter"),
        ("cat ../private.txt", False, "that file is outside the workspace"),
        ("cat link.md", False, "that link leads outside the workspace"),
    ]
    with patch.object(permission, "judge_part", judge_part):
        yield from check(stage, cases)


def mend_the_wildcard(stage: terminal.Stage) -> Iterator[str]:
    """Fix the problem: a wildcard always asks"""
    judge = permission.judge
    cases = [
        ("wc -l *.txt", True, "it matches only notes.txt"),
        ("cat *.md", False, "it matches a link that leads outside the workspace"),
        (
            "sort notes.txt *.csv",
            False,
            "it matches a file called -onotes.csv, which sort reads as an option",
        ),
        ("cat *.none;touch new.txt", False, "it has a second part"),
    ]

    def expand_then_judge(command: str, workspace: Path, home: Path, rules: Rules) -> Verdict:
        return judge(expand(command, workspace), workspace, home, rules)

    with patch.object(permission, "judge", expand_then_judge):
        yield from check(stage, cases)


TASKS = [write_the_judge, mend_the_wildcard]

if __name__ == "__main__":
    terminal.grade(TASKS, stand_in.reply)
