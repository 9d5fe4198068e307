import pytest

import llm
from lamarck.demo.seeding import seed
from lamarck.models.scripted import call
from s03_skills import skills
from s03_skills.skills import FIXED, PLAIN, TASK, Step
from s05_skill_lifecycle import skill_lifecycle
from s06_skill_creation import skill_creation, stand_in
from s06_skill_creation.skill_creation import CORRECTION, FETCH, FILES, MOVE, RETRY, Edit
from tests.course.rig import Break, Case, stage_for
from tests.course.test_s03_skills import bash, in_library, runs
from tests.support.checks import ChecksRig
from tests.support.harness import calls_then, with_reviewer

OFF = {"install": lambda agent: None}
SUGGESTED = ["Done: prices fetched", "Done: report built", "✦ Patched the skill build-report."]
IN_CHINESE = {
    "获取价格。": "完成：prices fetched",
    "用 report.sh 生成报告。": "完成：report built",
    "你漏了一步。生成报告之前要先运行 `sh check.sh`。": "✦ Patched the skill build-report.",
}


def fails(stage):
    skill_creation.a_week(stage, skill_creation.build, stage.home)
    return stage.printed[-1] != f"  -- build-report: ['sh check.sh', '{FIXED}']"


NAME = "build-report"
WITH_KEY = f"TOKEN=ghp_a1B2c3D4e5F6g7H8i9J0k1L2m3N4o5P6q7R8 {FIXED}"
CHANGE = "No, to build the report, first run `sh check.sh` before report.sh, then run report.sh."
CORRECTED = {TASK: ["read", FIXED], CHANGE: []}
# Given: the state of the skill build-report, each message of one conversation with its commands, and a text.
# The outcome is whether that text is in the library, after the person has approved whatever was proposed.
CASES = [
    Case("A fix is kept", (None, {TASK: [PLAIN, FIXED]}, FIXED), True),
    Case("A temporary fault is not", (None, {FETCH: ["sh fetch.sh", RETRY]}, "fetch.sh"), False),
    Case("Nor is a one-off job", (None, {MOVE: ["mkdir -p old", "mv draft.txt old/"]}, "draft.txt"), False),
    Case("A correction patches the skill", ("learned", CORRECTED, "check.sh"), True),
    Break("A key in a command is saved", (None, {TASK: [PLAIN, WITH_KEY]}, "ghp_a1B2"), True, False),
    Break(
        "A skill that you archived is learned again", ("archived", {TASK: [PLAIN, FIXED]}, FIXED), True, False
    ),
    Break("A correction to your own skill is lost", ("edited", CORRECTED, "check.sh"), False, True),
]


def arrange(state, home, workspace, learn, slash):
    for name, text in FILES.items():
        (workspace / name).write_text(text)
    if state:
        learn()
    if state == "archived":
        slash(f"archive {NAME}")
    if state == "edited":
        with (home / "skills" / NAME / "SKILL.md").open("a") as file:
            file.write("Mine.\n")


def on_script(given, stage):
    state, turns, wanted = given
    calls = []
    stage.model = llm.stand_in(runs(calls, stand_in.reply))
    with stage.start(skill_creation.build) as agent:
        arrange(
            state,
            stage.home,
            stage.workspace,
            lambda: skill_lifecycle.seed(agent, NAME, "build the report", FIXED),
            lambda argument: stage.say(agent, f"/skills {argument}"),
        )
        session = stage.session(agent)
        for said, commands in turns.items():
            calls[:] = [llm.Call("skill", {"name": NAME}) if c == "read" else bash(c) for c in commands]
            stage.say(agent, said, session)
    return wanted in in_library(stage.home)


def on_package(given, folder):
    state, turns, wanted = given
    calls = []
    lessons, label = {"check.sh": ("procedure", CHANGE)}, (NAME, "Use when asked to build the report.")
    rig = ChecksRig(
        folder / "home", folder, with_reviewer(lambda r: calls_then(*calls)(r), lessons, skill=label)
    )
    with rig.agent:
        arrange(
            state,
            folder / "home",
            folder,
            lambda: seed(rig.journal, *label, f"```sh\n{FIXED}\n```"),
            lambda argument: rig.command("skills", argument),
        )
        session = rig.session()
        for said, commands in turns.items():
            calls[:] = [
                call("skill", name=NAME) if c == "read" else call("bash", command=c) for c in commands
            ]
            rig.agent.run(said, session)
            rig.review.catch_up()
        for entry in rig.journal.entries(state="pending"):
            rig.journal.approve(entry.id)
    return wanted in in_library(folder / "home")


def edit(action, step, command):
    return {"action": action, "step": step, "text": "Run:", "command": command}


@pytest.mark.parametrize(
    ("verdict", "change", "reason"),
    [
        ({"quote": "never said"}, edit("before", 1, "sh check.sh"), "the quote is not in your message"),
        ({"skill": 5}, edit("before", 1, "sh check.sh"), "there is no skill 5"),
        ({"kind": "fix"}, edit("before", 1, "sh check.sh"), "no different command succeeded"),
        ({}, edit("before", 1, "make clean"), "`make clean` did not run"),
        ({}, edit("after", 2, "sh check.sh"), "it has no step 2"),
        ({}, edit("remove", 1, ""), "no steps"),
        ({"kind": "procedure"}, edit("replace", 1, "sh check.sh"), "step 1 did not fail"),
    ],
)
def test_a_claim_with_no_evidence_changes_nothing_and_is_listed(tmp_path, verdict, change, reason):
    def script(request):
        if request.purpose == "skill_judge" and "missed" in llm.whole_text(request):
            return stand_in.reply(request) | verdict
        return {"edits": [change]} if request.purpose == "skill_patch" else stand_in.reply(request)

    stage = stage_for(script, tmp_path)
    skill_creation.prepare(stage.home, stage.workspace)
    before = in_library(stage.home)
    with stage.start(skill_creation.build) as agent:
        skill_creation.converse(stage, agent, TASK, f"{CORRECTION} Then `ls`.")
        assert reason in stage.say(agent, "/learned")
    assert in_library(stage.home) == before


def test_edits_refer_to_the_numbers_that_the_model_saw():
    steps = [Step(text="Run:", command=command) for command in "abc"]
    edits = [edit("before", 1, "x"), edit("remove", 1, ""), edit("after", 3, "z"), edit("replace", 3, "y")]
    assert [step.command for step in skill_creation.edited(steps, [Edit(**e) for e in edits])] == list("xbyz")


def test_a_turn_with_no_command_costs_no_call(tmp_path):
    purposes = []
    stage = stage_for(lambda request: purposes.append(request.purpose) or stand_in.reply(request), tmp_path)
    with stage.start(skill_creation.build) as agent:
        stage.say(agent, "Hello.")
        assert (purposes, skills.library(agent)) == (["chat", "review"], {})


@pytest.mark.parametrize(
    "dictated",
    [
        "To sync the data, run `export TOKEN=ghp_x`, then `sh sync.sh`.",
        "要同步数据，先运行 `export TOKEN=ghp_x`，再运行 `sh sync.sh`。",
    ],
)
def test_the_first_break_can_be_typed_after_the_suggestions(tmp_path, dictated):
    stage = stage_for(stand_in.reply, tmp_path)
    skill_creation.prepare(stage.home, stage.workspace)
    with stage.start(skill_creation.build) as agent:
        skill_creation.converse(stage, agent, TASK, dictated)
        assert "ghp_x" in skills.library(agent)["sync-data"].body
