import shutil
from itertools import count

from s03_skills import skills
from s05_skill_lifecycle.skill_lifecycle import archive as archive_once
from s05_skill_lifecycle.skill_lifecycle import archive_folder, changing, protection


def count_failures(agent, session, task, is_failure=lambda code: code == 127):
    for name in set(skills.texts(task, "Read skill")) & skills.library(agent).keys():
        skill = skills.library(agent)[name]
        codes = [
            event.exit_code for event in skills.last_turn(task) if event.text in skills.commands_of(skill)
        ]
        with changing(agent, name) as counts:
            if codes:
                counts.failures = counts.failures + 1 if is_failure(codes[-1]) else 0
        if counts.failures >= 2 and not protection(agent, skill):
            archive_once(agent, name)


def archive(agent, name):
    if (older := archive_folder(agent) / name).exists():
        copies = (older.with_name(f"{name}~{number}") for number in count(2))
        older.rename(next(copy for copy in copies if not copy.exists()))
    archive_once(agent, name)


def overwrite(agent, name):
    shutil.rmtree(archive_folder(agent) / name, ignore_errors=True)
    archive_once(agent, name)


WRONG = {
    "count_failures": lambda agent, session, task: count_failures(agent, session, task, bool),
    "archive": overwrite,
}
