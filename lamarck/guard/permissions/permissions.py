"""The gate that sorts every call into DENY, ASK, SANDBOX or ALLOW, and acts on the answer.

Judging and acting are kept apart. `judge` and `judge_command` ask nobody and change nothing, so anyone may
call them to see what would happen. `gate` is the only part that asks, refuses or writes to the log.
"""

import logging
import re
import shutil
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from lamarck.core.agent import Agent
from lamarck.core.errors import Refused
from lamarck.core.messages import Json
from lamarck.core.session import Session, is_owner
from lamarck.core.tools import Effect, Output, Tool
from lamarck.guard.hooks import claude_code
from lamarck.guard.permissions.conditions import Passed, has_conditions
from lamarck.guard.permissions.decisions import Decisions
from lamarck.guard.permissions.places import OUTSIDE, Places
from lamarck.guard.permissions.questions import Question, brief, conversation
from lamarck.guard.permissions.rules import PermissionSettings, Rule, Tier, Verdict, holding_back, strictest
from lamarck.guard.sandbox import sandbox, seal_records
from lamarck.guard.sandbox.survey import real
from lamarck.storage.home import Home
from lamarck.tools import shell
from lamarck.tools.workspace import at_home, open_for_this_call, root

__all__ = ["PermissionSettings", "Permissions", "Tier", "Verdict", "install"]

PATH_ARGUMENT = re.compile(r"(?i).*(?:path|file|filename|dir|directory|folder)s?|source|destination|target")
BY_EFFECT = {
    "read": Verdict(Tier.ALLOW, "It only reads", reads_only=True),
    "learn": Verdict(Tier.ALLOW, "It only learns, which can be undone"),
    "write": Verdict(Tier.ASK, "It changes something"),
    "execute": Verdict(Tier.ASK, "It acts outside the conversation"),
}
UNHIDDEN = (
    "usually holds secrets, and there is no sandbox to hide it from this search. The grep tool skips it"
)

Judge = Callable[[Json, Session], Verdict]


@dataclass
class LastVerdict:
    verdict: Verdict = BY_EFFECT["execute"]  # on the session's last call that the gate let through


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
        return has_conditions(self.passed(session))

    def run(
        self,
        argv: Sequence[str],
        session: Session,
        seconds: int,
        needs: Sequence[Path] = (),
        env: Mapping[str, str] | None = None,
    ) -> str:
        """Run the call that has just passed the gate, on its terms. It `needs` to read these files."""
        passed = Passed(self.passed(session), self._places(session), session, self.commands)
        return passed.run(argv, min(seconds, shell.MAX_SECONDS), needs, env or {})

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


def _is_open_question(verdict: Verdict) -> bool:
    return verdict.tier == Tier.ASK and not verdict.always_ask


def _path(given: str, session: Session) -> Path:
    return root(session) / at_home(given)
