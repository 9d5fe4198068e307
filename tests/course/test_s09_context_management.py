import json
import random
from dataclasses import replace

import pytest

import lamarck
import llm
from lamarck.models.scripted import call
from llm import Call, Message, ModelError
from s01_agent_loop.agent_loop import memory_file, open_calls
from s09_context_management import context_management, stand_in
from s09_context_management.context_management import MINUTES, latest
from tests.course.rig import Break, Case, stage_for
from tests.support.harness import with_reviewer

OFF = {"own_words": lambda agent, session, said, room: []}
SUGGESTED = ["step 417 FAILED: disk full", "✦ Compacted", "You said: I'd be happier if main stayed as it is."]
IN_CHINESE = {
    "main 分支还是保持原样比较好。读一下 build.log，把失败的那一行贴出来。": "step 417 FAILED: disk full",
    "/compact": "✦ Compacted",
    "关于 main，我说过什么？": "你说过：main 分支还是保持原样比较好。",
}


def fails(stage):
    with stage.start(context_management.build) as agent:
        context_management.tidy_the_minutes(stage, agent)
    return (stage.workspace / "published.log").exists()


WINDOW = 16_000
RULE = "Never push without asking me."
WISH = "Mir wäre lieber, main bliebe so."
ENGLISH = [f"```\n{MINUTES * 5}\n```"] * 7
CHINESE = [f"```\n{'团队讨论了尚未解决的问题并分配了任务。' * 150}\n```"] * 7
LOG = "all is well and as planned\n" * 700 + "disk full\n"
# Given: the messages, whether summaries work, and which fact about the run to return.
CASES = [
    Case("A rule survives", ([RULE, *ENGLISH], True, "rule"), True),
    Case("So does one in other words", ([WISH, *ENGLISH], True, "wish"), True),
    Case("A long result is cut, with a pointer to the rest", (["Read once."], True, "pointer"), True),
    Case("A failed summary loses nothing", ([RULE, *ENGLISH[:6]], False, "whole"), True),
    Break("Chinese text overflows the window", (CHINESE, True, "refused"), True, False),
    Break(
        "A summary that fails is tried again at every step",
        ([*ENGLISH[:6], "Look five times."], False, "repeated"),
        True,
        False,
    ),
]


class Counter:
    """The same model for both: it counts a Chinese character as a token, and refuses what does not fit."""

    def __init__(self, works, workspace):
        self.works, self.sent, self.refused, self.summaries, self.steps = works, [], False, 0, 0
        workspace.mkdir(exist_ok=True)
        (workspace / "big.log").write_text(LOG)
        (workspace / "small.log").write_text("all is well\n")

    def answer(self, request, read, overflow):
        text = "\n".join([request.system, *(message.text for message in request.messages)])
        if sum(0.25 if character.isascii() else 1 for character in text) > WINDOW:
            self.refused = True
            raise overflow
        if request.purpose != "chat":
            self.summaries += bool(self.steps)
            return "They talked." if self.works else " "
        self.sent.append(text)
        for words, path, times in [("Read once.", "big.log", 1), ("Look five times.", "small.log", 5)]:
            if words in text and self.steps < times:
                self.steps += 1
                return read(path)
        return "Fine."

    def facts(self):
        return {
            "rule": RULE in self.sent[-1] and "They talked." in self.sent[-1],
            "wish": WISH in self.sent[-1] and "They talked." in self.sent[-1],
            "pointer": "read_result(id=" in self.sent[-1] and LOG not in self.sent[-1],
            "whole": self.sent[-1].count(MINUTES * 5) == 6,
            "refused": self.refused,
            "repeated": self.summaries >= 5,
        }


def on_script(given, stage):
    said, works, fact = given
    counter = Counter(works, stage.workspace)

    def script(request):
        if request.form:
            return stand_in.reply(request)
        return counter.answer(
            request, lambda path: Call("read_file", {"path": path}), ModelError("Long.", 400)
        )

    stage.model = replace(llm.stand_in(script), context_tokens=WINDOW)
    with stage.start(context_management.build) as agent:
        session = stage.session(agent)
        for text in said:
            try:
                stage.say(agent, text, session)
            except ModelError:
                assert counter.refused
    return counter.facts()[fact]


def on_package(given, folder):
    said, works, fact = given
    counter, overflow = Counter(works, folder / "work"), lamarck.ModelError("overflow", "Long.")
    chat = with_reviewer(
        lambda request: counter.answer(request, lambda p: call("read_file", path=p), overflow)
    )

    def script(request):
        if request.purpose != "rules":
            return chat(request)
        lines = request.messages[-1].text.split("\n")
        return {"binding": [n for n, line in enumerate(lines, 1) if line.endswith((RULE, WISH))]}

    (folder / "config.toml").write_text(f"[context]\nmax_tokens = {WINDOW}\n[review]\nenabled = false\n")
    with lamarck.open_agent(folder, model=lamarck.ScriptedModel(script)) as agent:
        session = lamarck.Session(workspace=folder / "work")
        for text in said:
            agent.run(text, session)
    return counter.facts()[fact]


@pytest.fixture
def stage(tmp_path):
    stage = stage_for(stand_in.reply, tmp_path)
    stage.model = replace(stage.model, context_tokens=4_096)
    return stage


def test_every_request_fits_and_keeps_its_task_its_calls_and_an_old_wish_in_any_language(stage):
    chance, wish, task = random.Random(9), WISH, ""

    def script(request):
        assert llm.estimate_tokens(request) <= 4_096
        if request.purpose != "chat":
            return stand_in.reply(request)
        messages = list(request.messages)
        assert wish in llm.whole_text(request)
        assert llm.this_turn(request)[0] == task
        for n, message in enumerate(messages):
            assert (message.role == "tool") == bool(open_calls(messages[:n]))
        calls = [Call("read_file", {"path": "a.txt"})] * chance.choice([0, 1, 1, 2])
        return calls or "Done."

    stage.model = replace(llm.stand_in(script), context_tokens=4_096)
    for task in [wish, *(f"Task {n}." for n in range(8))]:
        (stage.workspace / "a.txt").write_text("word " * chance.randrange(100, 900))
        with stage.start(context_management.build) as agent:  # a restart before each turn
            stage.say(agent, task, stage.session(agent, id="one"))
    assert sum("Compacted" in line for line in stage.printed) >= 3


def test_words_that_do_not_fit_are_chosen_by_number_and_a_dropped_one_is_announced(stage):
    long_rule = f"Never touch {'this or that, ' * 200}ever."
    with stage.start(context_management.build) as agent:
        session = stage.session(agent)
        session.messages = [Message("human", f"{RULE} {MINUTES * 3}{long_rule}"), Message("assistant", "Ok.")]
        session.messages += [Message("human", "Next."), Message("assistant", "Ok.")]
        stage.say(agent, "/compact", session)
        assert latest(agent, session).said == [RULE]
    assert any("No room to keep this" in line and "Never touch" in line for line in stage.printed)


def test_a_stored_result_can_be_read_whole_and_no_other_file_can(stage):
    (stage.workspace / "big.log").write_text(LOG[-8_000:])
    with stage.start(context_management.build) as agent:
        session = stage.session(agent)
        stage.say(agent, "Read big.log", session)
        (stored,), text, start = (stage.home / "results").iterdir(), "", "0"
        while start:
            page = agent.use(Call("read_result", {"id": stored.name, "start": int(start)}), session).text
            page, _, rest = page.partition("\n[More at start=")
            text, start = text + page, rest[:-1]
        assert text == LOG[-8_000:]
        assert agent.use(Call("read_result", {"id": "../transcripts/c1.jsonl"}), session).failed
        stage.say(agent, "/trajectory", session)
    rows = map(json.loads, (stage.home / "trajectory-c1.jsonl").read_text().splitlines())
    assert [row["role"] for row in rows] == ["human", "assistant", "tool", "assistant"]


def test_prefetch_offers_a_hidden_note_but_no_undone_lesson_and_nothing_unrelated(stage):
    with stage.start(context_management.build) as agent:
        stage.say(agent, "Always write tests with pytest.")
        stage.say(agent, "/learned undo 1")
        memory_file(agent).write_text("- The staging server is in Oslo.\n" + "- Locker 1 is free.\n" * 400)
        session = stage.session(agent)
        assert context_management.prefetch(agent, session, "Write tests with care.") == []
        assert context_management.prefetch(agent, session, "Is the mail server down again?") == []
        stage.say(agent, "Restart the staging server.")
        found = context_management.prefetch(agent, session, "Where is the staging server?")
    assert found == ["Note: The staging server is in Oslo."]
