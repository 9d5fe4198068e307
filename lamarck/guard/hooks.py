"""s20: your own code, run at eight points in the agent's life.

A rule in a prompt is followed most of the time. A hook runs every time. `hook_calls` runs one, `hook_match`
chooses them, `hook_set` combines their answers, `hook_points` says when, and `trust` keeps out a stranger's.
"""

from lamarck.core.agent import Agent
from lamarck.core.errors import LamarckError
from lamarck.guard.hook_calls import SECONDS, Function, HookSettings, Point
from lamarck.guard.hook_points import Points
from lamarck.guard.hook_set import Hooks
from lamarck.storage.home import Home

__all__ = ["HookSettings", "Hooks", "Points", "add_hook", "install"]


def install(agent: Agent, home: Home) -> Points:
    """The recipe connects the two points of compaction, which lives in a package above this one."""
    points = Points(agent, Hooks(home, agent.tell, lambda: agent.tools))
    agent.run_wrappers.append(points.around_run)
    agent.tool_wrappers.append(points.around_tool)  # a child copies this list, and so has the hooks too
    agent.listeners.append(points.watch)
    agent.cleanup.callback(points.close)
    return points


def add_hook(
    agent: Agent, point: Point, function: Function, *, match: str = "*", timeout: float = SECONDS
) -> None:
    """Have `agent` call `function` with the event at `point`, after the hooks of its settings."""
    for wrapper in agent.tool_wrappers:
        if isinstance(points := getattr(wrapper, "__self__", None), Points):
            return points.hooks.add(point, function, match=match, timeout=timeout)
    raise LamarckError("This agent was built without hooks. Get one from `lamarck.open_agent`.")
