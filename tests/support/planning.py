"""An agent that plans, on a model that does what the test lays down."""

import pytest

from lamarck.core.messages import ToolResult, UserMessage
from lamarck.demo.stand_in import stand_in_reviewer
from lamarck.models.scripted import ScriptedModel
from lamarck.storage.home import Home
from tests.support.rig import NO_REVIEW, Rig


def step(text, command=None, risky=False, should_fail=False):
    return {"text": text, "command": command, "risky": risky, "should_fail": should_fail}


class PlanningRig(Rig):
    """The model says each of `lines` in turn, then "Fine."; asked for a plan, it gives `plan`."""

    def __init__(self, folder):
        super().__init__()
        self.folder, self.lines, self.plan = folder, [], []
        self.reached = lambda question: False  # the answer when a step is judged
        self.model = ScriptedModel(self.script)

    def script(self, request):
        if request.purpose == "plan":
            return {"steps": self.plan}
        if request.purpose == "judge_step":
            return {"what_happened": "", "goal_reached": self.reached(request.messages[-1].text)}
        if request.purpose == "compact":
            return "They talked."
        if request.schema:
            return stand_in_reviewer(request)
        line = self.lines.pop(0) if self.lines else "Fine."
        return line(request) if callable(line) else line

    def start(self, config="", review=False):
        """Each call is a restart."""
        self.close()
        self.open(Home(self.folder, environ={}), self.model, config if review else NO_REVIEW + config)
        self.agent.__enter__()
        return self

    def say(self, text, session, *lines):
        """Run a turn, and return its tool results."""
        self.lines, before = list(lines), len(session.messages)
        self.result = self.agent.run(text, session)
        return [message for message in session.messages[before:] if isinstance(message, ToolResult)]

    def command(self, name, argument, session):
        return self.agent.commands[name].run(argument, session)

    def seen(self):
        request = [request for request in self.model.requests if request.purpose == "chat"][-1]
        return "\n".join(message.text for message in request.messages)


def said_by(source, session):
    return [m.text for m in session.messages if isinstance(m, UserMessage) and m.source == source]


@pytest.fixture
def rig(tmp_path):
    with PlanningRig(tmp_path / "home") as rig:
        yield rig.start()
