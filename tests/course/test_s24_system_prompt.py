import subprocess

import lamarck
from s03_skills import skills
from s12_comprehensive.comprehensive import CORRECTION
from s24_system_prompt import stand_in, system_prompt
from tests.course.rig import Break, Case, stage_for
from tests.support.harness import echo
from tests.support.in_process import command  # noqa: F401

OFF = {"install": lambda agent: agent.sections.update(date=lambda session: str(agent.now()))}
SUGGESTED = ["python3 check.py", "The tests say: 1 passed", "changes every day"]
IN_CHINESE = {
    "这个项目怎么运行测试？": "用 `python3 check.py`。",
    "读一下 price.py，修复它的 bug，然后运行测试。": "测试结果：1 passed",
    "/prompt": "changes every day",
}


def fails(stage):
    system_prompt.prepare(stage.home, stage.workspace)
    return "pytest" in system_prompt.two_mornings(stage, system_prompt.build, stage.home)


TOKEN, RULE = "ghp_a1B2c3D4e5F6g7H8i9J0k1L2m3N4o5P6q7R8", "Use make check."
# Given: the files ("->" makes a link), the workspace, and a text. The outcome is whether the prompt has it.
CASES = [
    Case("AGENTS.md is read", ({"repo/AGENTS.md": RULE}, "repo", RULE), True),
    Case(
        "So is one from Notepad", ({"repo/AGENTS.md": f"\ufeff{RULE}\r\nA\r\n"}, "repo", f"\n{RULE}\nA"), True
    ),
    Case("SOUL.md is read", ({"home/SOUL.md": "You are Jeeves."}, "repo", "You are Jeeves."), True),
    Case("A long file is cut", ({"repo/AGENTS.md": "A line.\n" * 2000 + RULE}, "repo", RULE), False),
    Case("A link out is not followed", ({"key": RULE, "repo/AGENTS.md": "->../key"}, "repo", RULE), False),
    Break(
        "The repository's file is missed from a subfolder",
        ({"repo/AGENTS.md": RULE}, "repo/src", RULE),
        False,
        True,
    ),
    Break(
        "A link to CLAUDE.md is not followed",
        ({"repo/CLAUDE.md": RULE, "repo/AGENTS.md": "->CLAUDE.md"}, "repo", RULE),
        False,
        True,
    ),
    Break("A key in AGENTS.md is sent", ({"repo/AGENTS.md": f"Use {TOKEN}"}, "repo", TOKEN), True, False),
]


def furnish(folder, files):
    (folder / "repo" / "src").mkdir(parents=True)
    (folder / "home").mkdir()
    subprocess.run(["git", "init", "-q", folder / "repo"], check=True)
    for name, text in files.items():
        if text.startswith("->"):
            (folder / name).symlink_to(text[2:])
        else:
            (folder / name).write_bytes(text.encode())


def on_script(given, stage):
    files, workspace, wanted = given
    furnish(stage.root, files)
    with stage.start(system_prompt.build) as agent:
        return wanted in agent.new_session(stage.root / workspace).system


def on_package(given, folder):
    files, workspace, wanted = given
    furnish(folder, files)
    with lamarck.open_agent(folder / "home", model=lamarck.ScriptedModel(echo)) as agent:
        return wanted in agent.prefix(lamarck.Session(workspace=folder / workspace)).system


def test_the_command_opens_the_notes_and_skills_that_this_agent_wrote(tmp_path, command):  # noqa: F811
    stage = stage_for(stand_in.reply, tmp_path / "course")
    system_prompt.prepare(stage.home, stage.workspace)
    skills.prepare(stage.home, stage.workspace)
    with stage.start(system_prompt.build) as agent:
        for line in (
            CORRECTION,
            skills.TASK,
            "/profile create work",
            "/board add Say hello.",
            "/recall report",
        ):
            stage.say(agent, line)
    assert "Use snake_case." in command("--home", stage.home, "memory", "list").out
    assert "build-report" in command("--home", stage.home, "skills", "list").out
    assert skills.FIXED in command("--home", stage.home, "skills", "show", "build-report").out


def test_a_board_worker_and_a_profile_are_this_whole_agent(tmp_path):
    stage = stage_for(stand_in.reply, tmp_path)
    system_prompt.prepare(stage.home, stage.workspace)
    with stage.start(system_prompt.build) as agent:
        stage.say(agent, f"/board add {system_prompt.QUESTION}")
        assert "With `python3 check.py`." in stage.say(agent, "/board run")
        stage.say(agent, "/profile create work")
        assert "add_card" in stage.say(agent, "/profile work /layers")
