from datetime import timedelta

import llm
from lamarck.core.session import Session
from s03_skills.skills import library
from s05_skill_lifecycle import skill_lifecycle
from s07_curator_state import curator_state, stand_in
from tests.course.rig import Break, Case, stage_for
from tests.support.curator import CuratorRig

OFF = {"run_if_due": lambda agent, session, task: None}
SUGGESTED = ["would now do this", "archive book-venue: unused for 100 days", "book-venue (active"]
IN_CHINESE = dict(zip(curator_state.SUGGESTIONS, SUGGESTED, strict=True))  # all three are commands


def fails(stage):
    curator_state.come_back(stage, curator_state.build, stage.home, 100)
    return "book-venue (active" in stage.printed[-1]


NAME, NAMED = "file-vat", "Each January, follow the skill file-vat.\n"
OTHER = f"---\nname: accounts\ndescription: Use for the accounts.\n---\n{NAMED}"
RUN = "/curator run"
# Given: what happens to one learned skill: days that pass, a file that you add to, or a line that you type.
CASES = [
    Case("Day 29", [29, RUN], "active"),
    Case("Day 30", [30, RUN], "stale"),
    Case("Day 90", [90, RUN], "archived"),
    Case("A pin", [f"/skills pin {NAME}", 90, RUN], "active"),
    Case("Your edit", [(f"skills/{NAME}/SKILL.md", "Mine.\n"), 90, RUN], "active"),
    Case("A note", [("memory/MEMORY.md", f"- {NAMED}"), 90, RUN], "active"),
    Case("A restore", [90, RUN, f"/skills restore {NAME}", 29, RUN], "active"),
    Break(
        "A skill that another skill needs is archived",
        [("skills/accounts/SKILL.md", OTHER), 90, RUN],
        "archived",
        "active",
    ),
    Break("The curator runs in the middle of your work", [90, "Hello."], "archived", "active"),
]


def play(given, home, wait, type_in):
    for action in given:
        match action:
            case int():
                wait(action)
            case (path, text):
                (home / path).parent.mkdir(exist_ok=True)
                with (home / path).open("a") as file:
                    file.write(text)
            case line:
                type_in(line)


def on_script(given, stage):
    def wait(days):
        stage.now += timedelta(days=days)

    with stage.start(curator_state.build) as agent:
        skill_lifecycle.seed(agent, NAME, "file the VAT", "sh vat.sh")
        play(given, stage.home, wait, lambda line: stage.say(agent, line))
        return stage.say(agent, "/skills").partition(f"{NAME} (")[2].partition(",")[0]


def on_package(given, folder):
    def type_in(line):
        return rig.slash(line) if line.startswith("/") else rig.agent.run(line, Session())

    rig = CuratorRig(folder)
    with rig.agent:
        rig.learn(NAME)
        play(given, folder, lambda days: rig.clock.wait(days=days), type_in)
        return rig.states()[NAME]


def test_the_command_explains_itself_on_an_empty_home(tmp_path):
    stage = stage_for(stand_in.reply, tmp_path)
    with stage.start(curator_state.build) as agent:
        answer = stage.say(agent, "/curator")
        assert all(part in answer for part in ("30 unused days", "after 90", "not run yet", "no skills yet"))
        assert stage.say(agent, "/curator run") == curator_state.NO_SKILLS
        assert stage.say(agent, "/curator burn").startswith("Type /curator")


def test_a_run_is_capped_is_weekly_and_does_what_its_preview_said(tmp_path):
    stage = stage_for(stand_in.reply, tmp_path)
    with stage.start(curator_state.build) as agent:
        for number in range(12):
            skill_lifecycle.seed(agent, f"task-{number:02}", "work", "true")
        stage.now += timedelta(days=90)
        preview = stage.say(agent, "/curator")
        assert (preview.count("  archive task"), len(library(agent))) == (10, 12)
        for days, left in [(0, 2), (6, 2), (1, 0)]:
            stage.now += timedelta(days=days)
            stage.say(agent, "Hello.")
            assert len(library(agent)) == left


def test_one_skill_that_cannot_move_does_not_stop_the_others_and_no_model_is_asked(tmp_path):
    stage = stage_for(stand_in.reply, tmp_path)
    stage.model = llm.stand_in(lambda request: 1 / 0)
    with stage.start(curator_state.build) as agent:
        skill_lifecycle.seed(agent, "a", "work", "true")
        stage.say(agent, "/skills archive a")
        for name in "ab":
            skill_lifecycle.seed(agent, name, "work", "true")
        stage.now += timedelta(days=90)
        assert "already exists" in stage.say(agent, RUN)
        assert list(library(agent)) == ["a"]


def test_in_chinese_a_use_keeps_a_skill_only_if_it_comes_before_the_curators_run(tmp_path):
    answers = []
    for typed in (["统计订单。"], ["你好。", "统计订单。"]):
        stage = stage_for(stand_in.reply, tmp_path / str(len(typed)))
        curator_state.fill_library(stage.home, stage.workspace, stage.now - timedelta(days=100))
        with stage.start(curator_state.build) as agent:
            session = stage.session(agent)
            answers += [stage.say(agent, said, session) for said in typed]
    assert answers == ["完成：42 orders", "你好。", "没有成功：There is no skill called count-orders."]
