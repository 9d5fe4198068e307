"""The agent as a worker, the agent as a filer of cards, and the command."""

import json
import subprocess

import pytest

from lamarck.core.errors import LamarckError
from lamarck.core.messages import ToolResult
from lamarck.core.session import Session
from lamarck.guard.sandbox import sandbox
from lamarck.insights.traces import Traces
from lamarck.models.scripted import call
from lamarck.service.profiles import profiles
from lamarck.storage.home import Home
from lamarck.teamwork.kanban import kanban
from lamarck.teamwork.kanban.board import AGENT, PERSON
from lamarck.teamwork.kanban.board_db import URL_VARIABLE
from lamarck.teamwork.kanban.card_tools import refuse_hopeless_check
from lamarck.teamwork.kanban.settings import board_address
from lamarck.teamwork.kanban.worker import CardBlocked
from tests.fakes import FakeProvider
from tests.support.cards import build, write
from tests.support.cards import hand_fixture as hand_fixture
from tests.support.cards import leases_fixture as leases_fixture
from tests.support.harness import calls_then, lamarck, lamarck_json
from tests.support.leases import claimed
from tests.support.permissions import needs_sandbox
from tests.support.postgres import PASSWORD

pytest_plugins = ["tests.support.boards"]


def git(folder, *arguments):
    command = ["git", "-C", folder, "-c", "user.name=T", "-c", "user.email=t@localhost", *arguments]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout.strip()


@pytest.fixture
def repo(workspace):
    git(workspace, "init", "-qb", "main")
    git(workspace, "commit", "--allow-empty", "-m", "Begin")
    return workspace


def test_results_branches_comments_and_failures_reach_the_next_worker(hand, leases, repo):
    hand.do(claimed(leases, repo), write("a.txt", "from one"), answer="I chose 7.")
    second = hand.do(claimed(leases, repo), write("b.txt", "from two"), answer="I chose 8.")
    git(repo / ".worktrees" / second.branch.partition("/")[2], "commit", "--allow-empty", "-m", "Too late")
    leases.fail(claimed(leases, repo, after=[1, 2]), "It ran out of ink.")
    leases.board.comment(3, "Use blue.")
    third = hand.do(leases.claim("test"), call("read_file", path="a.txt"), call("read_file", path="b.txt"))
    assert [result.text for result in hand.results] == ["from one", "from two"]
    told = " ".join(message.text for message in hand.told)
    assert all(words in told for words in ("I chose 7.", "I chose 8.", second.branch, "Use blue.", "of ink"))
    assert {message.source for message in hand.told} == {"harness"}
    assert "Too late" not in git(repo, "log", third.revision)
    assert git(repo, "log", "--merges", "--format=%s", third.revision) == "Do the card"
    assert git(repo, "status", "--porcelain") == "" and not list(repo.glob("*.txt"))


def test_a_conflict_between_earlier_cards_blocks_and_says_how_to_go_on(hand, leases, repo):
    first, second = (hand.do(claimed(leases, repo), write("a.txt", text)) for text in ("one", "two"))
    card = claimed(leases, repo, after=[1, 2])
    with pytest.raises(CardBlocked, match=f"does not merge: a.txt.*Merge {first.branch}, {second.branch}"):
        hand.do(card)
    assert [git(repo, "show", f"{side.branch}:a.txt") for side in (first, second)] == ["one", "two"]
    git(repo, "merge", first.branch)
    git(repo, "merge", "-X", "theirs", second.branch, "-m", "Settle it")
    assert hand.do(card, call("read_file", path="a.txt")).branch == ""  # it changed nothing
    assert hand.results[0].text == "two"


def test_work_travels_between_clones_through_the_remote(hand, leases, repo, tmp_path):
    git(tmp_path, "clone", "--bare", repo, "hub.git")
    for name in ("east", "west"):
        git(tmp_path, "clone", "hub.git", name)
    hand.do(claimed(leases, repo), write("a.txt", "from afar"), workspace=tmp_path / "east", remote="origin")
    card = claimed(leases, repo, after=[1])
    with pytest.raises(CardBlocked, match=r"not in this repository.*kanban\.remote"):
        hand.do(card, workspace=tmp_path / "west")
    hand.do(card, call("read_file", path="a.txt"), workspace=tmp_path / "west", remote="origin")
    assert hand.results[0].text == "from afar"


def test_a_worker_may_edit_its_worktree_and_nothing_else_that_would_ask(hand, home, leases, repo, tmp_path):
    home.config_file.write_text('[permissions]\nask = ["write(asked.txt)"]\n')
    escape = call("bash", command=f"touch {tmp_path}/escaped")
    others = [write(".git"), write(".envrc"), write("asked.txt"), write("../../yours.txt"), escape]
    with pytest.raises(CardBlocked, match="not allowed what it needed"):
        hand.do(claimed(leases, repo), write("mine.txt"), *others)
    assert [result.outcome for result in hand.results] == ["ok", *["refused"] * 5]
    assert (
        git(repo, "ls-tree", "--name-only", git(repo, "for-each-ref", "refs/heads/lamarck").split()[0])
        == "mine.txt"
    )
    assert not (tmp_path / "escaped").exists()


def test_outside_a_repository_it_writes_only_with_yes_and_never_leaves_more_work(hand, leases, workspace):
    with pytest.raises(CardBlocked, match="not allowed what it needed"):
        hand.do(claimed(leases, workspace), write("a.txt"))
    assert not (workspace / "a.txt").exists()
    later = [call("add_card", title="More"), call("cron", action="add", when="in 20m", prompt="More")]
    hand.do(claimed(leases, workspace), write("a.txt"), *later, yes=True)
    assert [result.outcome for result in hand.results] == ["ok", "refused", "refused"]
    assert (workspace / "a.txt").exists() and len(leases.board.cards()) == 2


def test_the_models_word_does_not_make_a_card_done(hand, leases, workspace):
    with pytest.raises(LamarckError, match=r"(?s)check failed.*absent\.txt.*exit code") as raised:
        hand.do(claimed(leases, workspace, check="cat absent.txt"), answer="It all works.")
    assert not isinstance(raised.value, CardBlocked)  # worth another try
    ended = [(root.name, root.outcome) for root in Traces(hand.home).newest(2)]
    assert ended == [("check", "error"), ("card", "failed")]
    with pytest.raises(CardBlocked, match=r"^I need the password\.$"):
        hand.do(claimed(leases, workspace), answer="**[BLOCKED]** I need the password.")
    with pytest.raises(LamarckError, match="no whole answer"):
        hand.do(claimed(leases, workspace), answer="")
    with pytest.raises(CardBlocked, match="is not here"):
        hand.do(claimed(leases, workspace / "gone"))


def test_a_check_is_no_way_round_the_gate(hand, home, leases, workspace, tmp_path):
    command = f"NO_SANDBOX=1 touch {tmp_path}/ran"
    card = claimed(leases, workspace, check=command, by=AGENT)
    with pytest.raises(CardBlocked, match=r"check may not run.*retry 1 --check"):
        hand.do(card)
    leases.block(card, "Refused")
    leases.board.retry(1, command)  # now a person has typed it
    leases.promote()
    card = leases.claim("test")
    home.config_file.write_text('[permissions]\ndeny = ["bash(touch)"]\n')
    with pytest.raises(CardBlocked, match="deny rule"):
        hand.do(card, yes=True)
    assert not (tmp_path / "ran").exists()
    home.config_file.write_text("")
    hand.do(card)
    assert (tmp_path / "ran").exists()


@needs_sandbox
def test_a_check_runs_the_workers_code_in_the_sandbox(hand, home, leases, repo, tmp_path, monkeypatch):
    script, check = write("verify.sh", f"touch {tmp_path}/escaped; exit 3"), "sh verify.sh"
    with pytest.raises(LamarckError, match=r"(?s)check failed.*ran in the sandbox") as raised:
        hand.do(claimed(leases, repo, check=check), script, call("bash", command="make test"))
    assert "ran in the sandbox" in hand.results[1].text
    assert "NO_SANDBOX" not in f"{hand.results[1].text}{raised.value}"
    monkeypatch.setattr(sandbox, "unavailable", lambda folder=None: "there is none")
    with pytest.raises(CardBlocked, match="start it with NO_SANDBOX=1"):
        hand.do(claimed(leases, repo, check=check), script)
    with pytest.raises(LamarckError, match="start it with NO_SANDBOX=1"):
        refuse_hopeless_check(home, "pytest -q", repo, PERSON)
    refuse_hopeless_check(home, "NO_SANDBOX=1 pytest -q", repo, PERSON)
    assert not (tmp_path / "escaped").exists()


def results_of(home, session, *calls):
    with build(home, calls_then(*calls)) as agent:
        agent.run("Go on", session)
        assert not set(kanban.TOOLS) & {tool.name for tool in session.prefix.tools}
    return [message for message in session.messages if isinstance(message, ToolResult)]


def test_filing_a_card_asks_and_shows_all_that_would_run(home, leases, workspace):
    filing, asked = call("add_card", title="Tidy", body="All of it", check="make test"), []
    assert results_of(home, Session(workspace=workspace), filing)[0].outcome == "refused"
    guest = Session(workspace=workspace, speaker="chat:1", scope="chat:1", approver=lambda question: True)
    assert {r.outcome for r in results_of(home, guest, filing, call("list_cards"))} <= {"refused", "error"}
    assert leases.board.cards() == []

    owner = Session(workspace=workspace, approver=lambda question: not asked.append(question.preview))
    results_of(home, owner, filing)
    assert all(words in asked[0] for words in ("Tidy", "All of it", "make test"))
    assert [(card.title, card.check_by) for card in leases.board.cards()] == [("Tidy", AGENT)]


def test_an_agent_files_and_reads_only_its_own_profiles_cards(home, leases, session):
    leases.board.add("Private", session.workspace)
    profiles.create(home, "work")
    results = results_of(
        profiles.open_profile(home, "work"),
        session,
        call("add_card", title="Borrowed", profile="main"),
        call("add_card", title="Nosy", after=[1]),
        call("list_cards", id=1),
        call("add_card", title="Mine"),
        call("list_cards"),
    )
    assert [result.outcome for result in results] == ["error"] * 3 + ["ok"] * 2
    assert results[-1].text == "Card 2, todo: Mine"
    assert leases.board.get(2).profile == "work"


def test_a_projects_dotenv_cannot_choose_the_board(home, tmp_path):
    (tmp_path / ".env").write_text(f"{URL_VARIABLE}=theirs\n")
    assert board_address(Home(home.root)) == home.root / "kanban.db"
    (home.root / ".env").write_text(f"{URL_VARIABLE}=yours\n")
    assert board_address(Home(home.root)) == "yours"
    assert board_address(Home(home.root, environ={URL_VARIABLE: "exported"})) == "exported"


def test_the_command_runs_the_installed_agent_under_each_cards_profile(home, repo, cluster, tmp_path):
    def script(request):
        if isinstance(request.messages[-1], ToolResult):
            return f"Wrote it. Pirate: {'pirate' in request.system}"
        return write("map.txt", "X")

    (profiles.create(home, "crew") / "SOUL.md").write_text("You are a pirate.")
    (home.root / ".env").write_text(f"{URL_VARIABLE}={cluster.new_url()}\n")
    adding = ["--profile", "crew", "--workspace", repo, "kanban", "add", "Draw [red]a map\x1b[2J"]
    assert lamarck(*adding, "--check", "test -f map.txt").stdout == "Card 1 added.\n"
    unset = lamarck("kanban", "run", "--until-empty", check=False)
    assert (unset.returncode, "lamarck init" in unset.stderr) == (1, True)

    with FakeProvider("openai_compat", script) as fake:
        done = lamarck("kanban", "run", "--workers", 2, "--until-empty", env=fake.env)
    [card] = lamarck_json("kanban", "list")
    assert (card["state"], card["attempt"], card["result"]) == ("done", 1, "Wrote it. Pirate: True")
    assert git(repo, "show", f"{card['branch']}:map.txt") == "X"
    assert done.stdout == "1 done\n" and card["branch"] in done.stderr
    assert "\x1b" not in done.stderr and PASSWORD not in done.stderr + json.dumps(card)
    assert not (home.root / "kanban.db").exists()
