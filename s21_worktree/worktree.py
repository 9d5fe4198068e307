"""Chapter 21: each subagent edits its own git worktree, and you review the work before you merge it."""

import os
import shutil
import subprocess
import sys
import threading
from collections.abc import Callable
from itertools import count
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

import terminal
from llm import Call, Message, Model
from s01_agent_loop.agent_loop import Agent, Refused, Session
from s16_agent_teams import agent_teams
from s16_agent_teams.agent_teams import check_goals, new_subagent, run_team
from s21_worktree import stand_in

# --- 1. Run git ---

SETTINGS = (
    "user.name=Lamarck",
    "user.email=lamarck@localhost",
    f"core.hooksPath={os.devnull}",  # a subagent can edit a hook, and our commit would run it unasked
    "core.fsmonitor=false",
    "core.safecrlf=false",
    "core.quotePath=false",  # print a file name that is not ASCII as it is
    "diff.ignoreSubmodules=all",  # a repository inside this one has its own settings
    "commit.gpgSign=false",
    "merge.verifySignatures=false",
    "status.showUntrackedFiles=normal",
)


def git(folder: Path, *arguments: str) -> str:
    """With `--git-dir`, git uses this folder's own repository or fails. It never tries a parent folder."""
    if not shutil.which("git"):
        raise Refused("Worktrees need git. Install it.")
    options = [word for setting in SETTINGS for word in ("-c", setting)]
    command = ["git", "-C", str(folder), "--git-dir=.git", *options, *arguments]
    env = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    done = subprocess.run(command, env=env, stdin=subprocess.DEVNULL, capture_output=True)
    if done.returncode:
        raise ChildProcessError(
            f"git {arguments[0]}: {(done.stderr or done.stdout).decode(errors='replace')}"
        )
    return done.stdout.decode(errors="replace").rstrip()


def head(folder: Path) -> str:
    """The commit that this folder has checked out."""
    try:
        return git(folder, "rev-parse", "--verify", "HEAD")
    except ChildProcessError:
        raise Refused(f"{folder} must be the top folder of a git repository that has a commit.") from None


# --- 2. Make a worktree, and commit what is left in it ---

BRANCH = "subagent/"  # the worktree .worktrees/task-1 has the branch subagent/task-1


def task_names(workspace: Path) -> list[str]:
    return git(workspace, "for-each-ref", "--format=%(refname:lstrip=3)", f"refs/heads/{BRANCH}").split()


def create(workspace: Path) -> Path:
    start, parent = head(workspace), workspace / ".worktrees"
    if not parent.exists():
        parent.mkdir(exist_ok=True)
        (parent / ".gitignore").write_text("*\n")  # keeps the whole folder out of your `git status`
    taken = task_names(workspace) + [folder.name for folder in parent.iterdir()]
    name = next(f"task-{n}" for n in count(1) if f"task-{n}" not in taken)
    git(workspace, "worktree", "add", "-b", BRANCH + name, str(parent / name), start)
    return parent / name


def commit(tree: Path, message: str) -> None:
    if git(tree, "status", "--porcelain"):
        git(tree, "add", "--all")
        git(tree, "commit", "--message", message)


# --- 3. Review, merge and remove ---


def diff(workspace: Path, tree: Path) -> str:
    """What the task changed. It leaves out what your branch has gained since the task started."""
    start = git(workspace, "merge-base", "HEAD", head(tree))
    return git(workspace, "diff-tree", "--patch", start, head(tree)) or "No changes."


def merge(workspace: Path, tree: Path) -> str:
    try:  # first in the worktree, where a conflict cannot touch your files
        git(tree, "merge", "--ff", "--no-edit", head(workspace))
    except ChildProcessError:
        conflicts = git(tree, "diff", "--name-only", "--diff-filter=U").splitlines()
        if not conflicts:
            raise
        git(tree, "merge", "--abort")
        return f"Not merged: {tree.name} conflicts with your branch in {', '.join(conflicts)}."
    git(workspace, "merge", "--ff-only", "--no-squash", "--no-autostash", "--no-overwrite-ignore", head(tree))
    return f"Merged {tree.name}. {remove(workspace, tree)}"


def remove(workspace: Path, tree: Path) -> str:
    git(workspace, "worktree", "remove", str(tree))  # without --force, git refuses to lose uncommitted edits
    git(workspace, "branch", "-D", BRANCH + tree.name)
    return "Its worktree is removed."


def discard(workspace: Path, tree: Path) -> str:
    last = head(tree)
    return f"{remove(workspace, tree)} To get the work back, run: git branch rescued {last[:12]}"


# --- 4. The command ---


def worktree_command(argument: str, session: Session) -> str:
    workspace, actions = session.workspace, {"diff": diff, "merge": merge, "discard": discard}
    yours = head(workspace)  # refuses a folder that is not a repository
    folders = [workspace / ".worktrees" / name for name in task_names(workspace)]
    trees = {tree.name: tree for tree in folders if tree.is_dir()}
    match argument.split():
        case [] | ["list"]:
            log = ("log", "--no-merges", "--no-show-signature", "--format=%s", f"{yours}..")
            rows = [f"{name}: {git(tree, *log) or 'nothing to merge'}" for name, tree in trees.items()]
            return "\n".join(rows) or "There are no worktrees."
        case [action, name] if action in actions and name in trees:
            if git(trees[name], "branch", "--show-current") != BRANCH + name:
                return f"{trees[name]} has left its branch. There, run: git switch {BRANCH}{name}"
            if git(trees[name], "status", "--porcelain"):
                return f"{trees[name]} has uncommitted changes. Commit them there first."
            return actions[action](workspace, trees[name])
    return "Type /worktree to see the names, then /worktree diff NAME, merge NAME or discard NAME."


# --- 5. Put each subagent in a worktree ---


def install(agent: Agent) -> None:
    def delegate_edits(session: Session, goals: list[str]) -> str:
        """Like delegate, for goals that change files. Each subagent gets its own git worktree.
        The user reviews and merges the work afterwards."""
        check_goals(goals)
        team = [new_subagent(agent, session, "leaf") for _ in goals]
        for subagent in team:
            subagent.workspace = create(session.workspace)
        try:
            reports = run_team(agent, team, goals)
        finally:  # a subagent that failed or was stopped has left work too
            for subagent, goal in zip(team, goals, strict=True):
                commit(subagent.workspace, f"Task: {' '.join(goal.split())[:66]}")
        rows = [f"{one.workspace.name}: {report}" for one, report in zip(team, reports, strict=True)]
        return "\n".join([*rows, "Nothing is merged yet. The user can type /worktree diff NAME."])

    agent.add_tool(delegate_edits, "write")
    agent.commands["worktree"] = worktree_command


def build(home: Path, model: Model) -> Agent:
    agent = agent_teams.build(home, model)
    install(agent)
    return agent


# --- The experiment ---

TWO_CHANGES = "Have subagents set timeout to 60 and retries to 5 in app.ini."
SUGGESTIONS = [TWO_CHANGES, "/worktree diff task-1", "/worktree merge task-1"]


def prepare(home: Path, workspace: Path) -> None:
    (workspace / "app.ini").write_text("timeout = 30\nhost = localhost\nport = 8080\nretries = 1\n")
    git(workspace, "init", "--initial-branch=main")
    git(workspace, "add", "--force", "app.ini")
    commit(workspace, "Add the settings")


def force_bad_timing(agent: Agent) -> None:
    """Both subagents read before either writes. A slow real model does this with no help."""
    second_has_read, first_has_written = threading.Event(), threading.Event()

    def hold_back(call: Call, session: Session, proceed: Callable[[Call], Message]) -> Message:
        is_first = session.messages[0].text.startswith("Set timeout")
        if call.name == "write_file":
            (second_has_read if is_first else first_has_written).wait(60)
        result = proceed(call)
        if call.name == "read_file" and not is_first:
            second_has_read.set()
        if call.name == "write_file" and is_first:
            first_has_written.set()
        return result

    if agent.model.scripted:
        agent.around_tool.append(hold_back)


def change_two_lines(stage: terminal.Stage, recipe: terminal.Build) -> None:
    with stage.start(recipe) as agent:
        force_bad_timing(agent)
        stage.say(agent, TWO_CHANGES, stage.session(agent, allow=["delegate_edits"]))
        for name in task_names(stage.workspace):
            stage.note(
                f"git status in your folder: {git(stage.workspace, 'status', '--porcelain') or 'clean'}"
            )
            stage.say(agent, f"/worktree merge {name}")
    stage.show_file(stage.workspace / "app.ini")


def experiment(stage: terminal.Stage) -> None:
    prepare(stage.home, stage.workspace)
    stage.part("Two subagents in one folder")
    change_two_lines(stage, agent_teams.build)

    stage.part("A worktree for each")
    git(stage.workspace, "reset", "--hard")
    change_two_lines(stage, build)

    stage.part("You and a subagent change the same line")
    with stage.start(build) as agent:
        session = stage.session(agent, allow=["delegate_edits"])
        stage.say(agent, "Have a subagent set port to 9000 in app.ini.", session)
        settings = stage.workspace / "app.ini"
        settings.write_text(settings.read_text().replace("8080", "443"))
        commit(stage.workspace, "Use port 443")
        stage.note("you change the port to 443, and commit")
        for name in task_names(stage.workspace):
            patch = worktree_command(f"diff {name}", session).splitlines()
            stage.show(
                f"the changed lines of {name}", "\n".join(x for x in patch if x.startswith(("+", "-")))
            )
            stage.say(agent, f"/worktree merge {name}")
        stage.say(agent, "/worktree")
        stage.show_file(settings)


if __name__ == "__main__":
    terminal.main(build, experiment, stand_in.reply, SUGGESTIONS, prepare)
