"""The page of `lamarck insights --html` says of each lesson what is true of it now."""

import html
import re
import shutil
from dataclasses import replace

import pytest

from lamarck.cli.main import run
from lamarck.core.session import Session
from lamarck.demo.stand_in import stand_in_reviewer
from lamarck.learning.forgetting.eraser import Eraser
from lamarck.learning.journal.journal import Entry, Journal
from lamarck.learning.skills.lifecycle import MERGED_INTO
from lamarck.models.scripted import ScriptedModel
from lamarck.service.workflows.source import parse
from lamarck.service.workflows.store import Workflows
from lamarck.storage.changes import Change, read_if_there
from tests.support.curator import CuratorRig
from tests.support.rig import assembled
from tests.support.workflows import source

HIDDEN, REQUEST = "Its text is not shown.", "A request to forget."
BY_HAND = "edited or removed by hand"
USER = Entry(actor="user", reason="")


@pytest.fixture
def rig(home):
    with CuratorRig(home.root, clock=home.now) as rig:
        yield rig


@pytest.fixture
def page(tmp_path):
    def rows():
        """Oldest first: each entry's text and standing."""
        assert run({"insights": ""}, None, ["insights", "--html", "report.html"]) == 0
        found = re.findall(
            r'<li class="(.*?)">(?:<i>)?(.*?)(?:</i>)?<small><b>(.*?)</b>',
            (tmp_path / "report.html").read_text("utf-8"),
        )
        assert all((look == "in-force") == words.startswith("in force") for look, _, words in found)
        return [(html.unescape(text), words) for _, text, words in reversed(found)]

    return rows


def say(home, text, session=None):
    model = ScriptedModel(lambda request: "OK." if request.purpose == "chat" else stand_in_reviewer(request))
    with assembled(home, model).agent as agent:
        agent.run(text, session or Session())


def forget(*words):
    assert run({"memory": ""}, None, ["memory", "forget", *words]) == 0


def note(rig, text, replacing="", layer="memory", session=None, cause=USER):
    session = session or Session()
    old = rig.memory_writer.memory.find(session, replacing) if replacing else []
    return rig.memory_writer.add(text, layer, session, cause, old)[0]


def write(journal, layer, name, text):
    path = journal.home.root / name
    change = Change(path, read_if_there(path), text and text.encode())
    action = "delete" if text is None else "patch"
    return journal.record(replace(USER, action=action, layer=layer, text=name), [change])


def patch(rig, skill, text, action="patch"):
    old = (file := rig.folder / skill / "SKILL.md").read_bytes()
    entry = Entry(actor="review", action=action, layer="skill", text=text, reason="")
    rig.journal.record(entry, [Change(file, old, old + b"One more step.\n")])


def edit(path, old, new):
    assert old in path.read_text("utf-8")
    path.write_text(path.read_text("utf-8").replace(old, new), "utf-8")


def test_a_rule_stays_in_force_when_another_lesson_of_its_turn_is_forgotten(home, page):
    rule = ("Always write tests with pytest.", "in force")
    say(home, "Always write tests with pytest. I live in Lisbon.")
    forget("Lisbon")
    assert page() == [rule, (HIDDEN, "forgotten"), (REQUEST, "done")]
    Journal(home).undo(3)
    assert page() == [rule, ("I live in Lisbon.", "in force"), (REQUEST, "undone")]
    forget("Lisbon", "--erase")
    assert page()[:2] == [rule, (HIDDEN, "erased")]


def test_a_replaced_fact_says_what_replaced_it_until_that_is_undone(home, page):
    say(home, "I work at Acme.")
    say(home, "I now work at Birch.")
    assert page() == [("I work at Acme.", "replaced by entry 2"), ("I now work at Birch.", "in force")]
    Journal(home).undo(2)
    assert page() == [("I work at Acme.", "in force"), (HIDDEN, "undone")]
    Journal(home).approve(2)
    assert [words for _, words in page()] == ["replaced by entry 2", "in force"]


def test_forgetting_a_fact_hides_the_ones_that_it_replaced(rig, page):
    note(rig, "I work at Acme.")
    note(rig, "I work at Birch.", replacing="Acme")
    note(rig, "I work at Cedar.", replacing="Birch")
    forget("Cedar")
    assert page()[:3] == [
        (HIDDEN, "replaced by entry 2"),
        (HIDDEN, "replaced by entry 3"),
        (HIDDEN, "forgotten"),
    ]


def test_only_the_last_teaching_of_a_note_is_in_force(rig, page):
    note(rig, "Use uv.")
    note(rig, "Use pip.", replacing="uv")
    note(rig, "Use uv.", replacing="pip")
    assert [words for _, words in page()] == ["replaced by entry 2", "replaced by entry 3", "in force"]
    forget("uv")
    note(rig, "Use uv.")
    assert page()[2:] == [(HIDDEN, "forgotten"), (REQUEST, "done"), ("Use uv.", "in force")]


def test_a_note_whose_words_are_part_of_a_forgotten_one_is_shown(rig, page):
    note(rig, "Use tabs")
    note(rig, "Use tabs in the secret project.")
    forget("secret")
    assert page()[0] == ("Use tabs", "in force")


def test_dropping_a_check_leaves_its_rule_in_force(rig, page):
    note(rig, "Never use pip.")
    rig.journal.record(replace(USER, action="forget", layer="check", text="Never use pip."), [])
    assert page()[0] == ("Never use pip.", "in force")


def test_each_project_has_its_own_copy_of_a_note(rig, page, tmp_path):
    a, b = (Session(workspace=tmp_path / name) for name in "ab")
    for session in (a, b):
        (session.workspace / ".git").mkdir(parents=True)
        note(rig, "Use tabs.", layer="project", session=session)
    note(rig, "Use spaces.", replacing="tabs", layer="project", session=b)
    assert [words for _, words in page()] == ["in force", "replaced by entry 3", "in force"]


def test_notes_that_were_edited_by_hand(rig, page, home):
    for text in ("Reworded.", "Deleted.", "Moved.", "Old."):
        note(rig, text)
    note(rig, "New.", replacing="Old.")
    (home.root / "memory/MEMORY.md").write_text("- Said in other words.\n- New.\n- Old.\n")
    (home.root / "memory/USER.md").write_text("* Moved.\n")
    kept = [(text, "in force") for text in ("Moved.", "Old.", "New.")]
    assert page() == [(HIDDEN, BY_HAND), (HIDDEN, BY_HAND), *kept]


def test_proposals_and_refusals(rig, page):
    for text in ("Waiting.", "Approved.", "Rejected."):
        note(rig, text, cause=replace(USER, state="pending"))
    rig.journal.approve(2)
    rig.journal.reject(3)
    rig.memory_writer.refusals.record("Refused.", "No quote.", USER, Session())
    assert page() == [
        ("Waiting.", "waiting for your approval"),
        ("Approved.", "in force"),
        (HIDDEN, "rejected"),
    ]


def test_a_guests_lesson_stays_out_after_their_conversation_is_deleted(home, page):
    say(home, "My doctor is Okafor.", session := Session(scope="telegram:7"))
    assert Eraser(home).delete_conversation(session.id)
    assert page() == []


def test_a_skill_that_goes_stale_is_archived_and_comes_back(rig, page):
    rig.learn("deploy")
    rig.lifecycle.mark_stale("deploy")
    assert page() == [("deploy", "stale"), ("Marked stale: deploy", "now stale")]
    rig.lifecycle.archive("deploy")
    assert page()[::2] == [("deploy", "archived"), ("Archived: deploy", "now archived")]
    restored = rig.lifecycle.restore("deploy")
    assert [words for _, words in page()] == ["in force", *["now in force"] * 3]
    rig.journal.undo(restored.id)
    assert [words for _, words in page()] == ["archived", "now archived", "now archived", "undone"]


def test_a_merged_skill_names_the_one_that_it_is_in(rig, page):
    rig.learn("deploy-web")
    rig.learn("deploy")
    patch(rig, "deploy", "deploy-web into deploy", "merge")
    rig.lifecycle.archive("deploy-web", "curator", f"{MERGED_INTO} deploy.")
    assert [words for _, words in page()][:3] == ["merged into deploy", "in force", "in force"]
    rig.journal.undo_all([3, 4])
    assert [words for _, words in page()] == ["in force", "in force", "undone", "undone"]


def test_a_new_skill_of_the_same_name_does_not_revive_an_archived_one(rig, page):
    rig.learn("deploy")
    rig.lifecycle.archive("deploy")
    rig.learn("deploy", body="Other steps.")
    assert [words for _, words in page()] == ["archived", "now archived", "in force"]


def test_skills_that_were_edited_by_hand(rig, page):
    for name in ("edited", "deleted", "patched"):
        rig.learn(name)
    patch(rig, "patched", "patched: one more step")
    patch(rig, "edited", "edited: what it used to say")
    edit(rig.folder / "edited/SKILL.md", "Steps.", "My steps.")
    shutil.rmtree(rig.folder / "deleted")
    edited, patched = ("edited", "in force, edited by hand"), ("patched: one more step", "in force")
    assert page() == [edited, (HIDDEN, BY_HAND), ("patched", "in force"), patched, edited]


def test_a_change_to_the_soul_holds_while_its_lines_are_there(home, page):
    journal = Journal(home)
    for text in ("Be brief.\n", "Be brief.\nBe kind.\n", "Be brief.\nBe blunt.\n"):
        write(journal, "soul", "SOUL.md", text)
    assert [words for _, words in page()] == ["in force", "replaced by entry 3", "in force"]
    edit(home.root / "SOUL.md", "Be blunt.", "Be formal.")
    assert [words for _, words in page()][::2] == ["in force", BY_HAND]


def test_a_made_tool_is_in_force_only_as_it_was_approved(home, page):
    journal = Journal(home)
    for name, text in (("a", "x = 1\n"), ("b", "x = 1\n"), ("b", None)):
        write(journal, "tool", f"tools/made_{name}.py", text)
    assert [words for _, words in page()] == ["in force", "removed by entry 3", "done"]
    edit(home.root / "tools/made_a.py", "x = 1\n", "x = 1\ny = 2\n")
    assert page()[0] == (HIDDEN, BY_HAND)


def test_a_workflow_is_in_force_only_once_it_may_run(home, page, workspace):
    store, file = Workflows(home), parse("daily", source().encode())
    store.journal.approve(store.propose(file, "").id)
    assert page() == [("daily: Daily.", "waiting for your approval")]
    store.approve(file, workspace)
    assert page()[-1] == ("daily: Daily.", "in force")
    store.remove("daily")
    assert page()[0] == ("daily: Daily.", "removed by entry 3")
