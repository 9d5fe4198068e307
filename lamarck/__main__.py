"""The `lamarck` command: which commands there are, and which agent they run."""

import gc
import sys
from typing import TYPE_CHECKING

from lamarck.cli.main import run

if TYPE_CHECKING:
    from lamarck.cli.app import Assembly
    from lamarck.storage.home import Home

# Each is a module of lamarck.cli.commands, imported only when it is the one being run.
COMMANDS = {
    "chat": "talk to the agent (the default)",
    "ask": "ask one thing and exit",
    "diff": "show what the last turn changed in the workspace",
    "undo": "take the last turn's changes to the workspace back",
    "redo": "take the last undo back",
    "demo": "watch it learn; needs no key",
    "init": "choose a model",
    "import": "bring over notes, skills and MCP servers from another agent",
    "doctor": "check the set-up",
    "status": "show the model, the home and what has been learned",
    "config": "read and change settings",
    "backup": "save the home and its profiles in one file",
    "restore": "go back to a backup, keeping what is there now",
    "learned": "list, show, undo, approve or reject what was learned",
    "memory": "list, add, search or forget notes",
    "skills": "list, show, install, pin, archive or restore skills",
    "sessions": "list, show, search, import or export conversations",
    "curator": "tidy the skills: run, status, pause, resume or rollback",
    "insights": "show tokens, cost and tool results",
    "trace": "list, show, count or delete traces of runs",
    "trajectories": "export conversations, compressed, as JSON Lines",
    "cron": "add, list, run or remove scheduled jobs",
    "gateway": "answer in chat apps and run the jobs; status, stop, pair",
    "profile": "create, list, clone, show or delete profiles",
    "mcp": "add, remove, list or sign in to MCP servers, or serve memory and skills",
    "top": "watch the gateway, the jobs and today's model calls",
    "permissions": "explain how a command is judged; change rules; show the audit log",
    "hooks": "list the hooks, and where each comes from",
    "trust": "let a folder's own .env, hooks and MCP servers count",
    "worktree": "list, diff, merge, keep or discard the worktrees of tasks",
    "kanban": "add cards to a board, and run workers on them",
    "prompt": "show the system prompt, section by section",
    "workflow": "list, show, approve or run saved workflows",
    "eval": "measure whether your model learns",
}
MODES = {
    "worktree": "work in a git worktree of its own, on a new branch",
    "plan": "draft a plan, and run it once you approve",
}


def assembly() -> "Assembly":
    from lamarck.assemble import SETTINGS, assemble
    from lamarck.cli.app import Assembly

    return Assembly(lambda home, model: assemble(home, model).agent, SETTINGS)


def choose(home: "Home", profile: str | None) -> "Home":
    from lamarck.service.profiles import profiles

    return profiles.choose(home, profile)


def put_off_collecting() -> None:
    """Imports make about 200,000 objects that last. Searching them for garbage takes a tenth of the start."""
    gc.set_threshold(250_000)
    gc.callbacks.append(lambda phase, details: gc.set_threshold(50_000))  # from the first collection on


def main() -> None:
    put_off_collecting()
    code = run(COMMANDS, assembly, sys.argv[1:], choose, MODES)
    gc.freeze()  # or Python searches them all on its way out
    sys.exit(code)


if __name__ == "__main__":
    main()
