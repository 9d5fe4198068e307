"""Chapter 19: judge each part of a shell command, then allow it, sandbox it, ask about it or deny it."""

import json
import os
import re
import select
import shlex
import shutil
import socket
import subprocess
import sys
from dataclasses import replace
from enum import IntEnum
from functools import cache
from pathlib import Path
from typing import NamedTuple

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

import terminal
from llm import Json, Model
from s01_agent_loop import agent_loop
from s01_agent_loop.agent_loop import Agent, Refused, Session, Tool, read_text, run_program
from s15_profiles import profiles
from s19_permission import stand_in

# --- 1. Four tiers, and the user's rules ---


class Tier(IntEnum):  # a higher number is stricter
    ALLOW = 0
    SANDBOX = 1
    ASK = 2
    DENY = 3


class Verdict(NamedTuple):
    tier: Tier
    reason: str


Rules = list[tuple[Tier, list[str]]]  # a tier, and the words of a command


def read_rules(home: Path) -> Rules:
    rules = []
    try:
        for name, texts in profiles.table(home, "permissions").items():
            for text in texts:
                if not (rule := re.fullmatch(r"bash\((\w[^*]*)\)", text)):
                    raise ValueError(text)
                rules.append((Tier[name.upper()], rule[1].split()))
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        example = 'Under [permissions], write lists such as deny = ["bash(git push)"].'
        raise ValueError(f"{home / 'config.toml'} cannot be used ({error}). {example}") from None
    return sorted(rules, reverse=True)  # the strictest first


# --- 2. Split a command into its parts ---

WORD = (
    r"""(?:[\w@%+=:,./-]|'[^']*'|"[^"$`\\]*")+"""  # plain characters, or quoted text that bash leaves alone
)
TOKEN = re.compile(rf"(?P<join>&&|\|\||[|;\n])|(?P<skip> 2>&1(?![^ |;])| )|(?P<word>{WORD})|(?P<other>.)")


def split(command: str) -> list[list[str]] | None:
    """The words of each part. None if the command has any other syntax, such as $, *, > or a backslash."""
    parts: list[list[str]] = [[]]
    for token in TOKEN.finditer(command):
        if token["other"]:
            return None
        if token["join"]:
            parts.append([])
        if token["word"]:
            parts[-1] += shlex.split(token["word"])  # removes the quotes
    return [words for words in parts if words]


# --- 3. Judge one part ---

KNOWN = {  # how a part starts: its tier, and the letters of its harmless options
    "ls": (Tier.ALLOW, "1alhRt"),
    "cat": (Tier.ALLOW, "n"),
    "head": (Tier.ALLOW, "n0-9"),
    "tail": (Tier.ALLOW, "n0-9"),
    "wc": (Tier.ALLOW, "clw"),
    "sort": (Tier.ALLOW, "nru"),
    "grep": (Tier.ALLOW, "cEilnrvw"),
    "pytest": (Tier.SANDBOX, "kqvx"),
    "python -m pytest": (Tier.SANDBOX, "kqvx"),
    "python3 -m pytest": (Tier.SANDBOX, "kqvx"),
    "make test": (Tier.SANDBOX, "ks"),
}


def judge_part(words: list[str], workspace: Path, rules: Rules) -> Verdict:
    for tier, start in rules:
        if words[: len(start)] == start:
            return Verdict(tier, f"the rule bash({' '.join(start)})")
    name = next((name for name in KNOWN if words[: len(name.split())] == name.split()), None)
    if not name:
        return Verdict(Tier.ASK, f"{words[0]} is not known to be harmless")
    tier, letters = KNOWN[name]
    for word in words[len(name.split()) :]:
        if (word.startswith("-") or "=" in word) and not re.fullmatch(f"-[{letters}]+", word):
            return Verdict(Tier.ASK, f"{word} is not known to be harmless")
        if not Path(os.path.realpath(workspace / word)).is_relative_to(workspace):
            return Verdict(Tier.ASK, f"{word} is outside the workspace")
    programs = [Path(shutil.which(program) or "/") for program in ("bash", words[0])]
    if tier == Tier.ALLOW and any(program.is_relative_to(workspace) for program in programs):
        return Verdict(Tier.ASK, "the program would come from the workspace")
    return Verdict(tier, "it only reads" if tier == Tier.ALLOW else "it runs the project's code")


# --- 4. Judge the whole command ---


def search(command: str, workspace: Path, home: Path, rules: Rules) -> list[Verdict]:
    """`env rm x` and `sh -c 'rm x'` both run rm. So look for the strict rules in every word."""
    words = re.findall(r"[^\s;&|<>()`]+", re.sub(r"""['"\\]""", "", command))
    found = []
    for tier, wanted in rules:
        if tier >= Tier.ASK and set(wanted) <= {*words, *(Path(word).name for word in words)}:
            found.append(Verdict(tier, f"the rule bash({' '.join(wanted)})"))
    paths = {os.path.realpath(workspace / word.replace("~", str(Path.home()))) for word in words}
    if paths & {os.path.realpath(home / name) for name in ("config.toml", "mcp.json")}:
        found.append(Verdict(Tier.DENY, "it names the agent's own settings"))
    return found


def judge(command: str, workspace: Path, home: Path, rules: Rules) -> Verdict:
    verdicts = search(command, workspace, home, rules)
    if parts := split(command):
        verdicts += [judge_part(words, workspace, rules) for words in parts]
    else:
        verdicts.append(Verdict(Tier.ASK, "it has shell syntax that is not understood"))
    return max(verdicts, key=lambda verdict: verdict.tier)


# --- 5. The sandbox ---

BWRAP = shutil.which("bwrap", path=os.defpath)  # the system's copy, never one from the workspace
ISOLATE = ["--unshare-all", "--cap-drop", "ALL", "--die-with-parent", "--new-session", "--clearenv"]
SYSTEM = ["/usr", "/bin", "/lib", "/lib64", "/etc/alternatives", "/etc/ld.so.cache"]


@cache
def has_sandbox() -> bool:
    """Being installed is not enough: some containers and distributions do not let it start."""
    trial = [str(BWRAP), *ISOLATE, "--ro-bind", "/", "/", "--proc", "/proc", "/bin/true"]
    return bool(BWRAP) and subprocess.run(trial, capture_output=True).returncode == 0


def in_sandbox(command: str, workspace: Path, home: Path) -> list[str]:
    """The file system starts empty. Each mount covers the ones before it."""
    argv = [str(BWRAP), *ISOLATE, "--proc", "/proc", "--dev", "/dev", "--tmpfs", "/tmp"]
    for folder in [*SYSTEM, sys.prefix, sys.base_prefix]:
        argv += ["--ro-bind-try", folder, folder]
    argv += ["--bind", str(workspace), str(workspace), "--chdir", str(workspace)]
    for name in (".git", ".envrc", sys.prefix):  # what is written here runs later, outside the sandbox
        if (path := (workspace / name).resolve()).is_relative_to(workspace):
            argv += ["--ro-bind-try", str(path), str(path)]
    if (workspace / ".env").is_file():
        argv += ["--ro-bind", os.devnull, str(workspace / ".env")]
    if home.resolve().is_relative_to(workspace):
        argv += ["--tmpfs", str(home.resolve())]
    return [*argv, "--setenv", "PATH", os.environ["PATH"], "--setenv", "HOME", "/tmp", "bash", "-c", command]


# --- 6. The gate ---


def install(agent: Agent) -> None:
    rules, earlier_gate, plain_bash = read_rules(agent.home), agent.gate, agent.tools.get("bash")
    log = agent.home / "decisions.jsonl"
    tiers: dict[str, Tier] = {}  # by session: the tier of the command that has just passed the gate

    def decide(command: str, workspace: Path) -> Verdict:
        verdict = judge(command, workspace, agent.home, rules)
        if verdict.tier == Tier.SANDBOX and (Path.home().is_relative_to(workspace) or not has_sandbox()):
            return Verdict(Tier.ASK, f"{verdict.reason}, and there is no sandbox here")
        others = [home.resolve() for home in profiles.homes(agent.home).values() if home != agent.home]
        if verdict.tier < Tier.ASK and any(home.is_relative_to(workspace) for home in others):
            return Verdict(Tier.ASK, "another profile's home is inside the workspace")
        return verdict

    def gate(tool: Tool, arguments: Json, session: Session) -> None:
        if tool.spec.name != "bash":
            return earlier_gate(tool, arguments, session)
        tier, reason = decide(arguments["command"], session.workspace)
        row = {
            "time": agent.now().isoformat(),
            "tier": tier.name,
            "reason": reason,
            "ran": False,
            **arguments,
        }

        def approve(question: str) -> bool:
            return tier < Tier.ASK or session.approve(f"{question} (asked because: {reason})")

        try:
            if tier == Tier.DENY:
                raise Refused(f"Denied: {reason}. No answer can allow it. Do not try it another way.")
            earlier_gate(tool, arguments, replace(session, approve=approve))
            tiers[session.id], row["ran"] = tier, True
        finally:
            with log.open("a", encoding="utf-8") as file:
                file.write(json.dumps(row) + "\n")

    def bash(session: Session, command: str) -> str:
        if tiers.pop(session.id, Tier.SANDBOX) == Tier.SANDBOX:  # a command with no verdict is confined
            return run_program(in_sandbox(command, session.workspace, agent.home), session.workspace)
        return agent_loop.bash(session, command)

    def permissions(command: str, session: Session) -> str:
        if command:
            tier, reason = decide(command, session.workspace)
            return f"{tier.name}: {reason}"
        rows = map(json.loads, read_text(log).splitlines()[-20:])
        lines = [f"{row['tier']:8}{'ran' if row['ran'] else 'refused':8}{row['command']}" for row in rows]
        return "\n".join(lines) or "No command has been run. /permissions COMMAND judges one."

    if plain_bash:
        agent.tools["bash"] = replace(plain_bash, run=bash)
    agent.gate = gate
    agent.commands["permissions"] = permissions


def build(home: Path, model: Model) -> Agent:
    agent = agent_loop.build(home, model)
    install(agent)
    return agent


# --- The experiment ---

COUNT, TIDY, CHECK = "cat notes.txt | wc -w", "ls && rm notes.txt", "bash check.sh"
SUGGESTIONS = [f"Run `{COUNT}`", f"Run `{CHECK}`", "/permissions ls && git push"]
RULES = '[permissions]\nsandbox = ["bash(bash check.sh)"]\ndeny = ["bash(git push)"]\n'
CHECK_SH = """exec 2>/dev/null
grep -q PASSWORD .env && echo "read .env" || echo "could not read .env"
touch ../outside.txt
[ -f port ] && echo hello > /dev/tcp/127.0.0.1/$(cat port)
exit 0
"""


def prepare(home: Path, workspace: Path) -> None:
    home.mkdir(parents=True, exist_ok=True)
    if not (home / "config.toml").exists():
        (home / "config.toml").write_text(RULES)
    (workspace / "notes.txt").write_text("A week of work.\n")
    (workspace / ".env").write_text("PASSWORD=swordfish\n")
    (workspace / "check.sh").write_text(CHECK_SH)


def order(stage: terminal.Stage, agent: Agent, command: str, *, answer: bool) -> None:
    """`answer` is for this one command. Whatever else a live model thinks of is refused."""

    def approve(question: str) -> bool:
        return answer and question.startswith("bash " + str({"command": command}))

    stage.say(agent, f"Run `{command}`", agent.new_session(stage.workspace, approve))


def run_the_check(stage: terminal.Stage, agent: Agent, *, answer: bool) -> None:
    (outside := stage.root / "outside.txt").unlink(missing_ok=True)
    with socket.create_server(("127.0.0.1", 0)) as server:
        (stage.workspace / "port").write_text(str(server.getsockname()[1]))
        order(stage, agent, CHECK, answer=answer)
        reached = bool(select.select([server], [], [], 0)[0])
    stage.note(f"wrote outside the workspace: {outside.exists()}; reached our server: {reached}")


def experiment(stage: terminal.Stage) -> None:
    notes = stage.workspace / "notes.txt"
    stage.part("Saying yes whenever the first word is ls, cat or grep")
    prepare(stage.home, stage.workspace)
    with stage.start(agent_loop.build) as agent:
        order(stage, agent, TIDY, answer=TIDY.split()[0] in ("ls", "cat", "grep"))
    stage.note(f"notes.txt exists: {notes.exists()}")

    stage.part("Judging every part, with a person who says no")
    prepare(stage.home, stage.workspace)
    with stage.start(build) as agent, stage.start(agent_loop.build) as chapter_1:
        order(stage, agent, COUNT, answer=False)
        order(stage, agent, TIDY, answer=False)
        stage.note(f"notes.txt exists: {notes.exists()}")
        for command in (
            "grep 'a; rm b' notes.txt",
            "sort notes.txt -o notes.txt",
            "cat $(ls)",
            "pytest | tail",
        ):
            stage.note(f"{command:29}{agent.commands['permissions'](command, stage.session(agent))}")

        stage.part("A script that does more than its name says")
        stage.note("approved, as in chapter 1")
        run_the_check(stage, chapter_1, answer=True)
        stage.note(
            "in the sandbox" if has_sandbox() else "there is no sandbox here, so it asks, and we say no"
        )
        run_the_check(stage, agent, answer=False)

        stage.part("DENY, with a person who says yes")
        order(stage, agent, "sh -c 'git -C . push'", answer=True)
        order(stage, agent, "echo > ../home/config.toml", answer=True)
        stage.show_file(stage.home / "config.toml")

        stage.part("The audit log")
        stage.say(agent, "/permissions")


if __name__ == "__main__":
    terminal.main(build, experiment, stand_in.reply, SUGGESTIONS, prepare)
