"""A secret file is read only after a yes, and a search skips it, whichever tool is used."""
# ruff: noqa: F811

import pytest

from lamarck.core.gate import read_only
from lamarck.guard.sandbox import sandbox
from lamarck.knowledge.skills import library as skills
from lamarck.knowledge.skills import skill_format
from lamarck.learning.journal.journal import Journal
from lamarck.learning.skills.lifecycle import Lifecycle
from lamarck.learning.skills.skill_install import install_skills
from lamarck.learning.trials.replay import copy_of
from lamarck.teamwork.worktrees import tools as worktree_tools
from lamarck.teamwork.worktrees.task_trees import Worktrees
from tests.support.git import commit, git, repo  # noqa: F401
from tests.support.permissions import a_gated_agent, needs_sandbox  # noqa: F401
from tests.support.sandbox_files import write

KEY = "plum-orchard"  # no pattern would mask it
LINE = f"ACME_PASSPHRASE_X {KEY}\n"
SECRET = [".env.production", "api/.env", "deploy/prod.env", "a/id_ed25519", "a/.aws/config", "tls/Site.KEY"]


@pytest.fixture(params=[pytest.param("", marks=needs_sandbox, id="sandbox"), "no sandbox"])
def no_sandbox(request, monkeypatch):
    if request.param:
        monkeypatch.setattr(sandbox, "unavailable", lambda folder=None: request.param)
    return request.param


@pytest.fixture
def rig(gated, repo):
    write(repo, [*SECRET, "settings.txt"], LINE)
    write(repo, ["app.py", "api/.env.example"], "ACME_PASSPHRASE_X is read here\n")
    (repo / "innocent").symlink_to("api/.env")
    (repo / ".env").symlink_to("settings.txt")
    return gated()


@pytest.mark.parametrize("name", [*SECRET[:2], "a/.aws/config", "innocent", "settings.txt"])
def test_reading_one_asks_each_time(rig, name):
    calls = [("read_file", {"path": name}), ("grep", {"pattern": ".", "path": name})]
    calls += [("bash", {"command": command}) for command in (f"cut -c17- {name}", f"tr a a < {name}")]
    assert [rig.use(tool, **arguments).outcome for tool, arguments in calls] == ["refused"] * 4
    assert [approval.always_ask for approval in rig.asked] == [True] * 4
    rig.answer = True
    assert all(KEY in rig.use(tool, **arguments).text for tool, arguments in calls)


def test_an_edit_cannot_be_used_to_guess_at_one(rig):
    answers = {rig.use("edit_file", path="api/.env", old=old, new="x").text for old in ("plum", "pear")}
    assert answers == {"The user declined this call. Do not try it another way."}


def test_git_does_not_print_them_outside_a_repository_either(gated, workspace, no_sandbox):
    write(workspace, ["old/.env"], LINE)
    write(workspace, ["new/a.txt"])
    shown = gated().bash("git diff old new").text
    assert KEY not in shown and "+mine" in shown


def test_what_shows_no_secret_does_not_ask(rig):
    commands = ["ls -l api/.env tls/*", "cat api/.env.example", "grep -c credentials app.py", "test -f .env"]
    assert [command for command in commands if rig.bash(command).outcome == "refused"] == []
    assert rig.use("list_dir", path="a/.aws").text == "config"


def test_the_grep_tool_skips_them_and_says_so(gated, workspace):
    write(workspace, SECRET, LINE)
    write(workspace, ["app.py"], "ACME")
    found = gated().use("grep", pattern="ACME").text
    assert KEY not in found and "app.py:1:" in found and "usually hold secrets (6)" in found


@pytest.mark.parametrize(
    "search", ["grep -rh ACME .", "grep -rh -e ACME -e app.py", "cd api && grep -r --include='.e*' ACME"]
)
def test_a_search_by_a_command_skips_them_or_asks(rig, no_sandbox, search):
    rig.agent.limits.append(read_only)
    result = rig.bash(f"{search} | cut -c17-")
    assert KEY not in result.text
    assert "grep tool" in rig.asked[0].reason if no_sandbox else "is read here" in result.text


@needs_sandbox
def test_a_search_that_skips_one_has_not_failed(rig):
    result = rig.bash("grep -rl ACME .")
    assert result.outcome == "ok" and "app.py" in result.text and "api/.env\n" not in result.text


def test_a_rule_for_the_next_command_does_not_free_the_search(rig, gated):
    ruled = gated('allow = ["bash(rev)"]')
    assert ruled.bash("grep -r ACME . | rev").outcome == "refused"
    assert ruled.bash("grep ACME app.py | rev").outcome == "ok"


def test_git_does_not_print_them(gated, repo, no_sandbox):
    for name in ("api/.env", "tls/Site.KEY"):
        commit(repo, name, LINE)
    write(repo, ["api/.env", "a.txt"], f"new {LINE}")
    write(repo, ["a.txt"], "edited\n")
    git(repo, "remote", "add", "origin", f"https://ann:{KEY}@git.example/x")
    rig = gated()
    for external in ("", "difft"):
        git(repo, "config", *(["diff.external", external] if external else ["user.name", "Ada"]))
        shown = rig.bash("git diff; git log -p; git show; git status --short").text
        assert KEY not in shown and "+edited" in shown and " M api/.env" in shown and not rig.asked
    blob = git(repo, "rev-parse", "HEAD:api/.env")
    (repo / "api/.env").unlink()
    whole = [
        "show HEAD:api/.env",
        "blame HEAD -- api/.env",
        "log -L1,1:api/.env",
        f"show {blob}",
        "remote -v",
    ]
    assert [words for words in whole if rig.bash(f"git {words}").outcome != "refused"] == []
    assert rig.bash(f"git show {git(repo, 'rev-parse', 'HEAD')} HEAD:a.txt").outcome == "ok"


def test_git_asks_where_it_would_not_skip_them(gated, repo):
    for name, text in (
        ("api/.env", LINE),
        ("k.pem", f"PRIVATE KEY {KEY}"),
        ("k.pem", "-----BEGIN"),
        (".npmrc", "engine-strict=true"),
    ):
        commit(repo, name, text)
    git(repo, "tag", "blob", "HEAD:api/.env")
    rig = gated()

    def refused(*commands):
        return [rig.bash(f"git {words}").outcome == "refused" for words in commands]

    assert all(refused("log -S plum", "log -1 -Spear", "show blob", "show HEAD~2:k.pem"))
    assert not any(refused("log -S two -- a.txt .npmrc", "log -p"))
    commit(repo, ".gitattributes", ".env diff=dotenv\n")
    assert all(refused("log -p", "show --until --stat HEAD~4", "diff HEAD~5", "log -U1 -n 5"))
    assert not any(refused("log -p -n 4", "log --stat", "show --stat HEAD~4", "show"))


@needs_sandbox
def test_a_build_can_neither_read_a_tracked_one_nor_commit_it_as_empty(gated, repo, home):
    commit(repo, "api/.env", LINE)
    commit(repo, "Makefile", "test:\n\t@git show HEAD:api/.env; git commit -qam x; git stash -q; true\n")
    with Worktrees(home).use(repo, "task") as tree:
        for folder in (repo, tree.folder):
            write(folder, ["a.txt"])
            shown = gated(folder=folder).bash("make test").text
            assert "history is hidden" in shown and KEY[:12] not in shown
            assert (
                git(folder, "status", "--short") == "M a.txt"
                and git(folder, "ls-files", "-v", "api")[0] == "H"
            )
        tree.commit("Work")
    assert KEY in git(repo, "show", f"{tree.branch}:api/.env") and (repo / "api/.env").read_text() == LINE


def test_nor_does_the_diff_of_a_worktree(gated, home, repo):
    rig, trees = gated(), Worktrees(home)
    for tool in worktree_tools.tools(trees, writer_for=None):
        rig.agent.add_tool(tool)
    with trees.use(repo, "task") as tree:
        write(tree.folder, ["api/.env"], LINE)
        write(tree.folder, ["b.txt"])
    shown = rig.use("worktree_diff", name="task").text
    assert KEY not in shown and "api/.env" in shown and "+mine" in shown


@pytest.fixture
def skill(tmp_path):
    write(tmp_path, ["pack/deploy/SKILL.md"], skill_format.render("deploy", "Deploys.", "Run it."))
    write(tmp_path, ["pack/deploy/.env", "pack/deploy/keys/id_rsa"], LINE)
    write(tmp_path, ["pack/deploy/notes.md"], "Notes.")
    return tmp_path / "pack/deploy"


@pytest.mark.parametrize("who", [{}, {"speaker": "chat:ann", "scope": "chat:ann"}])
def test_a_skill_does_not_hand_them_out(gated, home, skill, who):
    rig = gated('\n[skills]\nfolders = ["../pack"]')
    skills.install(rig.agent, home, shareable=list)
    (skill / "alias.txt").symlink_to(".env")
    files = ["", ".env", "keys/id_rsa", "alias.txt", "notes.md"]
    results = [rig.use("skill", who, name="deploy", file=file) for file in files]
    assert [result.outcome for result in results] == ["ok", "refused", "refused", "refused", "ok"]
    assert results[0].text.endswith(": notes.md")


def test_the_journal_gets_no_copy_of_them(home, skill):
    library = skills.Library(home)
    _, skipped = install_skills(str(skill), library, Journal(home))
    assert sorted(path.name for path in (library.folder / "deploy").rglob("*")) == ["SKILL.md", "notes.md"]
    assert [problem.path.name for problem in skipped] == [".env", "id_rsa"]
    write(library.folder, ["deploy/.env"], LINE)
    lifecycle = Lifecycle(library, journal := Journal(home))
    for move, is_listed in ((lifecycle.archive, False), (lifecycle.restore, True)):
        assert KEY not in journal.diff(move("deploy").id) and ("deploy" in library.all()) == is_listed
        assert [file.read_text() for file in library.folder.rglob(".env")] == [LINE]
        assert not install_skills(str(skill), library, journal)[0], "no other skill may move in with it"
    assert (library.folder / "deploy/.env").exists()


def test_a_trial_gets_no_copy_of_them(home, workspace):
    write(workspace, [*SECRET, "app.py"])
    with copy_of(workspace, home) as copy:
        assert [path.name for path in copy.rglob("*") if path.is_file()] == ["app.py"]


@pytest.mark.parametrize(
    ("name", "harmless", "telling"),
    [
        ("ca.pem", "-----BEGIN CERTIFICATE-----", "-----BEGIN EC PRIVATE KEY-----"),
        (".npmrc", "//r/:_authToken=${NPM_TOKEN}", "//r/:_authToken=abc"),
        (".git/modules/lib/config", "url = ssh://git@host/x", "extraheader = AUTHORIZATION: basic abc"),
    ],
)
def test_some_files_are_secret_only_by_their_text(gated, workspace, name, harmless, telling):
    rig = gated()
    for text, outcome in ((harmless, "ok"), (telling, "refused")):
        write(workspace, [name], text)
        assert rig.use("read_file", path=name).outcome == outcome
