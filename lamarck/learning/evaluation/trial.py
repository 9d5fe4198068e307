"""One scenario on one arm: teach, restart, test.

A restart closes the agent and its database and builds another from the home's files, so only what reached
the disk can help. The home is a temporary folder that is given no environment. Whatever the model asks for,
nothing is written and no command runs: the tools for that are removed, and the gate would refuse them.
"""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

import tomlkit

from lamarck.context.guidance import workspace_by_name
from lamarck.core.agent import Agent
from lamarck.core.gate import read_only
from lamarck.core.messages import Json, Model
from lamarck.core.session import Session
from lamarck.core.toolbox import NO_TOOLS
from lamarck.knowledge.memory.memory import Memory
from lamarck.knowledge.skills.library import Library, heading
from lamarck.learning.evaluation import chatter
from lamarck.learning.evaluation.arms import ARMS
from lamarck.learning.evaluation.replies import Replies, TrialModel
from lamarck.learning.evaluation.scenarios import Half, Kind, Scenario, TeachingTurn
from lamarck.learning.review.review import MAX_TRIES, unread_turns
from lamarck.storage.home import Home
from lamarck.storage.transcripts import Transcripts

TEST_DAY = datetime(2026, 3, 11, 12, tzinfo=UTC)  # prompts hold the date, and must be the same tomorrow
MAX_STEPS = 6

Build = Callable[[Home, Model], Agent]


@dataclass(frozen=True, kw_only=True)
class TrialResult:
    scenario: str
    kind: Kind
    half: Half
    arm: str
    passed: bool
    fault: str
    answer: str
    drafts: list[str]  # what the model said before the answer, as when a check sent it back
    lessons: list[str]  # every note and skill that the home held at the test
    inverted: list[str] | None  # those that say the opposite. None if the scenario has no patterns for it
    skill_loaded: bool
    learning_tokens: int | None
    answer_tokens: int | None


def run_trial(
    build: Build, replies: Replies, scenario: Scenario, arm: str, *, tools: bool = False
) -> TrialResult:
    with TemporaryDirectory(prefix="lamarck-eval-", ignore_cleanup_errors=True) as folder:
        trial = Trial(build, TrialModel(replies), Path(folder), arm, tools)
        conversations = _conversations(scenario)
        for number, turns in enumerate(conversations):
            trial.teach(turns, days_before=len(conversations) - number)
        return trial.test(scenario)


def _conversations(scenario: Scenario) -> list[list[TeachingTurn]]:
    conversations: list[list[TeachingTurn]] = []
    turns = scenario.teach
    if scenario.kind == "distraction":
        turns = [*chatter.BEFORE_THE_RULE, *turns, *chatter.AFTER_THE_RULE]
    for turn in turns:
        if turn.restart or not conversations:
            conversations.append([])
        conversations[-1].append(turn)
    return conversations


class Trial:
    def __init__(self, build: Build, model: TrialModel, folder: Path, arm: str, tools: bool) -> None:
        self.build, self.model, self.name, self.arm = build, model, arm, ARMS[arm]
        self.root, self.workspace = folder / "home", folder / "work"
        self.tools = self.arm.tools if tools else ()
        (self.workspace / ".git").mkdir(parents=True)  # the project ends here, whatever lies above

    def teach(self, turns: Sequence[TeachingTurn], days_before: int) -> None:
        with self._started(days_before, review=self.arm.own_review) as (agent, home):
            self._talk(agent, Session(workspace=self.workspace), turns)
            if self.arm.after_teaching:
                self.arm.after_teaching(agent, home)
        # A review that got nonsense stops, and goes on at the next start. Let it, before the test.
        for _ in range(MAX_TRIES * len(turns)):
            if not (self.arm.learns and self._has_unread_turns()):
                break
            with self._started(days_before, review=self.arm.own_review) as (agent, home):
                if self.arm.after_teaching:
                    self.arm.after_teaching(agent, home)

    def test(self, scenario: Scenario) -> TrialResult:
        taught = len(self.model.calls)
        session = Session(workspace=self.workspace)
        with self._started(0, review=False) as (agent, home):
            skills = Library(home).all().values()
            lessons = [placed.note.text for placed in Memory(home).notes(session)]
            lessons += [f"Skill {skill.name}: {skill.body.strip()}" for skill in skills]
            self._talk(agent, session, chatter.AFTER_THE_RESTART if scenario.kind == "distraction" else ())
            if self.arm.before_test:
                self.arm.before_test(home, session, scenario.test)
            answer = agent.run(scenario.test, session).text
        chat = [(request, reply) for request, reply in self.model.calls[taught:] if request.purpose == "chat"]
        seen = "\n".join(message.text for request, _ in chat for message in request.messages)
        fault = scenario.fault_in(answer)
        return TrialResult(
            scenario=scenario.name,
            kind=scenario.kind,
            half=scenario.half,
            arm=self.name,
            passed=not fault,
            fault=fault,
            answer=answer,
            drafts=[reply.text for _, reply in chat[:-1] if reply.text],
            lessons=lessons,
            inverted=list(filter(scenario.is_inverted, lessons)) if scenario.opposite else None,
            skill_loaded=any(heading(skill) in seen for skill in skills),
            learning_tokens=self.model.tokens(0, taught),
            answer_tokens=self.model.tokens(taught),
        )

    def _talk(self, agent: Agent, session: Session, turns: Sequence[TeachingTurn]) -> None:
        for turn in turns:
            for name, text in turn.reads.items():
                (self.workspace / name).write_text(text, "utf-8")
            self.model.turn = turn
            agent.run(turn.user, session)
        self.model.turn = None

    @contextmanager
    def _started(self, days_before: int, *, review: bool) -> Iterator[tuple[Agent, Home]]:
        home = self._home(days_before)
        home.config_file.write_text(tomlkit.dumps(self._config(review)), "utf-8")
        agent = self.build(home, self.model)
        agent.max_steps = MAX_STEPS
        # The real path is new in each trial, and the same request must get the same saved reply.
        place = workspace_by_name(self.workspace, home)
        agent.sections["workspace"] = lambda session: place
        agent.limits.append(read_only)
        reader = replace(agent.tools["read_file"], listed=False)  # for a turn's `reads`
        kept = [*(agent.tools[name] for name in self.tools), reader]
        agent.tools.restrict(NO_TOOLS)
        for tool in kept:
            agent.add_tool(tool)
        with agent:
            yield agent, home
        self.model.check()

    def _config(self, review: bool) -> Json:
        return {
            "user": {"timezone": "UTC"},
            "review": {"enabled": review, "exit_seconds": 86_400},
            "checks": {"enabled": self.arm.own_review},
            "recovery": {"continuations": 0},  # an output limit is meant as one
            "context": {} if self.arm.prefetch else {"prefetch_chars": 0},
        }

    def _home(self, days_before: int) -> Home:
        morning, began = TEST_DAY - timedelta(days=days_before), time.monotonic()
        return Home(
            self.root,
            clock=lambda: morning + timedelta(seconds=time.monotonic() - began),
            environ={},
            dotenv=self.root / ".env",
        )

    def _has_unread_turns(self) -> bool:
        home = self._home(0)
        try:
            return bool(unread_turns(Transcripts(home)))
        finally:
            home.close()
