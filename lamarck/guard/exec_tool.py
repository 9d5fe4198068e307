"""`exec`: one script in place of many calls.

A second way to run code must not be a second set of rules. So a script is judged as the shell command that
would do the same, and is started by the policy, in the sandbox if that was the verdict.
"""

import os
import shlex
from dataclasses import replace
from typing import Annotated

from pydantic import Field

from lamarck.core.agent import Agent
from lamarck.core.errors import LamarckError
from lamarck.core.messages import Json
from lamarck.core.session import Session
from lamarck.core.toolbox import Group
from lamarck.core.tools import Effect, Tool
from lamarck.guard.permissions.permissions import Permissions
from lamarck.guard.permissions.rules import Tier, Verdict, strictest
from lamarck.tools.runtimes import RUNTIMES, SHELLS, Name, import_paths, program_for, script_file


def as_command(runtime: Name, script: str) -> str:
    return script if runtime in SHELLS else shlex.join([*RUNTIMES[runtime].inline, script])


def judge_script(runtime: Name, script: str, permissions: Permissions, session: Session) -> Verdict:
    start = RUNTIMES[runtime].inline
    verdict = permissions.judge_command(as_command(runtime, script), session)
    if runtime not in SHELLS and any(part.may_only_look for part in verdict.parts):
        # A script is often meant to write, and cannot ask to leave the read-only sandbox as a command can.
        verdict = replace(verdict, tier=max(verdict.tier, Tier.ASK), reads_only=False)
    if runtime not in SHELLS and verdict.tier == Tier.ASK and not verdict.always_ask:
        verdict = Verdict(Tier.ASK, f"A {runtime} program can do anything that you can")
    # A rule may name the interpreter itself, by any of its names.
    names = (shlex.join([program, *start[1:], ""]) for program in RUNTIMES[runtime].programs)
    ruled = [permissions.judge_command(command, session) for command in names]
    held = [found for found in ruled if found.tier == Tier.DENY or found.always_ask]
    return strictest([verdict, *held]) if held else verdict


def exec_tool(agent: Agent, permissions: Permissions) -> Tool:
    def exec(runtime: Name, script: str, session: Session, timeout: Annotated[int, Field(ge=1)] = 120) -> str:
        """Run a script in the workspace. Use one script in place of many calls, and print only what you
        need to read. uv installs the packages that a Python script declares (PEP 723)."""
        with script_file(runtime, script) as file:
            argv = [program_for(runtime), *RUNTIMES[runtime].options, str(file)]
            folder = f"{file.parent}{os.sep}"  # its random name would make each failure look like a new one
            env = {} if runtime in SHELLS else import_paths(session.workspace)
            try:
                output = permissions.run(argv, session, timeout, [file], env)
            except LamarckError as error:
                raise LamarckError(str(error).replace(folder, "")) from None
            return output.replace(folder, "")

    def judge(arguments: Json, session: Session) -> Verdict:
        if "bash" not in agent.tools:
            return Verdict(Tier.DENY, "The shell is switched off, and scripts with it")
        return judge_script(arguments["runtime"], arguments["script"], permissions, session)

    def effect(arguments: Json, session: Session) -> Effect:
        return "read" if judge(arguments, session).reads_only else "execute"

    def preview(arguments: Json, session: Session) -> str:
        program_for(arguments["runtime"])  # what cannot work fails before anyone is asked
        return f"# {arguments['runtime']}\n{arguments['script']}"

    def command(arguments: Json, session: Session) -> str:
        return as_command(arguments["runtime"], arguments["script"])

    permissions.judges["exec"] = judge
    return replace(Tool.from_function(exec, "execute", preview=preview), refine=effect, command=command)


def install(agent: Agent, permissions: Permissions) -> None:
    summary = "run a Python, shell or JavaScript script in place of many calls"
    keywords = ("script", "exec", "脚本")
    agent.tools.add_group(
        Group("scripts", summary, keywords, lambda: [exec_tool(agent, permissions)], ["exec"])
    )
