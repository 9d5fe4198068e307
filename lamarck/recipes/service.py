"""s18: the agent as a service: chapters 1 to 17, ready for a terminal, a gateway or a ticker to call."""

from collections.abc import Sequence
from dataclasses import dataclass

from lamarck.core.agent import Agent
from lamarck.core.messages import Model
from lamarck.guard import secrets
from lamarck.knowledge.providers import MemoryProvider
from lamarck.recipes import resident
from lamarck.recipes.scheduling import Scheduling, scheduling_parts
from lamarck.service import fences
from lamarck.storage.home import Home
from lamarck.teamwork import delegation
from lamarck.tools import mcp_servers, pool, web

SETTINGS = (*resident.SETTINGS, delegation.TeamSettings, mcp_servers.McpSettings, web.WebSettings)


@dataclass(frozen=True)
class Service(Scheduling):
    team: delegation.Team
    pool: pool.Pool
    servers: mcp_servers.Servers


def service_parts(home: Home, model: Model, providers: Sequence[MemoryProvider] = ()) -> Service:
    parts = scheduling_parts(home, model, providers)
    team = delegation.install(parts.agent, home)
    tools = pool.install(parts.agent, lambda session: parts.compactor.visible(session).messages)
    team.lenders.append(lambda child, permits: pool.USE in child.tools and tools.lend(child, permits))
    web.install(parts.agent, home)
    servers = mcp_servers.install(tools, home, secrets)
    return Service(**vars(parts), team=team, pool=tools, servers=servers)


def service(home: Home, model: Model) -> Agent:
    agent = service_parts(home, model).agent
    fences.install(agent, home)  # last, so that it knows every tool
    return agent
