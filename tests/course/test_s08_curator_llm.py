import pytest

import llm
from s02_background_review.background_review import record
from s03_skills import skills
from s03_skills.skills import Method, Step, library
from s08_curator_llm import curator_llm, stand_in
from s08_curator_llm.curator_llm import contents
from tests.course.rig import Break, Case, stage_for
from tests.course.test_s03_skills import in_library
from tests.support.curator import CuratorRig

OFF = {"find_groups": lambda agent, session: []}
SUGGESTED = [
    "Done: site uploaded",
    "Merged release-site into deploy-site.",
    "Rolled back: Merged release-site",
]
IN_CHINESE = {
    "部署网站。": "完成：site uploaded",
    "/curator merge": "Merged release-site into deploy-site.",
    "/curator rollback": "Rolled back: Merged release-site",
}


def fails(stage):
    curator_llm.prepare(stage.home, stage.workspace)
    with stage.start(curator_llm.build) as agent:
        stage.say(agent, "/curator merge")
        return "links checked" not in curator_llm.deploy(stage, agent)


UPLOAD = Step(text="Upload.", command="sh upload.sh")
STEPS = {
    "deploy-site": [UPLOAD],
    "release-site": [Step(text="Never do this on a Friday.", command="sh check.sh"), UPLOAD],
}
TEXTS = {
    name: skills.render(name, Method(description="Use to put the site online.", steps=steps))
    for name, steps in STEPS.items()
}
# Given: commands to type, and a text. The model always wants to merge, and writes each step in its own words.
# The outcome is the number of skills left, and whether the text is in them.
CASES = [
    Case("Two skills become one", (["merge"], "sh check.sh"), (1, True)),
    Case("A rollback brings both back", (["merge", "rollback"], "Friday"), (2, True)),
    Case("A pinned skill is not merged", (["pin", "merge"], "Friday"), (2, True)),
    Break("A warning in plain words is lost", (["merge"], "Friday"), (1, False), (1, True)),
    Break(
        "A merge that you rolled back is made again",
        (["merge", "rollback", "merge"], "sh check.sh"),
        (1, True),
        (2, True),
    ),
]
TYPED = {"pin": "/skills pin release-site", "rollback": "/curator rollback", "merge": "/curator merge"}


def on_script(given, stage):
    with stage.start(curator_llm.build) as agent:
        record(agent, "Seeded.", "", {stage.home / "skills" / n / "SKILL.md": t for n, t in TEXTS.items()})
        for action in given[0]:
            stage.say(agent, TYPED[action])
        return len(library(agent)), given[1] in in_library(stage.home)


def on_package(given, folder):
    umbrella = {"skills": list(TEXTS), "name": "deploy-site", "description": "Use it.", "introduction": ""}
    steps = {"sections": [{"title": "Steps", "lines": [2, 1]}], "repeats": []}
    rig = CuratorRig(folder, lambda request: umbrella | steps)
    with rig.agent:
        for name, text in TEXTS.items():
            rig.learn(name, "Use to put the site online.", text.rpartition("---\n")[2])
        for action in given[0]:
            rig.slash(TYPED[action].replace("merge", "run"))
        return len(rig.library.all()), given[1] in in_library(folder)


def merged(*commands, text="Run:"):
    return {"description": "Use it.", "steps": [{"text": text, "command": command} for command in commands]}


@pytest.mark.parametrize(
    ("answer", "reason"),
    [
        (merged("sh upload.sh"), "it loses `sh check.sh`"),
        (merged("sh check.sh", "sh upload.sh", "make clean"), "it adds `make clean`"),
        (merged("sh check.sh", "sh upload.sh", text="First `make clean`."), "`make clean` is not in"),
        ("Not JSON.", "not a valid Method"),
        (None, "has changed since the model read it"),
    ],
)
def test_a_bad_merge_or_an_edit_during_the_call_moves_nothing(tmp_path, answer, reason):
    def script(request):
        if request.purpose == "skill_merge" and answer is None:
            (stage.home / "skills" / "release-site" / "mine.txt").write_text("Mine.")
        return (request.purpose == "skill_merge" and answer) or stand_in.reply(request)

    stage = stage_for(script, tmp_path)
    curator_llm.prepare(stage.home, stage.workspace)
    before = contents(stage.home)
    with stage.start(curator_llm.build) as agent:
        assert reason in stage.say(agent, "/curator merge")
        assert stage.say(agent, "/curator rollback") == "There is no merge to roll back."
    assert contents(stage.home) == before


def test_your_skill_is_never_sent_and_a_number_that_was_not_shown_is_ignored(tmp_path):
    requests = []
    stage = stage_for(stand_in.reply, tmp_path)
    curator_llm.prepare(stage.home, stage.workspace)
    (stage.home / "skills" / "release-site" / "mine.txt").write_text("Mine.")
    answer = {"groups": [{"task": "all", "skills": [1, 1, 0, -1, 9]}]}
    stage.model = llm.stand_in(lambda request: requests.append(request) or answer)
    with stage.start(curator_llm.build) as agent:
        assert stage.say(agent, "/curator merge").startswith("No two")
    assert ["release" in request.messages[0].text for request in requests] == [False]


def test_in_chinese_both_verbs_reach_the_merged_skill(tmp_path):
    stage = stage_for(stand_in.reply, tmp_path)
    curator_llm.prepare(stage.home, stage.workspace)
    with stage.start(curator_llm.build) as agent:
        stage.say(agent, "/curator merge")
        for said in ("部署网站。", "发布网站。"):
            assert stage.say(agent, said) == "完成：links checked, site uploaded"
