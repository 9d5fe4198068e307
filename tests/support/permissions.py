"""An agent behind the real policy, and a person who answers as the test says."""

import pytest

from lamarck.core.messages import ToolResult
from lamarck.core.session import Session
from lamarck.guard.sandbox import sandbox
from lamarck.models.scripted import call
from tests.support.harness import calls_then
from tests.support.rig import NO_REVIEW, Rig

needs_sandbox = pytest.mark.skipif(bool(sandbox.unavailable()), reason=sandbox.unavailable())


class GateRig(Rig):
    def __init__(self, home, workspace, rules=""):
        super().__init__()
        self.workspace, self.asked, self.answer = workspace, [], False
        self.open(
            home, lambda request: self.script(request), f"{NO_REVIEW}[permissions]\n{rules}\n", extras=()
        )

    def approve(self, approval):
        self.asked.append(approval)
        if choice := next((one for one in approval.choices if one.word == self.answer), None):
            choice.take()
        elif self.answer in ("conversation", "always") and approval.remember:
            approval.remember(self.answer)
        return bool(self.answer)

    def use(self, tool, session=None, /, **arguments):
        """The result of one call. `session` holds any fields that differ from the owner's."""
        self.script = calls_then(call(tool, **arguments))
        session = Session(**{"workspace": self.workspace, "approver": self.approve} | (session or {}))
        return [m for m in self.agent.run("Go.", session).session.messages if isinstance(m, ToolResult)][-1]

    def bash(self, command, **session):
        return self.use("bash", session, command=command)


@pytest.fixture(name="gated")
def a_gated_agent(home, workspace, request):
    def start(rules="", folder=workspace):
        made = GateRig(home, folder, rules)
        request.addfinalizer(made.agent.close)
        return made

    return start
