import os
import random
import sys

import pexpect
import pytest

import lamarck
import llm
from lamarck.core.errors import ModelError
from s12_comprehensive import comprehensive, stand_in
from s12_comprehensive.comprehensive import CORRECTION, TASK, Rule, in_order
from tests.course.rig import Break, Case
from tests.course.test_chapters import CHAPTERS, course_up_to
from tests.support.harness import echo, with_reviewer

OFF = {"in_order": lambda names, rules: list(names)}
SUGGESTED = ["def parseDates(", "✦ Learned: Use snake_case.", "review"]
IN_CHINESE = {
    "写一个解析日期的 Python 函数。": "def parseDates(",
    "Python 文件里别用 camelCase，我一律用 snake_case。": "✦ Learned: 用 snake_case。",
    "/insights": "review",
}


def fails(stage):
    sent, counted = comprehensive.outage(stage, comprehensive.RULES, stage.home)
    return sent != counted


RULE = "Always write tests with pytest."
PROCEDURE = "To save the script, always run `mkdir -p backup`, then `cp report.sh backup`."
# Given: the lines to type, each after a restart, and whether the reviewer is down for the first.
# The outcome is the number of notes and the number of skills.
CASES = [
    Case("A rule becomes a note", ([RULE], False), (1, 0)),
    Case("Small talk becomes nothing", (["Say hello."], False), (0, 0)),
    Case("A rule that is repeated is one note", ([RULE, RULE], False), (1, 0)),
    Case("A lesson is undone after a restart", ([RULE, "/learned undo 1"], False), (0, 0)),
    Break("A lesson that meets an outage is lost", ([RULE, "Say hello."], True), (0, 0), (1, 0)),
    Break("One procedure is saved twice", ([PROCEDURE], False), (1, 1), (0, 1)),
]


def kept(home):
    notes = [
        line
        for file in home.glob("memory/*.md")
        for line in file.read_text().splitlines()
        if line[:2] == "- "
    ]
    return len(notes), len(list(home.glob("skills/*/SKILL.md")))


def on_script(given, stage):
    def script(request):
        if is_down and request.form:
            raise llm.ModelError("No credit.", 402)
        return stand_in.reply(request)

    stage.model, (lines, is_down) = llm.stand_in(script), given
    for line in lines:
        with stage.start(comprehensive.build) as agent:
            stage.say(agent, line)
        is_down = False
    return kept(stage.home)


def on_package(given, folder):
    found = {"pytest": ("preference", RULE), "save the script": ("procedure", PROCEDURE)}

    def script(request):
        if is_down and request.schema:
            raise ModelError("auth", "No credit.")
        return with_reviewer(echo, found, skill=("save-script", "Save the script."))(request)

    lines, is_down = given
    for line in lines:
        with lamarck.open_agent(folder / "home", model=lamarck.ScriptedModel(script)) as agent:
            session = lamarck.Session(workspace=folder)
            if line.startswith("/learned "):
                agent.commands["learned"].run(line.removeprefix("/learned "), session)
            else:
                agent.run(line, session)
        is_down = False
    return kept(folder / "home")


@pytest.mark.parametrize("seed", range(20))
def test_any_rules_that_some_order_obeys_are_obeyed_and_a_circle_is_refused(seed):
    chance = random.Random(seed)
    hidden = chance.sample("abcdefgh", 8)
    rules = [Rule(*sorted(chance.sample(hidden, 2), key=hidden.index), "") for _ in range(10)]
    order = in_order(sorted(hidden), rules)
    assert sorted(order) == sorted(hidden)
    assert all(order.index(rule.first) < order.index(rule.then) for rule in rules)
    with pytest.raises(ValueError, match="contradict"):
        in_order(hidden, [*rules, Rule(rules[0].then, rules[0].first, "")])
    with pytest.raises(ValueError, match="not there: z"):
        in_order(hidden, [Rule("a", "z", "")])


def test_the_demo_in_a_terminal_ends_at_a_prompt_learns_and_remembers_after_a_restart(tmp_path):
    script = course_up_to(CHAPTERS[11], tmp_path / "course")

    env = os.environ | {"TERM": "xterm", "PROMPT_TOOLKIT_NO_CPR": "1"}  # we answer no cursor queries

    def talk(arguments, *exchanges):
        with pexpect.spawn(
            sys.executable, [str(script), *arguments], encoding="utf-8", timeout=120, env=env
        ) as chat:
            chat.expect_exact("Try these")
            for typed, expected in exchanges:
                chat.expect_exact("\x1b[?2004h")  # the prompt has taken over the terminal
                chat.sendline(typed)
                chat.expect_exact(expected)
            chat.sendline("/quit")
            chat.expect(pexpect.EOF)
        assert chat.exitstatus == 0

    talk([], (TASK, "parseDates"), (CORRECTION, "Learned: Use snake_case."))
    talk(["--chat"], (TASK, "parse_dates"), ("/insights", "By purpose"), ("/curator", "unused days"))
