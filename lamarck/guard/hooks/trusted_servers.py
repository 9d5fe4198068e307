"""A workspace's own MCP servers are offered only while the person trusts that workspace."""

from collections.abc import Callable

from lamarck.core.messages import ToolCall, ToolResult
from lamarck.core.session import OWNER, Session
from lamarck.core.stages import ToolStage
from lamarck.core.toolbox import MCP
from lamarck.guard.hooks.hook_set import Hooks
from lamarck.tools.mcp.servers import Servers
from lamarck.tools.pool import FIND, Pool


def install(pool: Pool, servers: Servers, known: Hooks) -> None:
    """A server starts when first wanted, so trust is checked again before each call that may want one."""

    def check(session: Session) -> None:
        if session.scope != OWNER:
            return
        offer = known.offer(session)
        # A server starts in the workspace. Anywhere but here, its relative paths would name other files.
        if offer and known.trust.place(offer, session.workspace) == session.workspace.resolve():
            servers.set_workspace(session.workspace, *offer.servers())
        else:
            servers.set_workspace(session.workspace, "", session.workspace)

    def check_first(
        call: ToolCall, session: Session, run: Callable[[ToolCall, Session], ToolResult]
    ) -> ToolResult:
        if call.name == FIND or call.name.startswith(MCP):
            check(session)
        return run(call, session)

    servers.vouchers.append(known.trust.vouches)
    pool.before.append(check)
    pool.agent.wrap(ToolStage.PREPARE, check_first)
