"""s20: the service, with a policy for every call and your own code at eight points."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from lamarck.core.messages import Model, ToolCall, ToolResult
from lamarck.core.session import OWNER, Session
from lamarck.core.stages import ToolStage
from lamarck.guard import hooks, permissions
from lamarck.guard.checkpoints import recording
from lamarck.knowledge.providers import MemoryProvider
from lamarck.recipes import service
from lamarck.recipes.service import Service, service_parts
from lamarck.storage.home import Home
from lamarck.tools.pool import FIND

SETTINGS = (*service.SETTINGS, permissions.PermissionSettings, hooks.HookSettings)


@dataclass(frozen=True)
class Guarded(Service):
    permissions: permissions.Permissions
    hooks: hooks.Hooks


def guarded_parts(home: Home, model: Model, providers: Sequence[MemoryProvider] = ()) -> Guarded:
    parts = service_parts(home, model, providers)
    policy = permissions.install(parts.agent, home)
    points = hooks.install(parts.agent, home)
    parts.compactor.on_start = points.before_compacting
    parts.compactor.on_summary = points.after_compacting
    _add_trusted_servers(parts, points.hooks)
    recording.install(parts.agent, home, policy)
    return Guarded(**vars(parts), permissions=policy, hooks=points.hooks)


def _add_trusted_servers(parts: Service, known: hooks.Hooks) -> None:
    """A server starts when first wanted, so trust is checked again before each call that may want one."""

    def check(session: Session) -> None:
        if session.scope != OWNER:
            return
        offer = known.offer(session)
        # A server starts in the workspace. Anywhere but here, its relative paths would name other files.
        if offer and known.trust.place(offer, session.workspace) == session.workspace.resolve():
            parts.servers.set_workspace(session.workspace, *offer.servers())
        else:
            parts.servers.set_workspace(session.workspace, "", session.workspace)

    def check_first(
        call: ToolCall, session: Session, run: Callable[[ToolCall, Session], ToolResult]
    ) -> ToolResult:
        if call.name == FIND or call.name.startswith("mcp__"):
            check(session)
        return run(call, session)

    parts.pool.before.append(check)
    parts.agent.wrap(ToolStage.PREPARE, check_first)
