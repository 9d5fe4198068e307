"""`tool_create`, `tool_list` and `tool_delete`."""

from dataclasses import replace
from typing import Annotated

from pydantic import Field

from lamarck.core.errors import LamarckError, Refused
from lamarck.core.session import Session, is_owner
from lamarck.core.toolbox import MCP, Toolbox
from lamarck.core.tools import Tool
from lamarck.service.extension import NAME, PREFIX, made_names
from lamarck.service.extension.made_tools import MadeTools
from lamarck.service.extension.proposals import Proposals
from lamarck.service.extension.soul import Reason
from lamarck.service.extension.tool_source import spec_of
from lamarck.storage.changes import Change, read_if_there

MAX_TOOLS = 100
Code = Annotated[str, Field(max_length=20_000)]
HOW_TO_WRITE = '''\
Propose a new tool, or a new version of one that you made, when a skill would not do. `source` is Python:
def run(path: str, least: int = 1):
    """What it does, for whoever calls it."""
    return ...
Parameters are str, int, float, bool, dict or list[...]. It runs in the workspace, with no network.
`tests` has functions test_...() that call run (already imported) and assert. Each starts in an empty folder.
Once the user approves, call it as made_NAME with use_tool.'''


def full_name(name: str) -> str:
    if not NAME.fullmatch(full := PREFIX + name.removeprefix(PREFIX)):
        raise LamarckError(
            f"{name[:50]!r} cannot name a tool. Use up to 40 of a-z, 0-9 and _, a letter first."
        )
    return full


def smith_tools(proposals: Proposals, made: MadeTools, tools: Toolbox) -> list[Tool]:
    home = proposals.journal.home

    def tool_create(name: str, source: Code, tests: Code, reason: Reason, session: Session) -> str:
        proposals.admit(session, source, tests, reason)
        name = full_name(name)
        if tools.added(name):
            raise LamarckError(f"There is a tool {name} already. Choose another name.")
        if len(set(made_names(home)) - {name}) >= MAX_TOOLS:
            raise LamarckError(f"There are {MAX_TOOLS} made tools, which is the limit. Delete one first.")
        with proposals.examining("tool", name, session):
            spec = spec_of(name, source)
            verdict = made.examine(source, tests, session)
        files = zip(made.files(name), (source, tests), strict=True)
        changes = [Change(path, read_if_there(path), text.encode()) for path, text in files]
        entry = proposals.record("tool", f"{name}: {spec.description}", reason, changes, session)
        return proposals.announce(entry, session, verdict)

    def tool_delete(name: str, reason: Reason, session: Session) -> str:
        """Propose to delete a tool that you made."""
        proposals.admit(session, reason)
        if (name := full_name(name)) not in made_names(home):
            raise LamarckError(f"There is no {name}. Only a tool that you made can be deleted.")
        changes = [Change(path, read_if_there(path), None) for path in made.files(name)]
        return proposals.announce(proposals.record("tool", name, reason, changes, session), session)

    def tool_list(session: Session) -> str:
        """List your tools by layer: CODE is built in, TOOL you made, MCP is a server's."""
        if not is_owner(session):
            raise Refused("Only the owner may see that, in a direct chat.")
        rows = [f"CODE  {' '.join(tools)}"]
        for name, lazy in tools.groups.items():
            if lazy.group.prefix == PREFIX or not (lazy.group.shows_in(session) and tools.is_usable(lazy)):
                continue
            if lazy.group.prefix.startswith(MCP):  # a listing is no reason to start a server
                rows.append(f"MCP   {name}: {lazy.group.prefix}*")
            else:
                rows.append(f"CODE  {name}: {' '.join(filter(tools.permits, lazy.tools_or_empty()))}")
        for name in filter(tools.permits, made_names(home)):
            source = made.current(name)
            state = spec_of(name, source.decode()).description if source else "not approved as it is now"
            rows.append(f"TOOL  {name}: {state}")
        return "\n".join(rows)

    create = Tool.from_function(tool_create, "learn")  # it changes nothing but the list of proposals
    return [
        replace(create, spec=replace(create.spec, description=HOW_TO_WRITE)),
        Tool.from_function(tool_list, "read"),
        Tool.from_function(tool_delete, "learn"),
    ]
