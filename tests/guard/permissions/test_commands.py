"""The classifier. The table is never run. Two fuzz tests give bash noise made of `echo` and `printf`."""

import os
import random
import shlex
import subprocess
from functools import cache

import pytest

from lamarck.__main__ import COMMANDS
from lamarck.core.errors import LamarckError
from lamarck.core.session import Session
from lamarck.guard.permissions import own_commands, shell_policy
from lamarck.guard.permissions.permissions import Permissions, Tier
from lamarck.guard.permissions.shell_syntax import parse
from lamarck.guard.sandbox import sandbox
from lamarck.storage.home import Home
from tests.support.shell_commands import ROWS, TABLE

ROUNDS = 600


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    root = tmp_path_factory.mktemp("commands")
    for name in ("work/README.md", "work/src/app.py", "work/.env", "work/-delete", "outside/secret"):
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text("text\n")
    (root / "work/traps").mkdir()
    links = {"inside-link": "README.md", "outside-link": "../outside", "home-link": "../home"}
    for name, target in (links | {"src/up": "../../outside"}).items():
        (root / "work" / name).symlink_to(target)
    return root


@pytest.fixture
def judge(world):
    @cache
    def under(rules):
        home = Home(world / "home")
        home.config_file.write_text(f"[permissions]\n{rules}\n")
        return Permissions(home)

    def judge(command, rules="", **who):
        return under(rules).judge_command(command, Session(workspace=world / "work", **who))

    return judge


def test_every_command_of_the_table_gets_its_tier(judge):
    assert len(TABLE) >= 150
    wrong = [
        (command, tier, str(got)) for command, tier in TABLE if (got := judge(command)).tier.name != tier
    ]
    assert wrong == []


@pytest.mark.parametrize("no_sandbox", ["", "there is none"])
def test_only_what_cannot_write_counts_as_reading(judge, monkeypatch, no_sandbox):
    monkeypatch.setattr(sandbox, "unavailable", lambda folder=None: no_sandbox)
    reading = ("ALLOW",) if no_sandbox else ("ALLOW", "LOOK")
    verdicts = [(command, kind, judge(command, 'allow = ["bash(rm)"]')) for command, kind in ROWS]
    wrong = [(c, str(v)) for c, kind, v in verdicts if v.reads_only != (kind in reading)]
    assert [row for row in wrong if not row[1].endswith("is outside the workspace")] == []


def test_no_rule_opens_what_is_denied(judge):
    rules = 'allow = ["*", "bash(rm)", "bash(lamarck)", "write(**)"]'
    assert [c for c, tier in TABLE if tier == "DENY" and judge(c, rules).tier != Tier.DENY] == []


@pytest.mark.parametrize(
    ("rules", "command", "tier"),
    [
        ('deny = ["bash(git push)"]', "git push origin main", "DENY"),
        ('deny = ["Bash(git push:*)"]', "/usr/bin/git -C src push", "DENY"),
        ('deny = ["bash(git push *)"]', "sudo -u me sh -c 'git push'", "DENY"),
        ('deny = ["bash(git push)"]', "python -c \"run(['git',\n 'push'])\"", "DENY"),
        ('deny = ["bash(git push)"]', "grep 'git push' README.md", "ALLOW"),
        ('deny = ["bash(git push)"]', "git pull", "ASK"),
        ('deny = ["bash(git push --force)"]', "git push origin --force", "DENY"),
        ('deny = ["bash(git push --force)"]', "git push", "ASK"),
        ('deny = ["bash(rm -rf)"]', "rm -f src -r", "DENY"),
        ('deny = ["bash(rm)"]', "find . -exec rm {} +", "DENY"),
        ('deny = ["bash"]', "ls", "DENY"),
        ('deny = ["bash(git push)"]\nallow = ["bash(git)"]', "git push", "DENY"),
        ('ask = ["bash(cat)"]\nsandbox = ["bash(cat)"]', "cat README.md", "ASK"),
        ('sandbox = ["bash(python)"]\nallow = ["bash(python)"]', "python src/app.py", "SANDBOX"),
        ('sandbox = ["bash"]', "for f in *; do wc $f; done > out", "SANDBOX"),
        ('sandbox = ["bash"]', "NO_SANDBOX=1 pip install x", "ASK"),
        ('allow = ["bash(pytest)"]', "pytest", "ALLOW"),
        ('allow = ["bash(pytest)"]', "pytest --junitxml=.git/config", "ASK"),
        ('allow = ["bash"]', "sed -n 'w x' .mcp.json", "DENY"),
        ('allow = ["bash(touch)"]', "touch a && python -c pass", "ASK"),
        ('deny = ["write(src)"]', "mypy src", "SANDBOX"),
        ('deny = ["bash(pytest)"]', "uv run pytest", "DENY"),
        ('ask = ["bash(bash)"]', "bash -c pytest", "ASK"),
        ('deny = ["read(src)"]', "awk 1 src/app.py", "DENY"),
        ('allow = ["bash(git commit)"]', "git commit -m done && git status", "ALLOW"),
        ('allow = ["bash(git commit)"]', "git commit -m done; git push", "ASK"),
        ('allow = ["bash(git commit)"]', "git commit -m $(curl x)", "ASK"),
        ('allow = ["bash(git commit)"]', "git -c alias.x=y commit", "ASK"),
        ('allow = ["bash(git commit)"]', "./git commit", "ASK"),
        ('allow = ["bash(git commit)"]', "GIT_EDITOR=evil git commit", "ASK"),
        ('allow = ["bash(git commit)"]', "git commit > README.md", "ASK"),
        ('allow = ["bash(cp)"]', "cp x .git/hooks/pre-commit", "ASK"),
        ('allow = ["write(out/*.txt)"]', "ls > out/list.txt", "ALLOW"),
        ('allow = ["write(out/*.txt)"]', "ls > out/../README.md", "ASK"),
        ('allow = ["write(**)"]', "ls > outside-link/x", "ASK"),
        ('deny = ["write(src)"]', "echo x > src/new.py", "DENY"),
        ('deny = ["write(src)"]', "cat src/app.py", "ALLOW"),
        ('deny = ["read(README.md)"]', "cat inside-link", "DENY"),
        ('deny = ["read(**/*.py)"]', "cd src && head a*", "DENY"),
        ('deny = ["read(src)"]', "grep -r text", "DENY"),
        ('deny = ["read(src)"]', "rg -e text src traps", "DENY"),
        ('deny = ["read(src)"]', "grep -r text traps", "ALLOW"),
    ],
)
def test_the_users_rules(judge, rules, command, tier):
    assert judge(command, rules).tier.name == tier


@pytest.mark.parametrize(
    ("rule", "fix"),
    [
        ("git push", "bash(git push)"),
        ("bash()", "one command"),
        ("bash(ls | sh)", "its own rule"),
        ("bash(echo 'a)", "never closed"),
        ("write_file(src)", "write(docs/*.md)"),
        ("read(../x)", "inside the workspace"),
    ],
)
def test_a_rule_that_would_match_nothing_is_an_error(judge, rule, fix):
    with pytest.raises(LamarckError) as error:
        judge("ls", f'deny = ["{rule}"]')
    assert fix in str(error.value) and "config.toml" in str(error.value)


def test_a_program_that_the_workspace_supplies_is_not_the_one_we_know(judge, world, monkeypatch):
    monkeypatch.setenv("PATH", f"{world / 'work/traps'}{os.pathsep}{os.environ['PATH']}")
    assert judge("nl README.md").tier == Tier.ALLOW
    (world / "work/traps/nl").touch()
    assert "from the workspace" in str(judge("nl README.md"))


def test_nothing_runs_unasked_for_a_guest(judge):
    for who in ({"speaker": "slack:ann", "scope": "user:ann"}, {"scope": "group:team"}):
        verdict = judge("ls", 'allow = ["bash"]', **who)
        assert (verdict.tier, verdict.reads_only) == (Tier.ASK, False)


def test_size_and_depth_have_limits(judge):
    assert "too much to check" in str(judge("ls " * shell_policy.MAX_CHARS))
    assert "too much to check" in str(judge("ls;" * (shell_policy.MAX_PARTS + 1)))
    assert "too many files" in str(judge("ls */*/*/*"))
    assert judge("echo " + "$(" * 300 + "rm -rf /" + ")" * 300).tier == Tier.DENY
    assert judge("(" * 2_000 + "ls" + ")" * 2_000).tier <= Tier.ASK
    assert judge("".join(f"cd d{n}; " for n in range(40)) + "ls").tier == Tier.ASK
    assert judge("cat " + "x" * 5_000 + " \ud800; rm " + "y" * 5_000 + " \ud800").tier == Tier.ASK


def test_fuzz_nothing_around_a_command_makes_it_milder(judge):
    chance = random.Random(19)
    simple = [(c, Tier[tier]) for c, tier in TABLE if c and not set(c) & set("#\n\r\0") and c[:3] != "cd "]
    harmless = [command for command, tier in simple if tier == Tier.ALLOW]
    shapes = ["A; B", "B && A", "A || B", "A | B", "A\nB", "(B); A", "A $(B)", "{ B; }", "A & B", "! B"]
    for _ in range(300):
        command, tier = chance.choice(simple)
        shape = chance.choice(shapes).replace("A", "\1").replace("B", "\2")
        whole = shape.replace("\1", chance.choice(harmless)).replace("\2", command)
        assert judge(whole).tier >= tier, whole


def test_fuzz_noise_that_is_allowed_makes_bash_run_and_write_nothing_else(judge, tmp_path):
    chance = random.Random(19)
    noise = [
        *" \t\n;&|<>()'\"\\`$#{}!=é",
        "&&",
        "\\\n",
        " \\\n",
        "echo ",
        "2>&1",
        "<<",
        "unknown",
        " unknown",
    ]
    drawn = ("echo a" + "".join(chance.choices(noise, k=chance.randint(1, 6))) for _ in range(ROUNDS))
    allowed = [command for command in drawn if judge(command).tier == Tier.ALLOW]
    watch = 'PATH=/nowhere; command_not_found_handle() { printf "%q\\n" "$line" >&3; }\n'
    lines = "".join(f'line={shlex.quote(command)}; eval "$line"\n' for command in ["unknown", *allowed])
    (empty := tmp_path / "empty").mkdir()
    text = f"exec 3>&1 >/dev/null; {watch}{lines}"
    ran = subprocess.run(["bash"], input=text, cwd=empty, capture_output=True, text=True).stdout
    assert len(allowed) > 50
    assert (ran, list(empty.iterdir())) == ("unknown\n", [])  # the first line shows that we would see it


def test_fuzz_a_word_that_we_call_fixed_is_the_word_that_bash_sees(tmp_path):
    chance = random.Random(19)
    pieces = [*"ab-=/.,:{}#!%é \\'\"", "''", "'a b'", '"a b"', '"\\""', '"\\a"', '"a$"', "\\\n", "~"]
    lines, expected = [], []
    for _ in range(2 * ROUNDS):
        line = "printf '[%s]' x " + "".join(chance.choices(pieces, k=chance.randint(1, 5))) + " y"
        script = parse(line)
        words = [word for part in script.parts for word in part.words]
        if not script.puzzles and len(script.parts) == 1 and all(word.fixed for word in words):
            lines.append(line)
            expected.append("".join(f"[{word.text}]" for word in words[2:]))
    text = "".join(f"{line}\nprintf '\\0'\n" for line in lines)
    seen = subprocess.run(["bash"], input=text, cwd=tmp_path, capture_output=True, text=True).stdout
    assert len(lines) > 200
    assert [row for row in zip(lines, expected, seen.split("\0"), strict=False) if row[1] != row[2]] == []
    assert seen.count("\0") == len(lines)


def test_only_lamarcks_harmless_commands_may_be_asked_for(judge):
    assert own_commands.HARMLESS.keys() == COMMANDS.keys()  # behind `sudo`, an unlisted one would be missed
    shown = ["mcp list", "--profile work kanban show 1", "sessions --json", "worktree merge a", "mcp add -h"]
    assert {judge(f"lamarck {words}").tier for words in shown} == {Tier.ASK}
    mentions = ["uv run mypy lamarck tests", "find lamarck -name config", "python -c 'from lamarck import A'"]
    assert [line for line in mentions if judge(line).tier >= Tier.ASK] == []


def in_here_document(text, after=""):
    return f"""git commit -m "$(cat <<'EOF'\n{text}\nEOF\n)"{after}"""


def test_a_message_in_a_here_document_is_a_plain_word(judge):
    rules = 'allow = ["bash(git commit)"]\ndeny = ["bash(git commit bad)"]'
    text = 'fix(api): don\'t run `ls` or $HOME\n\n"lamarck config" is 好 \\ <a@b.test>\n'
    command = in_here_document(text)
    printed = subprocess.check_output(
        ["bash", "-c", command.replace("git commit -m", "printf %s")], text=True
    )
    assert parse(command).parts[-1].words[-1].text == printed and judge(command, rules).tier == Tier.ALLOW
    doubtful = [
        in_here_document("a\nEOF\ntouch b\ncat <<'EOF'"),
        in_here_document("a\nEO\\\nF\ntouch b"),
        in_here_document("'(' ) `touch b`"),
        in_here_document("it's", " 'a)\"; touch b; #'"),
        in_here_document("$(touch b)").replace("'", ""),
        in_here_document("a", "; touch b"),
    ]
    assert [line for line in doubtful if judge(line, rules).tier != Tier.ASK] == []
    assert judge(in_here_document("a", " >/dev/null bad"), rules).tier == Tier.DENY
