import codecs
import os
import sqlite3
import stat
import subprocess
import sys
from contextlib import closing
from datetime import UTC, datetime

import pytest

from lamarck.assemble import SETTINGS
from lamarck.core.errors import LamarckError
from lamarck.models.settings import ModelSettings
from lamarck.storage.config import Environment
from lamarck.storage.database import FORMAT, Database
from lamarck.storage.home import Home
from tests.support.harness import ROOT
from tests.support.no_sync import REAL_CONNECT

FIRST = ["CREATE TABLE things (name TEXT)"]
SECOND = ["ALTER TABLE things ADD COLUMN size INTEGER DEFAULT 7"]
SAVED_AS = [
    ("Größe", "cp1252", b""),
    ("我的中文模型", "gbk", b""),
    ("café", "utf-8", codecs.BOM_UTF8),
    ("café", "utf-16-le", codecs.BOM_UTF16_LE),
    ("café", "utf-16-be", b""),
]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "state.db"


def test_the_home_and_its_database_are_private(home):
    assert [stat.S_IMODE(p.stat().st_mode) for p in (home.root, home.db.path)] == [0o700, 0o600]
    assert home.db.run("PRAGMA journal_mode")[0][0] == "wal"


def test_a_home_that_cannot_be_made_is_explained(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(LamarckError, match="Choose another with --home"):
        Home(tmp_path / "file")


def test_the_clock_is_in_the_users_zone(home):
    home.config_file.write_text('[user]\ntimezone = "Asia/Shanghai"')
    now = Home(home.root, clock=lambda: datetime(2026, 3, 1, 19, tzinfo=UTC)).now()
    assert now.isoformat() == "2026-03-02T03:00:00+08:00"


# config.toml and .env


@pytest.mark.parametrize(("word", "encoding", "bom"), SAVED_AS)
def test_settings_read_the_same_however_they_were_saved(home, word, encoding, bom):
    home.config_file.write_bytes(bom + f'[model]\r\nid = "{word}"\r\n'.encode(encoding))
    (home.root / ".env").write_bytes(bom + f"MODEL_ID={word}\r\nB=2\r\n".encode(encoding))
    assert home.settings(ModelSettings).id == word
    assert dict(Home(home.root, environ={}).env) == {"MODEL_ID": word, "B": "2"}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('[model]\nid = "C:\\Users"', "line 2.*Windows path"),
        ("[model]\nid = “a”", "line 2.*LEFT DOUBLE QUOTATION MARK"),
        ('[model]\nid =\xa0"a"', "line 2.*NO-BREAK SPACE"),
        ("[model]\nid =", "not valid TOML"),
        ("a = " + "[" * 5000, "not valid TOML"),
        ("a = " + "1" * 5000, "not valid TOML"),
        ('model = "a"', r"Write \[model\] on a line of its own"),
        ('[model]\nname = "a"', "name: Extra.*The keys are provider, id"),
        ("[model]\ncontext_tokens = -1", "context_tokens: Input should be greater"),
        ("#" * 2**21, "over the limit"),
    ],
    ids=range(10),
)
def test_a_mistake_in_the_config_names_the_file_and_the_cause(home, text, cause):
    home.config_file.write_text(text)
    with pytest.raises(LamarckError, match=f"config.toml.*{cause}"):
        home.settings(ModelSettings)


def test_the_process_beats_the_folder_which_beats_the_home(home, tmp_path):
    (home.root / ".env").write_text("ONE=home\nTWO=home\nTHREE=home\n")
    (tmp_path / ".env").write_text("TWO=folder\nTHREE=folder\nONE=\n")
    env = Home(home.root, environ={"THREE": "process", "TWO": " "}, dotenv=tmp_path / ".env").env
    assert [env[name] for name in ("ONE", "TWO", "THREE")] == ["home", "folder", "process"]
    assert (env.file_of("TWO"), env.file_of("THREE")) == (tmp_path / ".env", None)
    assert "ONE" not in os.environ


@pytest.mark.parametrize("line", ["A=b", "export A = 'b' # why", 'A="b" ', "A=“b”"])
def test_the_ways_people_write_a_variable(tmp_path, line):
    (tmp_path / ".env").write_text(line)
    assert dict(Environment(tmp_path / ".env", process={})) == {"A": "b"}


@pytest.mark.parametrize("line", ["KEY: hunter2", "KEY＝hunter2", "set KEY=hunter2"])
def test_a_bad_line_is_named_once_by_its_number_and_costs_no_other(home, tmp_path, caplog, line):
    (tmp_path / ".env").write_text(f"A=1\n\n\n{line}\nB=2\n")
    assert set(Home(home.root, environ={}, dotenv=tmp_path / ".env").env) == {"A", "B"}
    assert caplog.messages == [f"{tmp_path / '.env'}, line 4 is not NAME=value and was skipped."]


def test_an_unreadable_dotenv_costs_no_other_file(home, tmp_path, caplog):
    (tmp_path / ".env").write_bytes(bytes(range(256)))
    (home.root / ".env").write_text("A=1")
    assert dict(Home(home.root, environ={}, dotenv=tmp_path / ".env").env) == {"A": "1"}
    assert f"{tmp_path / '.env'} is binary" in caplog.text


# The database


def test_an_older_file_gets_only_the_migrations_it_lacks(path):
    with closing(Database(path)) as db:
        db.migrate("things", [FIRST])
        db.run("INSERT INTO things VALUES (?)", "kept")
    with closing(Database(path)) as db:
        db.migrate("things", [FIRST, SECOND])
        assert list(map(tuple, db.run("SELECT * FROM things"))) == [("kept", 7)]
        with pytest.raises(LamarckError, match=r"newer Lamarck.*things tables"):
            db.migrate("things", [FIRST])


def test_a_migration_that_fails_leaves_no_trace(home):
    with pytest.raises(sqlite3.OperationalError):
        home.db.migrate("things", [FIRST, ["NOT SQL"]])
    home.db.migrate("things", [FIRST])
    assert home.db.run("SELECT * FROM things") == []


def test_an_inner_transaction_falls_with_the_outer_one(home):
    home.db.migrate("things", [FIRST])
    with pytest.raises(KeyboardInterrupt), home.db.transaction():
        with home.db.transaction():
            home.db.run("INSERT INTO things VALUES ('a')")
        raise KeyboardInterrupt
    assert home.db.run("SELECT * FROM things") == []


@pytest.mark.parametrize(
    ("sql", "cause"),
    [
        (f"PRAGMA user_version = {FORMAT + 1}", "newer Lamarck"),
        ("CREATE TABLE sessions (a)", "another program"),
    ],
)
def test_a_database_that_is_not_for_us_is_left_alone(path, sql, cause):
    with closing(sqlite3.connect(path)) as connection:
        connection.execute(sql)
    before = path.read_bytes()
    with pytest.raises(LamarckError, match=cause):
        Database(path)
    assert path.read_bytes() == before


@pytest.mark.parametrize("damage", [lambda data: b"not a database" * 99, lambda data: data[:5000]])
def test_a_damaged_database_is_named_and_kept(path, damage):
    with closing(Database(path)) as db:
        db.migrate("things", [FIRST])
    path.write_bytes(damaged := damage(path.read_bytes()))
    with pytest.raises(LamarckError, match=r"state\.db.*move it aside"):
        Database(path).migrate("things", [FIRST])
    assert path.read_bytes() == damaged


def test_processes_that_start_together_share_one_new_database(path):
    code = f"""
from pathlib import Path
from lamarck.storage.database import Database
print(flush=True), input()
db = Database(Path({str(path)!r}))
db.migrate("things", {[FIRST, SECOND]})
for _ in range(20):
    with db.transaction():
        db.run("INSERT INTO things SELECT 'a', ?", len(db.run("SELECT * FROM things")))
"""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    workers = [subprocess.Popen([sys.executable, "-c", code], cwd=ROOT, **pipes) for _ in range(4)]
    for worker in workers:
        worker.stdout.readline()
    for worker in workers:
        os.write(worker.stdin.fileno(), b"\n")
    for worker in workers:
        worker.communicate(timeout=120)
    with closing(Database(path)) as db:
        assert [row["size"] for row in db.run("SELECT size FROM things")] == list(range(80))


def test_a_table_that_is_left_out_gives_what_validation_would(home):
    assert [home.settings(kind) for kind in SETTINGS] == [kind.model_validate({}) for kind in SETTINGS]


def test_an_unsynced_row_is_stored_and_later_writes_wait_for_the_disk_again(home, monkeypatch):
    monkeypatch.setattr(sqlite3, "connect", REAL_CONNECT)
    home.db.run("CREATE TABLE counts (n INTEGER NOT NULL)")
    home.db.run_unsynced("INSERT INTO counts VALUES (?)", 1)
    with home.db.transaction():
        home.db.run_unsynced("INSERT INTO counts VALUES (?)", 2)
    with pytest.raises(sqlite3.IntegrityError):
        home.db.run_unsynced("INSERT INTO counts VALUES (NULL)")
    with closing(Database(home.db.path)) as other:
        assert [row[0] for row in other.run("SELECT n FROM counts")] == [1, 2]
    assert home.db.run("PRAGMA synchronous")[0][0] == 2  # FULL
