from s02_background_review.background_review import fill
from s03_skills import skills
from s03_skills.skills import create as create_anyway
from s05_skill_lifecycle.skill_lifecycle import archived
from s06_skill_creation.skill_creation import JUDGE_PROMPT, Verdict, missing_evidence, patch


def learn(agent, session, task, check=missing_evidence):
    saved, log = list(skills.library(agent).values()), skills.as_text(task)
    listed = "".join(f"Skill {n}. {skill.name}: {skill.description}\n" for n, skill in enumerate(saved, 1))
    verdict = fill(agent, session, Verdict, JUDGE_PROMPT, listed + log, "skill_judge")
    teaches = verdict.kind in ("fix", "procedure", "correction")
    if not teaches or check(verdict, skills.last_turn(task), len(saved)):
        return
    if verdict.skill:
        patch(agent, session, saved[verdict.skill - 1], verdict, task)
    else:
        skills.create(
            agent, fill(agent, session, skills.Draft, skills.WRITE_PROMPT, log, "skill_write"), task
        )


def create(agent, draft, task):
    commands = [step.command for step in draft.steps if step.command]
    if commands in map(skills.commands_of, archived(agent).values()):
        skills.refuse(agent, draft.name, "you archived this method")
    else:
        create_anyway(agent, draft, task)


WRONG = {
    "learn": lambda agent, session, task: learn(agent, session, task, lambda *evidence: ""),
    "create": lambda agent, draft, task: draft.name in archived(agent) or create_anyway(agent, draft, task),
}
