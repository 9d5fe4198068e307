"""`lamarck worktree`, and the `--worktree` flag of a conversation."""

import argparse
import os
import shlex
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

from lamarck.cli.app import Actions, App
from lamarck.cli.terminal.output import listing, say, warn
from lamarck.core.agent import Agent
from lamarck.core.errors import LamarckError
from lamarck.core.session import Session
from lamarck.storage.transcripts import Transcripts
from lamarck.teamwork.worktrees import actions as worktree_actions
from lamarck.teamwork.worktrees.messages import ModelWriter, from_task
from lamarck.teamwork.worktrees.task_tree import Worktree
from lamarck.teamwork.worktrees.task_trees import NAME, Worktrees, name_for
from lamarck.tools.workspace import WORKTREES


def configure(parser: argparse.ArgumentParser) -> None:
    actions = Actions(parser)
    actions.add("list", show_all, json=True)
    for name, act in worktree_actions.ON_ONE.items():
        action = partial(_merge) if act is worktree_actions.merge else partial(_on_one, act)
        action.__doc__ = act.__doc__
        actions.add(name, action).add_argument("name", metavar="NAME")
    actions.add("clean", clean)


def show_all(app: App) -> None:
    """list this repository's worktrees, and what each would lose if it were removed"""
    rows = Worktrees(app.home).survey(app.session().workspace)
    listing(rows, ["name", "into", "state"], as_json=app.args.json, if_empty=worktree_actions.NONE)


def _on_one(act: Callable[[Worktree], str], app: App) -> None:
    tree = Worktrees(app.home).get(app.session().workspace, app.args.name)
    if act is worktree_actions.diff and not sys.stdout.isatty():  # byte for byte, so that it can be applied
        sys.stdout.buffer.write(os.fsencode(text + "\n") if (text := tree.diff()) else b"")
    else:
        say(act(tree))


def _merge(app: App) -> None:
    """The agent is started only if there is a message to write."""
    session = app.session()

    def write(tree: Worktree, what: str, task: str) -> str:
        from lamarck.cli.turns import configured_model

        with suppress(LamarckError), app.assembly().build(app.home, configured_model(app)) as agent:
            return ModelWriter(agent, app.home, session)(tree, what, task)
        return from_task(tree, what, task)  # no model is set up

    say(worktree_actions.merge(Worktrees(app.home).get(session.workspace, app.args.name), write))


def clean(app: App) -> None:
    """remove the worktrees that have nothing to lose"""
    say(worktree_actions.clean(Worktrees(app.home), app.session().workspace))


def prepare(app: App, agent: Agent, session: Session) -> None:
    """The hold is the command's, not the agent's: hooks and subagents use the folder until that closes."""
    origin = session.workspace
    tree = app.enter_context(Worktrees(app.home).use(origin, _name(app, session)))
    app.callback(_leave, app, tree, session)
    session.workspace = tree.workspace
    warn(f"Working in {tree.folder}, on the branch {tree.branch}. {tree.left_behind(origin)}".rstrip())


def _name(app: App, session: Session) -> str:
    """That of the worktree where it last spoke. One begun with /new is in a worktree named for another."""
    if last := Transcripts(app.home).last(session.id):
        for folder in (Path(last.workspace), *Path(last.workspace).parents):
            if folder.parent.name == WORKTREES and NAME.fullmatch(folder.name):
                return folder.name
    return name_for(session.id)


def _leave(app: App, tree: Worktree, session: Session) -> None:
    if not (reasons := tree.tidy()):
        return warn(f"The worktree {tree.name} held nothing new, and is removed.")
    steps = [f"lamarck worktree {action} {tree.name}" for action in ("diff", "merge", "discard")]
    steps.append(f"lamarck --worktree --session {shlex.quote(session.id)}")
    lines = [f"The worktree {tree.name} stays ({'; '.join(reasons)}). Next, one of:"]
    return warn("\n  ".join([*lines, *map(app.hint, steps)]))
