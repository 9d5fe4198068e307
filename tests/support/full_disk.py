"""Use a real disk that is full or read-only, and print what happened. It needs a mount namespace of its own:

    unshare -Urm python -m tests.support.full_disk FOLDER

One process does it all, because each new one would cost seconds.
"""

import ctypes
import io
import json
import logging
import os
import subprocess
import sys
import traceback
from contextlib import contextmanager, redirect_stderr, redirect_stdout, suppress
from pathlib import Path

from lamarck import __main__ as entry
from lamarck.cli.main import Warnings, run
from lamarck.core.agent import Agent
from lamarck.core.errors import LamarckError
from lamarck.core.messages import UserMessage
from lamarck.core.session import Session
from lamarck.demo.stand_in import stand_in_reviewer
from lamarck.learning.journal.journal import Journal
from lamarck.learning.review.review import MAX_TRIES
from lamarck.models.scripted import ScriptedModel
from lamarck.service.cron.ticker import Ticker
from lamarck.storage.home import Home
from tests.fakes import FakeProvider
from tests.support.gateway import GatewayRig
from tests.support.harness import echo, with_reviewer
from tests.support.rig import assembled
from tests.support.waiting import until

WRITES = {
    "ask": ["ask", "--session", "old", "More"],
    "chat": ["chat", "--session", "old"],
    "memory add": ["memory", "add", "A second note."],
    "cron add": ["cron", "add", "@daily", "A second job."],
    "cron run": ["cron", "run", "1"],
    "gateway": ["gateway"],
    "kanban add": ["kanban", "add", "A second card"],
    "config set": ["config", "set", "review.every_turns", "3"],
    "doctor": ["doctor", "--offline"],
}
READS = [["memory", "list"], ["cron", "list"], ["kanban", "list"], ["sessions", "export"], ["config", "list"]]


def command(*arguments):
    printed, code = io.StringIO(), None
    logging.getLogger("lamarck").handlers.clear()
    with redirect_stdout(printed), redirect_stderr(printed), Path("stdin").open() as sys.stdin:
        try:
            code = run(entry.COMMANDS, entry.assembly, list(arguments), entry.choose, entry.MODES)
        except Exception:
            traceback.print_exc()
    return code, printed.getvalue()


def mount(*arguments):
    subprocess.run(["mount", *map(str, arguments)], check=True)


@contextmanager
def full(disk):
    with suppress(OSError), (disk / "ballast").open("wb", buffering=0) as ballast:
        while ballast.write(bytes(4096)):
            pass
    yield
    (disk / "ballast").unlink()


@contextmanager
def read_only(disk):
    mount("-o", "remount,ro", disk)
    yield
    mount("-o", "remount,rw", disk)


@contextmanager
def forbidden(disk):
    """For good: root gives up the right to ignore permissions."""
    assert ctypes.CDLL(None).capset((ctypes.c_uint32 * 2)(0x20080522, 0), (ctypes.c_uint32 * 6)()) == 0
    subprocess.run(["chmod", "-R", "a-w", disk], check=True)
    yield
    subprocess.run(["chmod", "-R", "u+w", disk], check=True)


def each_command(condition, disk):
    before = [command(*arguments) for arguments in READS]
    with condition(disk):
        outcomes = {name: command(*arguments) for name, arguments in WRITES.items()}
    return {"outcomes": outcomes, "before": before, "after": [command(*arguments) for arguments in READS]}


def review_on_a_full_disk(disk):
    """The database has room in its log, so only the note's file is refused."""
    home = Home(disk / "review")
    parts = assembled(home, ScriptedModel(stand_in_reviewer))
    parts.transcripts.append(Session(), UserMessage("Always use pytest."))
    home.db.run("CREATE TABLE room AS SELECT zeroblob(1000000)")
    home.db.run("DROP TABLE room")
    home.db.run("PRAGMA wal_checkpoint(RESTART)")
    with full(disk), warnings() as said:
        for _ in range(MAX_TRIES + 1):
            parts.review.catch_up()
        during = [entry.text for entry in Journal(home).entries()] + list(map(str, home.root.glob("memory")))
    parts.review.catch_up()
    notes = [placed.note.text for placed in parts.memory.notes(Session())]
    parts.agent.close()
    return {"said": said.getvalue(), "during": during, "after": notes}


def gateway_on_a_full_disk(disk):
    """The disk fills while a turn is under way, and is then cleared."""
    with GatewayRig(disk / "gateway") as rig, warnings() as said:
        wire = rig.start()
        wire.say("boss", "hold on")
        until(lambda: rig.holding)
        finish, tried = rig.gateway.answering._finish, []

        def finish_and_say_so(*arguments):
            try:
                finish(*arguments)
            finally:
                tried.append(True)

        rig.gateway.answering._finish = finish_and_say_so  # the disk stays full until this has been tried
        rig.home.db.run("PRAGMA wal_checkpoint(TRUNCATE)")
        with full(disk):
            try:
                wire.say("ana", "Anyone there?")
                refusal = ""
            except LamarckError as error:
                refusal = str(error)
            rig.release.set()
            until(lambda: tried)
        answers = [wire.heard("boss", 1), wire.ask("ana", "Now?")]
    return {"said": said.getvalue(), "refusal": refusal, "answers": answers}


def cron_on_a_full_disk(disk):
    home = Home(disk / "cron")
    ticker = Ticker(Agent(ScriptedModel(echo)), home, print)
    job = ticker.jobs.add(ticker.jobs.draft("@daily", "Report.", Session()))
    ticker.jobs.update(job.id, due=ticker.jobs.now())
    home.db.run("PRAGMA wal_checkpoint(TRUNCATE)")

    def states_after_a_tick():
        ticker.tick()
        ticker.wait(300)
        return [each.state for each in ticker.runs.of(job.id)]

    with full(disk), warnings() as said:
        during = states_after_a_tick()
    after = states_after_a_tick()
    home.close()
    return {"said": said.getvalue(), "during": during, "after": after}


def backup_to_a_full_disk(disk):
    (disk / "backups").mkdir()
    file = disk / "backups" / "saved.zip"
    command("--home", "elsewhere", "memory", "add", "A note.")
    command("--home", "elsewhere", "backup", str(file))
    before = file.read_bytes()
    with full(disk):
        outcome = command("--home", "elsewhere", "backup", str(file))
    files = [path.name for path in file.parent.iterdir()]
    return {"outcome": outcome, "files": files, "unchanged": file.read_bytes() == before}


@contextmanager
def warnings():
    logging.getLogger("lamarck").handlers[:] = [Warnings()]
    with redirect_stderr(io.StringIO()) as said:
        yield said


def main(folder):
    os.chdir(folder)
    Path("stdin").write_text("Hello\n")
    (disk := folder / "disk").mkdir()
    mount("-t", "tmpfs", "-o", "size=16m", "none", disk)
    (disk / "gateway").mkdir()
    with FakeProvider("openai_compat", with_reviewer(echo)) as fake:
        os.environ.pop("LAMARCK_KANBAN_URL", None)
        os.environ.update(fake.env, LAMARCK_HOME=str(disk / "home"))
        command("memory", "add", "The first note.")
        command("cron", "add", "2099-01-01T09:00", "The first job.")
        command("kanban", "add", "The first card")
        command("ask", "--session", "old", "The first message")
        report = {"review": review_on_a_full_disk(disk), "gateway": gateway_on_a_full_disk(disk)}
        report |= {"cron": cron_on_a_full_disk(disk), "backup": backup_to_a_full_disk(disk)}
        report |= {each.__name__: each_command(each, disk) for each in (full, read_only, forbidden)}
    print(json.dumps(report))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
