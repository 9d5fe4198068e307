import base64
import codecs
from io import BytesIO

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from pypdf import PdfReader

from lamarck.models.scripted import ScriptedModel, call
from lamarck.tools.workspace import MARKER
from tests.support import base_tools
from tests.support.base_tools import CAP
from tests.support.documents import pdf, picture
from tests.support.harness import echo
from tests.support.mcp import do
from tests.support.rig import NO_REVIEW, whole_agent

agent, use, asked = base_tools.agent, base_tools.use, base_tools.asked


def test_following_the_markers_reads_the_whole_file(use, workspace):
    text = "".join(f"line {n} \u2028 goes on\n" for n in range(300))
    (workspace / "a").write_text(text)
    pages, offset = [], 1
    while note := MARKER.search(page := use("read_file", path="a", offset=offset).text):
        pages.append(page[: note.start()])
        offset = int(note[0].split("offset=")[1].rstrip("]"))
    assert "".join(pages) + page == text
    assert len(pages) > 1 and max(map(len, pages)) <= CAP


def test_reading_part_of_a_file(use, workspace):
    (workspace / "a").write_text("one\ntwo\n" + "x" * 5000 + "\nfour")
    assert use("read_file", path="a", offset=2, limit=1).text.startswith(
        "two\n[lamarck: showing lines 2-2 of 4"
    )
    long_line = use("read_file", path="a", offset=3).text
    assert long_line.startswith("x" * CAP + "\n[lamarck: line 3 was cut") and long_line.endswith("offset=4]")
    assert "ends at line 4" in use("read_file", path="a", offset=5).text
    assert use("read_file", path="a", offset=0).outcome == "error"


def test_a_listing_marks_kinds_and_says_when_it_is_cut(use, workspace):
    (workspace / "src").mkdir()
    (workspace / "link").symlink_to("src")
    for n in range(100):
        (workspace / "src" / f"{n:039}").touch()
    assert use("list_dir").text == "link@\nsrc/"
    assert "showing 50 of 100 entries" in use("list_dir", path="src").text


SAVED_AS = [
    ("用中文回答", "gb18030", b""),
    ("Größe", "cp1252", b""),
    ("café", "utf-16-le", b""),
    ("用中文回答", "utf-16-be", codecs.BOM_UTF16_BE),
    ("café", "utf-8", codecs.BOM_UTF8),
]


@pytest.mark.parametrize(("word", "encoding", "bom"), SAVED_AS)
def test_a_file_stays_as_it_was_saved(use, workspace, word, encoding, bom):
    path = workspace / "a"
    path.write_bytes(bom + f"{word}\r\none\r\ntwo\r\n".encode(encoding))
    note = "" if bom else f"[lamarck: the encoding is a guess: {encoding}]"
    assert use("read_file", path="a").text == f"{word}\none\ntwo\n{note}"
    assert use("grep", pattern=f"^{word}$").text == f"a:1:{word}"
    use("edit_file", path="a", old="one\ntwo", new=f"1\n{word}\n2")
    assert path.read_bytes() == bom + f"{word}\r\n1\r\n{word}\r\n2\r\n".encode(encoding)
    use("write_file", path="a", content=f"new\n{word}\n")
    assert path.read_bytes() == bom + f"new\r\n{word}\r\n".encode(encoding)


AROUND = st.lists(st.sampled_from([b"ab", b"\r\n", b"\n", b"\r", "é".encode(), b" \xff ", b"\t"])).map(
    b"".join
)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(AROUND, AROUND)
def test_an_edit_leaves_every_other_byte(use, workspace, before, after):
    (workspace / "a").write_bytes(codecs.BOM_UTF8 + before + b"x\r\nOLD\ny" + after)
    assert use("edit_file", path="a", old="x\nOLD\r\ny", new="x\nNEW\ny").outcome == "ok"
    assert (workspace / "a").read_bytes() == codecs.BOM_UTF8 + before + b"x\r\nNEW\ny" + after


def test_the_preview_is_the_diff_and_a_no_changes_nothing(use, session, workspace):
    (workspace / "a").write_bytes(data := b"top\r\n" * 9 + b"two\r\n" + b"end\r\n" * 9)
    previews = []
    session.approver = lambda approval: bool(previews.append(approval.preview))
    assert use("edit_file", path="a", old="two", new="2").outcome == "refused"
    assert previews == ["--- a/a\n+++ b/a\n@@ -7,7 +7,7 @@\n top\n top\n top\n-two\n+2\n end\n end\n end\n"]
    assert (workspace / "a").read_bytes() == data


@pytest.mark.parametrize(
    ("tool", "arguments", "cause"),
    [
        ("edit_file", {"path": "a", "old": "tea", "new": "x"}, "is not in a"),
        ("edit_file", {"path": "a", "old": "oo", "new": "x"}, "more than once"),
        ("edit_file", {"path": "a", "old": "", "new": "x"}, "must be some of"),
        ("edit_file", {"path": "a", "old": "café", "new": "咖啡"}, "cp1252, which cannot hold '咖'"),
        ("edit_file", {"path": "missing", "old": "a", "new": "b"}, "No such file"),
        ("write_file", {"path": "a", "content": "🙂"}, "cannot hold"),
        ("write_file", {"path": "a/b", "content": ""}, "not a folder"),
        ("write_file", {"path": ".", "content": ""}, "a folder"),
        ("write_file", {"path": "frozen", "content": "x"}, "read-only"),
        ("write_file", {"path": "a", "content": 7}, "Bad arguments"),
    ],
)
def test_nobody_is_asked_about_a_write_that_cannot_work(use, asked, workspace, tool, arguments, cause):
    (workspace / "a").write_bytes(b"caf\xe9 ooo")
    (workspace / "frozen").touch(mode=0o444)
    assert cause in use(tool, **arguments).text
    assert (asked, (workspace / "a").read_bytes()) == ([], b"caf\xe9 ooo")


def test_a_picture_is_attached_whatever_its_name(use, workspace):
    (workspace / "shot.txt").write_bytes(picture(size=(3000, 30)))
    (workspace / "cars.bmp").write_text("BMW\n")
    result = use("read_file", path="shot.txt")
    assert [(one.name, one.media_type) for one in result.attachments] == [("shot.txt", "image/png")]
    assert "3000x30 pixels, scaled down" in result.text
    assert use("read_file", path="cars.bmp").text == "BMW\n"


def test_a_long_pdf_is_read_by_pages(use, workspace):
    (workspace / "book.pdf").write_bytes(pdf(*(f"Leaf {n}." for n in range(1, 121))))
    assert "pages 1-10 of 120; read on with offset=11" in use("read_file", path="book.pdf").text
    assert use("read_file", path="book.pdf", limit=99).attachments[0].pages == 20
    (end,) = use("read_file", path="book.pdf", offset=119).attachments
    assert end.text == "[page 119]\nLeaf 119.\n\n[page 120]\nLeaf 120."
    sent = PdfReader(BytesIO(base64.b64decode(end.data))).pages
    assert [page.extract_text() for page in sent] == ["Leaf 119.", "Leaf 120."]
    assert "no page 121" in use("read_file", path="book.pdf", offset=121).text


def test_a_pdf_that_holds_a_secret_is_sent_only_as_masked_text(use, workspace):
    (workspace / "a.pdf").write_bytes(pdf("Use sk-" + "a1B2" * 8, "Thanks."))
    result = use("read_file", path="a.pdf")
    assert result.attachments == () and result.text.endswith("Use [masked-secret]\n\n[page 2]\nThanks.")


SOURCE = 'def main():\n\tsay("it’s\xa0here")  \n\treturn total + 1\n\ndef other():\n\treturn 0\n'


@pytest.mark.parametrize(
    ("old", "hint"),
    [
        ("    return total + 1", "Line 3 has a tab where `old` has a space."),
        ("def other():\n    return 0", "Line 6 has a tab where `old` has a space."),
        ("say(\"it's", 'Line 2 has U+2019 RIGHT SINGLE QUOTATION MARK where `old` has "\'".'),
        ("it’s here", "Line 2 has U+00A0 NO-BREAK SPACE where `old` has a space."),
        ('here")\n\treturn total', "Line 2 has a space where `old` has the end of the line."),
        ("\treturn totl + 1\n\ndef other", "from line 3:\n\treturn total + 1\n\ndef other():"),
        ("\treturn total + 1\ndef other():", "Line 4 has the end of the line where `old` has 'd'."),
        ("\treturn", "It is at line 3, 6."),
    ],
)
def test_a_near_miss_names_the_difference_and_changes_nothing(use, workspace, old, hint):
    (workspace / "a").write_text(SOURCE, "utf-8")
    assert hint in use("edit_file", path="a", old=old, new="x").text
    assert (workspace / "a").read_text("utf-8") == SOURCE


@pytest.mark.parametrize(
    ("tool", "arguments", "meant"),
    [
        ("read_file", {"path": "readme.md"}, "README.md"),
        ("read_file", {"path": "parser.py"}, "src/parser.py"),
        ("read_file", {"path": "Shot 9.41 AM.txt"}, "Shot 9.41\u202fAM.txt"),
        ("edit_file", {"path": "scr/parsr.py", "old": "a", "new": "b"}, "src/parser.py"),
        ("list_dir", {"path": "srcs"}, "src"),
        ("grep", {"path": "src/parser.js", "pattern": "a"}, "src/parser.py"),
    ],
)
def test_a_wrong_name_gets_the_one_that_was_meant(use, workspace, tool, arguments, meant):
    (workspace / "src").mkdir()
    for name in ("README.md", "src/parser.py", "Shot 9.41\u202fAM.txt"):
        (workspace / name).write_text("a")
    assert use(tool, **arguments).text.endswith(f'Did you mean "{meant}"?')
    assert "Did you" not in use(tool, **arguments | {"path": "nothing-like-it"}).text


def test_a_hint_tells_nothing_of_a_file_that_may_not_be_read(home, session):
    home.config_file.write_text(NO_REVIEW + '[permissions]\nask = ["read(diary.md)"]\n')
    (session.workspace / "diary.md").write_text("I have met Robin.\n")
    edit = call("edit_file", path="diary.md", old="I have met Rob.", new="x")
    results = do(whole_agent(home, ScriptedModel(echo)), session, edit, call("read_file", path="dairy.md"))
    assert "is not in" in results[0].text and "Robin" not in results[0].text
    assert "No such file" in results[1].text and "diary" not in results[1].text


@pytest.mark.parametrize(
    ("name", "text", "wrong"),
    [
        ("a.json", '{\n"a": 1}', "1,"),
        ("a.jsonl", '{}\n{"a": 1}\n', "1,"),
        ("a.toml", "[t]\na = 1\n", "one"),
        ("a.YML", "b: !Ref x\na: 1\n---\nc: d\n", "x: y"),
        ("a.py", 'p = "\\d"\na = 1\n', "(1"),
        ("a.ini", "# x\n[1]\na = b\n", "\nq"),
        ("a.xml", "<a>\n1</a>", "&"),
    ],
)
def test_the_model_is_told_when_it_breaks_a_file(use, workspace, recwarn, name, text, wrong):
    assert "Warning" not in use("write_file", path=name, content=text).text
    result = use("edit_file", path=name, old="1", new=wrong)
    assert result.outcome == "ok" and "does not parse" in result.text and "line 2" in result.text
    assert "Warning" not in use("edit_file", path=name, old=wrong, new=f"{wrong} ").text  # it was broken
    assert "does not parse" in use("write_file", path=f"new/{name}", content=text.replace("1", wrong)).text
    assert recwarn.list == []
