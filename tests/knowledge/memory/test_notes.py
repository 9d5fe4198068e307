import codecs
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lamarck.core.errors import LamarckError
from lamarck.core.session import Session
from lamarck.knowledge.memory import notes
from lamarck.knowledge.memory.memory import as_bullet
from lamarck.knowledge.memory.notes import Note
from lamarck.learning.journal.journal import Entry
from lamarck.learning.review.memory_writer import MemoryWriter
from lamarck.models.scripted import ScriptedModel
from tests.support.harness import ROOT, echo
from tests.support.rig import NO_REVIEW, Rig, assembled

BY_HAND = """\
# About me

I live in Oslo,
near the sea.

<!-- not for the model -->

## Never do
* push to main
  - not even docs
1. skip tests"""
WRITER = """
import sys
from lamarck.core.session import Session
from lamarck.knowledge.memory.memory import Memory
from lamarck.learning.journal.journal import Entry, Journal
from lamarck.learning.review.memory_writer import MemoryWriter
from lamarck.storage.home import Home
from lamarck.storage.transcripts import Transcripts

writer = MemoryWriter(Memory(home := Home()), Transcripts(home), Journal(home))
print(flush=True), input()
for number in range(25):
    writer.add(f"{sys.argv[1]} {number}", "memory", Session(), Entry(actor="user", reason="A test."))
"""


@pytest.fixture
def rig(home):
    return Rig().open(home, echo, NO_REVIEW)


@pytest.fixture
def file(home):
    (home.root / "memory").mkdir()
    return home.root / "memory" / "MEMORY.md"


def use(rig, action, text):
    """What `lamarck memory add` and `forget` would say."""
    writer, session = MemoryWriter(rig.memory, rig.transcripts, rig.journal), Session()
    cause = Entry(actor="user", reason="A test.")
    try:
        if action == "add":
            entries = writer.add(text, "memory", session, cause)
        else:
            entries = writer.forgetter.forget(writer.memory.find(session, text), session, cause)
    except LamarckError as error:
        return str(error)
    return "Done." if entries else "Already in memory."


def remembered(rig):
    """The notes that open a new conversation."""
    return [line[2:] for line in rig.agent.prefix(Session()).system.split("\n") if line.startswith("- ")]


def test_a_note_changes_the_next_conversation_until_it_is_forgotten(rig, home):
    def answer():
        model = ScriptedModel(lambda request: "Bonjour" if "in French" in request.system else "Hello")
        return assembled(home, model).agent.run("Greet me").text

    assert answer() == "Hello"
    use(rig, "add", "Answer in French")
    assert answer() == "Bonjour"
    assert use(rig, "add", " answer in\nFRENCH") == "Already in memory."
    use(rig, "forget", "french")
    assert answer() == "Hello"


def test_a_hand_written_file_is_understood_and_survives(rig, file):
    use(rig, "add", "An early note")
    file.write_text(BY_HAND)  # while the agent is running
    use(rig, "add", "Use tabs")
    assert file.read_text().startswith(BY_HAND + "\n")
    assert remembered(rig) == [
        "About me: I live in Oslo, near the sea.",
        "Never do: push to main - not even docs",
        "Never do: skip tests",
        "Use tabs",
    ]
    use(rig, "forget", "push to main")
    assert file.read_text().startswith(BY_HAND.replace("* push to main\n  - not even docs\n", ""))


def test_several_processes_and_an_editor_lose_nothing(rig, home, file):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    writers = [subprocess.Popen([sys.executable, "-c", WRITER, name], cwd=ROOT, **pipes) for name in "abc"]
    for writer in writers:
        writer.stdout.readline()
    file.write_text("Written by hand\n")  # after they have all started
    for writer in writers:
        writer.stdin.write(b"\n")
    for writer in writers:
        writer.communicate(timeout=120)
    expected = ["Written by hand", *(f"{name} {number}" for name in "abc" for number in range(25))]
    assert sorted(remembered(rig)) == sorted(expected)


@pytest.mark.parametrize(
    ("word", "encoding", "bom"),
    [
        ("请用中文回答", "gbk", b""),
        ("Größe in cm", "cp1252", b""),
        ("café", "utf-8", codecs.BOM_UTF8),
        ("请用中文回答", "utf-16-le", codecs.BOM_UTF16_LE),
    ],
)
def test_a_file_stays_as_it_was_saved(rig, file, word, encoding, bom):
    file.write_bytes(before := bom + f"- {word}\r\n".encode(encoding))
    use(rig, "add", f"{word} too")
    assert remembered(rig) == [word, f"{word} too"]
    assert file.read_bytes().startswith(before) and file.read_bytes().endswith("-->\r\n".encode(encoding))
    use(rig, "forget", "too")
    assert file.read_bytes() == before


def test_a_note_that_the_encoding_cannot_hold_widens_the_file(rig, file):
    file.write_bytes("- Größe in cm\n".encode("cp1252"))
    use(rig, "add", "请用中文回答")
    assert file.read_text("utf-8").startswith("- Größe in cm\n- 请用中文回答")


def test_an_unreadable_file_is_named_and_never_overwritten(rig, file, caplog):
    file.write_bytes(junk := bytes(range(256)))
    assert "MEMORY.md is binary" in use(rig, "add", "Use tabs")
    assert remembered(rig) == [] and file.read_bytes() == junk
    assert caplog.text.count("MEMORY.md is binary") == 1


@pytest.mark.parametrize(
    ("action", "text", "cause"),
    [
        ("add", " \n", "1 to 1,000,000"),
        ("add", "x" * 1_000_001, "1 to 1,000,000"),
        ("add", "My key is sk-ant-api03-" + "a1B2" * 10, "never saved"),
        ("forget", "coffee", "No note matches"),
        ("forget", "", "No note matches"),
        ("forget", "tea", "Several notes match"),
    ],
    ids=range(6),
)
def test_a_refused_change_says_why_and_changes_nothing(rig, file, action, text, cause):
    file.write_text(before := "- green tea\n- black tea\n")
    assert cause in use(rig, action, text)
    assert file.read_text() == before


def test_a_quote_goes_along_until_someone_rewords_the_note():
    line = notes.render(Note("Use uv", "2026-03-02", "uv --> never <pip>"))
    assert as_bullet(notes.parse(line)[0]) == '- Use uv (they said: "uv --> never <pip>")'
    assert as_bullet(notes.parse(line.replace("Use uv", "Use pip"))[0]) == "- Use pip"


PIECES = ["a", "b c", "\n", "\r\n", "  ", "- ", "# ", "1. ", "---", "<!--", "-->", "\u2028", "\0", "\ud800"]
MARKDOWN = st.lists(st.sampled_from(PIECES), max_size=12).map("".join)


@given(MARKDOWN, MARKDOWN, MARKDOWN)
def test_any_note_can_join_and_leave_any_file(file_text, text, quote):
    note = Note(notes.one_line(f"{text} new"), "2026-03-02", notes.one_line(quote))
    grown = notes.with_note(file_text, note, "\n")
    *others, added = notes.parse(grown)
    assert grown.startswith(file_text) and others == notes.parse(file_text)
    assert (added.text, added.quote, added.heading) == (note.text, note.quote, "")
    assert notes.parse(notes.without_note(grown, note.id)) == others


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_notes_between_section_signs_are_forgotten_one_by_one(newline):
    text = "Likes tea.\n§\nWants:\n- tests\n\n- docs\n § \n## Work\nSee § 4.\n§\nHas a cat.".replace(
        "\n", newline
    )
    text = notes.with_note(text, Note("Learned here.", "2026-03-02"), newline)
    expected = ["Likes tea.", "Wants: - tests - docs", "See § 4.", "Has a cat.", "Learned here."]
    found = notes.parse(text)
    assert [(note.text, note.heading) for note in found] == [(t, "Work" * ("§" in t)) for t in expected]
    for note in found:
        left = notes.parse(notes.without_note(text, note.id))
        assert [other.text for other in left] == [other for other in expected if other != note.text]


def test_code_in_a_note_is_not_read_as_headings_and_an_open_fence_swallows_nothing():
    text = "Run:\n```sh\n# all\n\n- make\n```\n\n- Be brief.\n\n```\n\n- One more."
    assert [note.text for note in notes.parse(text)] == [
        "Run: ```sh # all - make ```",
        "Be brief.",
        "```",
        "One more.",
    ]
