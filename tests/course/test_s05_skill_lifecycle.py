from contextlib import suppress

import llm
from lamarck.core.errors import LamarckError
from lamarck.demo.seeding import seed
from lamarck.models.scripted import call
from s01_agent_loop.agent_loop import Refused
from s05_skill_lifecycle import skill_lifecycle, stand_in
from s05_skill_lifecycle.skill_lifecycle import TASK
from tests.course.rig import Break, Case, stage_for
from tests.course.test_s03_skills import bash, put, runs
from tests.support.checks import ChecksRig, reviewed
from tests.support.harness import calls_then

OFF = {"count_failures": lambda agent, session, task: None}
SUGGESTED = ["command not found", "publish-site (archived", "publish-site (active, the agent's, uses: 1)"]
IN_CHINESE = {
    "发布网站。": "command not found",
    "/skills archive publish-site": "publish-site (archived",
    "/skills restore publish-site": "publish-site (active, the agent's, uses: 1)",
}


def fails(stage):
    skill_lifecycle.publish_three_times(stage, skill_lifecycle.build, stage.home)
    return "site published" not in stage.printed[-1]


NAME, UPLOAD = "publish-site", "sh upload.sh"
GONE, RED, GOOD, OLD = "exit 127", "exit 1", "exit 0", "echo 'unknown option --ftp'; exit 2"
# Given: what happens to one learned skill. A line of shell is upload.sh during a conversation that runs it.
# The outcome is whether the skill is in the library at the end.
CASES = [
    Case("Two missing commands archive it", [GONE, GONE], False),
    Case("A success resets the count", [GONE, GOOD, GONE], True),
    Case("An ordinary failure does not count", [RED, RED], True),
    Case("A pinned skill stays", ["/pin", GONE, GONE], True),
    Case("So does one that you edited", ["edit", GONE, GONE], True),
    Case("A restore brings it back", ["/archive", "/restore"], True),
    Break("An option that no longer exists is not noticed", [OLD, OLD], True, False),
    Break("A name can be archived only once", ["/archive", "learn", "/archive"], True, False),
]


def play(given, home, workspace, learn, slash, talk):
    file = home / "skills" / NAME / "SKILL.md"
    for action in ["learn", *given]:
        if action == "learn":
            learn()
        elif action == "edit":
            file.write_text(file.read_text() + "Mine.\n")
        elif action.startswith("/"):
            with suppress(Refused, LamarckError):
                slash(f"{action[1:]} {NAME}")
        else:
            (workspace / "upload.sh").write_text(action)
            talk(TASK)
    return file.exists()


def on_script(given, stage):
    stage.model = llm.stand_in(runs([llm.Call("skill", {"name": NAME}), bash(UPLOAD)], stand_in.reply))
    with stage.start(skill_lifecycle.build) as agent:
        return play(
            given,
            stage.home,
            stage.workspace,
            lambda: skill_lifecycle.seed(agent, NAME, "publish the site", UPLOAD),
            lambda argument: stage.say(agent, f"/skills {argument}"),
            lambda said: stage.say(agent, said),
        )


def on_package(given, folder):
    rig = ChecksRig(folder / "home", folder, reviewed(calls_then(call("bash", command=UPLOAD)), {}))
    with rig.agent:
        return play(
            given,
            folder / "home",
            folder,
            lambda: seed(rig.journal, NAME, "Use when asked to publish the site.", f"```sh\n{UPLOAD}\n```"),
            lambda argument: rig.command("skills", argument),
            rig.talk,
        )


def test_a_round_trip_keeps_bytes_permissions_and_owner_and_bad_input_moves_nothing(tmp_path):
    stage = stage_for(stand_in.reply, tmp_path)
    skill_lifecycle.prepare(stage.home, stage.workspace)
    put(stage.home, b"\xff\r\n", NAME, "scripts/tool")
    (tool := stage.home / "skills" / NAME / "scripts" / "tool").chmod(0o711)
    with stage.start(skill_lifecycle.build) as agent:
        for argument in ("archive ../memory", "archive", f"restore {NAME}", f"burn {NAME}"):
            assert "Type /skills" in stage.say(agent, f"/skills {argument}")
        stage.say(agent, f"/skills archive {NAME}")
        assert NAME not in stage.session(agent).system
        assert stage.say(agent, f"/skills restore {NAME}") == f"{NAME} (active, yours, uses: 0)"
    assert (tool.read_bytes(), tool.stat().st_mode & 0o777) == (b"\xff\r\n", 0o711)


def test_a_stale_skill_loses_its_description_until_any_session_uses_it(tmp_path):
    stage = stage_for(stand_in.reply, tmp_path)
    skill_lifecycle.prepare(stage.home, stage.workspace)
    with stage.start(skill_lifecycle.build) as agent:
        stage.say(agent, f"/skills stale {NAME}")
        assert stage.session(agent).system.endswith(f"- {NAME}")
        agent.run(llm.Message("harness", TASK), agent.new_session(stage.workspace, purpose="job"))
        assert f"- {NAME}: Use when" in stage.session(agent).system


def test_in_chinese_the_old_skill_is_archived_and_a_new_one_is_dictated(tmp_path):
    stage = stage_for(stand_in.reply, tmp_path)
    skill_lifecycle.prepare(stage.home, stage.workspace)
    with stage.start(skill_lifecycle.build) as agent:
        answers = [stage.say(agent, said) for said in ("发布网站。", "请发布网站", "把网站发布一下")]
        assert answers == ["没有成功。", "没有成功。", "完成：site published"]
        stage.say(agent, "要发布网站，先运行 `ls`，再运行 `sh deploy.sh`。")
        assert "Learned the skill publish-site." in stage.printed[-1]
