"""l3: tools for the machine, in lazy groups, and plans by rule for the commonest jobs."""

from lamarck.recipes.full import Full
from lamarck.teamwork import system_plans
from lamarck.tools.system import groups
from lamarck.tools.system.programs import Programs

SETTINGS = (groups.SystemSettings,)


def attach(parts: Full, programs: Programs | None = None) -> None:
    groups.install(parts.agent, parts.home.settings(groups.SystemSettings), programs or Programs())
    system_plans.install(parts.planner)
