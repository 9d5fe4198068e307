"""The gate that sorts every call into DENY, ASK, SANDBOX or ALLOW, and acts on the answer.

Judging and acting are kept apart. `judge` and `judge_command` ask nobody and change nothing, so anyone may
call them to see what would happen. `gate` is the only part that asks, refuses or writes to the log.
"""

import logging
import os
import re
import shutil
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path

from lamarck.core.agent import Agent
from lamarck.core.errors import Refused
from lamarck.core.messages import Json
from lamarck.core.session import Session, is_owner
from lamarck.core.tools import Effect, Output, Tool
from lamarck.guard.hooks import claude_code
from lamarck.guard.permissions import unasked_git
from lamarck.guard.permissions.decisions import Decisions
from lamarck.guard.permissions.places import FLEETING, OUTSIDE, Places
from lamarck.guard.permissions.questions import Question, brief, conversation
from lamarck.guard.permissions.rules import PermissionSettings, Rule, Tier, Verdict, holding_back, strictest
from lamarck.guard.sandbox import sandbox, seal_records
from lamarck.guard.sandbox.seals import git_folders
from lamarck.guard.sandbox.survey import real
from lamarck.storage import safe_git
from lamarck.storage.home import Home
from lamarck.tools import shell
from lamarck.tools.workspace import marker, open_for_this_call, root

__all__ = ["PermissionSettings", "Permissions", "Tier", "Verdict", "install"]

PATH_ARGUMENT = re.compile(r"(?i).*(?:path|file|filename|dir|directory|folder)s?|source|destination|target")
BY_EFFECT = {
    "read": Verdict(Tier.ALLOW, "It only reads", reads_only=True),
    "learn": Verdict(Tier.ALLOW, "It only learns, which can be undone"),
    "write": Verdict(Tier.ASK, "It changes something"),
    "execute": Verdict(Tier.ASK, "It acts outside the conversation"),
}
WAS_SANDBOXED = (
    "this ran in the sandbox: no network or secrets, and only the workspace is writable. "
    "If that is why it failed, put NO_SANDBOX=1 in front to ask the user"
)
WAS_READ_ONLY = (
    "this ran in the sandbox: no network or secrets, and nothing is writable but a /tmp of its own. "
    "If that is why it failed, change files with edit_file, or put NO_SANDBOX=1 in front to ask the user"
)
SEES_LITTLE = (
    "commands like this run in a read-only sandbox, which has the workspace but not the user's other files, "
    "variables, processes or /tmp. For those, put NO_SANDBOX=1 in front to ask the user"
)
WALLS = re.compile(
    r"(?i)read-?only (?:file system|database)|network is unreachable|failure in name resolution"
)
NOT_SEARCHED = "files that usually hold secrets were not searched"
UNHIDDEN = (
    "usually holds secrets, and there is no sandbox to hide it from this search. The grep tool skips it"
)

Judge = Callable[[Json, Session], Verdict]


@dataclass
class LastVerdict:
    verdict: Verdict = BY_EFFECT["execute"]  # on the session's last call that the gate let through


@dataclass
class ToldOfSandbox:
    already: bool = False


class Permissions:
    def __init__(
        self,
        home: Home,
        tell: Callable[[str, Session], None] = lambda line, session: None,
        commands: shell.Commands | None = None,
    ) -> None:
        self.home = home
        self.tell = tell
        self.commands = commands or shell.Commands()
        self.rules = home.settings(PermissionSettings).rules()
        self.decisions = Decisions(home)
        self.only_looking: list[Callable[[Session], bool]] = []  # if one says so, a sandbox is read-only
        # Tools whose effect says too little. One that lets a command through must start it with `run`.
        self.judges: dict[str, Judge] = {
            "bash": lambda arguments, session: self.judge_command(arguments["command"], session),
            "process_stop": lambda *_: Verdict(Tier.ALLOW, "It stops only what this conversation started"),
        }

    def judge_command(self, command: str, session: Session) -> Verdict:
        from lamarck.guard.permissions import (
            shell_policy,
        )  # a conversation that runs no command never loads the parser

        verdict = shell_policy.judge(command, self._places(session))
        if verdict.tier < Tier.ASK and not is_owner(session):
            return Verdict(Tier.ASK, "Only the owner's own commands run unasked")
        if verdict.tier == Tier.SANDBOX and verdict.reads_only and sandbox.unavailable(root(session)):
            return replace(verdict, reads_only=False)  # nothing here can make sure of that
        return verdict

    def judge(self, tool: Tool, arguments: Json, session: Session) -> Verdict:
        """The tier of a call whose arguments have been validated."""
        name = tool.spec.name
        rules = self.rules if is_owner(session) else holding_back(self.rules)
        rule = next((rule for rule in rules if rule.names_tool(name)), None)
        if name in self.judges:
            verdict = self.judges[name](arguments, session)
            if rule and name != "bash" and (rule.tier >= Tier.ASK or _is_open_question(verdict)):
                return strictest([rule.verdict(name), *[verdict] * (rule.tier >= Tier.ASK)])
            return verdict
        effect = tool.effect_of(arguments, session)
        limits = list(self._limits(name, effect, arguments, session))
        if outside := self._outside(tool, arguments, session):
            limits.append(Verdict(Tier.ASK, OUTSIDE, str(outside), reads_only=True))
        if tool.command and any(rule.name == "bash" and rule.words for rule in holding_back(rules)):
            from lamarck.guard.permissions import shell_policy

            limits += shell_policy.held_back(tool.command(arguments, session), self._places(session))
        if rule is None and tool.writes_file and is_owner(session):
            rule = self._places(session).allowing(_path(arguments["path"], session))
        if rule and rule.tier == Tier.SANDBOX:
            return strictest([Verdict(Tier.ASK, "cannot be sandboxed, as only commands can", name), *limits])
        return strictest([rule.verdict(name) if rule else BY_EFFECT[effect], *limits])

    def here(self, verdict: Verdict, session: Session) -> Verdict:
        """`verdict` as this machine can carry it out. Without a sandbox, what needed one needs a yes."""
        if verdict.tier == Tier.SANDBOX and any(says(session) for says in self.only_looking):
            verdict = replace(verdict, reads_only=True)
        if (verdict.tier == Tier.SANDBOX or verdict.confined) and (why := sandbox.unavailable(root(session))):
            if verdict.tier == Tier.SANDBOX:
                reason = f"needs the sandbox, but {why}"
                return replace(verdict, tier=Tier.ASK, reason=reason, reads_only=False, confined=False)
            if verdict.tier == Tier.ALLOW and not any(rule.names_tool("bash") for rule in self.rules):
                secret = next((part.subject for part in verdict.parts if part.confined), verdict.subject)
                return replace(verdict, tier=Tier.ASK, subject=secret, reason=UNHIDDEN, confined=False)
            return replace(verdict, confined=False)
        return verdict

    def gate(self, tool: Tool, arguments: Json, session: Session) -> None:
        verdict = self.here(self.judge(tool, arguments, session), session)
        outcome, name = "refused", tool.spec.name
        try:
            if verdict.tier == Tier.DENY:
                raise Refused(f"Denied: {verdict}. No answer can allow it. Do not try it another way.")
            if verdict.tier == Tier.ASK:
                outside, places = self._outside(tool, arguments, session), self._places(session)
                question = Question(tool, arguments, session, verdict, places, self.decisions, self.tell)
                outcome = question.ask(
                    can_be_sandboxed=name == "bash" or bool(tool.command and name in self.judges)
                )
                verdict = question.verdict
                if outside:
                    open_for_this_call(outside, session)
            else:
                outcome = "sandboxed" if verdict.tier == Tier.SANDBOX else "allowed"
            session.state(LastVerdict).verdict = verdict
        finally:
            if verdict.reason not in (BY_EFFECT["read"].reason, BY_EFFECT["learn"].reason):
                call, who = brief(tool, arguments), session.speaker
                self.decisions.record(conversation(session), who, name, call, verdict, outcome)

    def passed(self, session: Session) -> Verdict:
        """The verdict on the call that has just passed the gate."""
        return session.state(LastVerdict).verdict

    def passed_with_conditions(self, session: Session) -> bool:
        """Whether the call that has just passed the gate did so on conditions, which `run` meets."""
        verdict = self.passed(session)
        return verdict.tier == Tier.SANDBOX or verdict.confined or _is_git(verdict)

    def run(
        self,
        argv: Sequence[str],
        session: Session,
        seconds: int,
        needs: Sequence[Path] = (),
        env: Mapping[str, str] | None = None,
    ) -> str:
        """Run the call that has just passed the gate, on its terms. It `needs` to read these files."""
        seconds, verdict = min(seconds, shell.MAX_SECONDS), self.passed(session)
        is_confined = verdict.tier == Tier.SANDBOX or verdict.confined
        added, whole = dict(env or {}), {**os.environ, **(env or {})}
        with ExitStack() as stack:
            if verdict.repositories and self.passed_with_conditions(session):
                file = stack.enter_context(unasked_git.secret_attributes())
                needs, setting = [*needs, file], [("core.attributesFile", str(file))]
                added = safe_git.with_settings(added, setting)
                if _is_git(verdict):
                    whole = safe_git.with_settings(safe_git.environment(verdict.repositories, env), setting)
                    added |= {name: value for name, value in whole.items() if name.startswith("GIT_")}
                    is_confined |= not sandbox.unavailable(root(session))
            if is_confined:
                return shell.report(self._confine(argv, session, verdict, seconds, needs, added), seconds)
            finished = self.commands.run(argv, session, seconds, whole)
        return shell.report(finished, seconds)

    def _confine(
        self,
        argv: Sequence[str],
        session: Session,
        verdict: Verdict,
        seconds: int,
        needs: Sequence[Path],
        env: Mapping[str, str],
    ) -> shell.Finished:
        places, looking = self._places(session), verdict.tier != Tier.SANDBOX
        # Git must see secret files to say whether they have changed. It has been told not to print them.
        only_git = looking and not verdict.confined
        finished = sandbox.run(
            argv,
            places.workspace,
            timeout=seconds,
            writable=not verdict.reads_only,
            whole_checkout=looking,
            readable=[*needs, *places.ruled_out("write")],
            home=places.home,
            hidden=[] if looking else [*places.ruled_out("read"), *_history(verdict, places.workspace)],
            revealed=[safe_git.checkout_of(places.workspace)] if only_git else places.revealed(),
            env=env,
            cancel=session.cancel,
            on_lines=self.commands.shown_to(session),
        )
        note = _note(finished, verdict, session)
        output = f"{finished.output.rstrip()}\n{marker(note)}".lstrip("\n") if note else finished.output
        return replace(finished, output=output)

    def _limits(self, name: str, effect: Effect, arguments: Json, session: Session) -> Iterator[Verdict]:
        """For a tool that we have never seen, the names of its arguments say which are paths."""
        for key, value in arguments.items():
            for given in value if isinstance(value, list) else [value]:
                if effect != "learn" and isinstance(given, str) and PATH_ARGUMENT.fullmatch(key):
                    places, path = self._places(session), _path(given, session)
                    yield from places.limits_on_reading(path, searching=name == "grep")
                    if effect != "read":
                        yield from places.limits_on_writing(path)
                    if name != "list_dir":
                        yield from places.secrecy(path)

    def _outside(self, tool: Tool, arguments: Json, session: Session) -> Path | None:
        """The place outside the workspace that a yes would let this call read. The tool refuses any other."""
        if not (tool.reads_files and is_owner(session) and isinstance(arguments.get("path"), str)):
            return None
        path = real(_path(arguments["path"], session))
        return path if self._places(session).may_be_opened(path, searching=tool.spec.name == "grep") else None

    def _places(self, session: Session) -> Places:
        return Places(root(session), self.home.lineage[-1], self.rules)


def install(agent: Agent, home: Home) -> Permissions:
    seal_records.finish_abandoned(home.lineage[-1])
    permissions = Permissions(home, agent.tell, agent.mechanisms.get(shell.Commands))
    agent.gate = permissions.gate
    agent.on_enter.append(lambda: _warn_of_slips(permissions.rules, agent))
    if plain := agent.tools.get("bash"):

        def run(arguments: Json, session: Session) -> str | Output:
            if permissions.passed_with_conditions(session):
                return permissions.run(shell.bash_argv(arguments["command"]), session, arguments["timeout"])
            return plain.run(arguments, session)

        def effect(arguments: Json, session: Session) -> Effect:
            reads_only = permissions.judge_command(arguments["command"], session).reads_only
            return "read" if reads_only else "execute"

        agent.add_tool(replace(plain, run=run, refine=effect))
    return permissions


def _warn_of_slips(rules: Sequence[Rule], agent: Agent) -> None:
    """`deny = ["curl"]` looks as if it works. It names a tool, and there is no such tool."""
    for rule in rules:
        if rule.words or any(map(rule.names_tool, ("bash", "message", *agent.tools, *claude_code.TOOLS))):
            continue
        if not agent.tools.may_load(rule.name):
            fix = f" For the program, write bash({rule.name})." if shutil.which(rule.name) else ""
            logging.getLogger(__name__).warning("[permissions] names %r, which is no tool.%s", rule.text, fix)


def _note(finished: shell.Finished, verdict: Verdict, session: Session) -> str:
    """What the model should know about where its command ran."""
    if verdict.tier != Tier.SANDBOX:
        return NOT_SEARCHED * verdict.confined
    if finished.code != 0 or WALLS.search(finished.output):  # `| tail` hides a failure's exit code
        return WAS_READ_ONLY if verdict.reads_only else WAS_SANDBOXED
    if lost := next((part for part in verdict.parts if part.reason == FLEETING), None):
        return f"{lost}. To keep it, put NO_SANDBOX=1 in front to ask the user"
    if _looks(verdict) and not (told := session.state(ToldOfSandbox)).already:
        told.already = True  # or it would take the sandbox's files and variables for the machine's
        return SEES_LITTLE
    return NOT_SEARCHED * verdict.confined


def _history(verdict: Verdict, workspace: Path) -> list[Path]:
    """Git's history may hold secrets, and code that the model has just typed must not read those."""
    is_needed = verdict.repositories or not all(part.reads_only for part in verdict.parts)
    if not _looks(verdict) or (is_needed and not unasked_git.may_have_held_secrets(workspace)):
        return []
    stores = git_folders(workspace) or [workspace / ".git"]
    return [store / name for store in stores for name in ("objects", "modules")]


def _looks(verdict: Verdict) -> bool:
    return any(part.may_only_look for part in verdict.parts)


def _is_git(verdict: Verdict) -> bool:
    """Whether it runs git that nobody has approved, among other reads at most."""
    return verdict.tier == Tier.ALLOW and verdict.reads_only and bool(verdict.repositories)


def _is_open_question(verdict: Verdict) -> bool:
    return verdict.tier == Tier.ASK and not verdict.always_ask


def _path(given: str, session: Session) -> Path:
    return root(session) / re.sub(r"^~(?=/|$)", lambda _: str(Path.home()), given)
