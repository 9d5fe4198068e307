from s03_skills.skills import library
from s05_skill_lifecycle.skill_lifecycle import usage
from s07_curator_state.curator_state import names, unused_days
from s07_curator_state.curator_state import protection as old_protection


def by_the_dates(agent, skill):
    days = unused_days(agent, skill)
    if days >= 90:
        return "archive", "unused"
    return "stale" if days >= 30 and not usage(agent, skill.name).stale else "keep", "unused"


def decide(agent, skill):
    reason = old_protection(agent, skill)
    return ("keep", reason) if reason else by_the_dates(agent, skill)


def protection(agent, skill):
    users = [other.name for other in library(agent).values() if other != skill and names(other.body, skill)]
    return old_protection(agent, skill) or (f"{users[0]} names it" if users else "")


WRONG = {
    "decide": by_the_dates,
    "protection": lambda agent, skill: "named" * any(skill.name in s.body for s in library(agent).values()),
}
