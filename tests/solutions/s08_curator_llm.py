from s02_background_review.background_review import entries
from s03_skills.skills import commands_of


def objection(merged, group):
    before = {command for skill in group for command in commands_of(skill)}
    return "" if {step.command for step in merged.steps} - {""} == before else "the commands differ"


def was_rolled_back(agent, group):
    paths = {f"skills/{skill.name}/SKILL.md" for skill in group}
    return any(e.summary.startswith("Undid entry") and paths <= e.after.keys() for e in entries(agent))


WRONG = {
    "objection": lambda merged, group: "too short" if len(merged.steps) < len(group) else "",
    "was_rolled_back": lambda agent, group: any("Undid" in entry.summary for entry in entries(agent)),
}
