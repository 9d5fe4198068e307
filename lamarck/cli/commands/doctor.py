"""`lamarck doctor`: read everything a person may have edited, then try the model.

The only thing that it changes is a broken search index, which is made again from the notes and transcripts.
A channel is made but never connected: that would take messages away from a running gateway.
"""

import argparse
import os
import shutil
import stat
import sys
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import asdict, replace

from lamarck.cli.app import App
from lamarck.cli.terminal.output import say, say_json
from lamarck.core.agent import Agent
from lamarck.core.errors import LamarckError
from lamarck.core.messages import Request, UserMessage
from lamarck.guard.sandbox import sandbox
from lamarck.insights import budget
from lamarck.insights.budget import BudgetSettings, caps
from lamarck.insights.ledger import Ledger
from lamarck.knowledge.memory.memory import Memory, layered
from lamarck.knowledge.recall import reindex
from lamarck.knowledge.recall.recall import Recall
from lamarck.knowledge.skills.library import Library
from lamarck.models import local
from lamarck.models.check import Diagnosis, check_model
from lamarck.models.recovery.fallbacks import Fallback, spare_endpoint
from lamarck.models.recovery.recovery import RecoverySettings
from lamarck.models.remote import RemoteModel, load_model
from lamarck.service.cron.jobs import Jobs
from lamarck.service.cron.ticker import NO_TICKER, is_ticking, unreachable
from lamarck.service.gateway.presence import Presence
from lamarck.service.gateway.supervisor import EnabledChannel, enabled_channels
from lamarck.storage.database import Database
from lamarck.storage.text import read_text
from lamarck.storage.transcripts import Transcripts

MIN_ROOM_BYTES = 20 * 1024 * 1024


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--offline", action="store_true", help="do not call the model")
    parser.add_argument("--json", action="store_true", help="print JSON")
    parser.set_defaults(action=doctor)


def doctor(app: App) -> int:
    checks: list[Diagnosis] = []
    for name, examine in EXAMINATIONS.items():
        for check in _guarded(name, examine(app)):
            if check.status == "fail" and any(app.hint(check.detail) == earlier.detail for earlier in checks):
                check = replace(check, detail="The same cause as above.")
            checks.append(check := replace(check, detail=app.hint(check.detail)))
            if not app.args.json:
                say(f"{check.status:5} {check.name:13} {check.detail}")
    if app.args.json:
        say_json([asdict(check) for check in checks])
    return 1 if any(check.status == "fail" for check in checks) else 0


def _guarded(name: str, checks: Iterator[Diagnosis]) -> Iterator[Diagnosis]:
    try:
        yield from checks
    except LamarckError as error:
        yield Diagnosis(name, "fail", str(error))
    except OSError as error:
        yield Diagnosis(name, "fail", f"{error}. Check the path, its permissions and the disk's room.")


def _home(app: App) -> Iterator[Diagnosis]:
    root = app.home.root
    if not os.access(root, os.W_OK):
        yield Diagnosis("home", "fail", f"{root} is read-only. Make it writable, or use another --home.")
    elif (room := shutil.disk_usage(root).free) < MIN_ROOM_BYTES:
        yield Diagnosis("home", "warn", f"The disk of {root} has {room >> 20} MB left. Make room.")
    elif sys.platform != "win32" and stat.S_IMODE(root.stat().st_mode) & 0o077:
        yield Diagnosis("home", "warn", f"Others on this machine can read it. Run: chmod 700 {root}")
    else:
        yield Diagnosis("home", "ok", str(root))


def _config(app: App) -> Iterator[Diagnosis]:
    for kind in app.assembly().settings:
        app.home.settings(kind)
    if problem := app.unread_config():
        yield Diagnosis("config", "warn", problem)
    else:
        yield Diagnosis("config", "ok", str(app.home.config_file))


def _database(app: App) -> Iterator[Diagnosis]:
    db = app.home.db
    if fault := reindex.fault(db):
        reindex.empty(db)  # `_search` fills it
        yield Diagnosis("index", "warn", f"It was broken ({fault}), and is being rebuilt. Nothing was lost.")
    db.check()
    yield Diagnosis("database", "ok", str(db.path))


def _board(app: App) -> Iterator[Diagnosis]:
    if (path := app.home.lineage[-1] / "kanban.db").exists():
        with closing(Database(path)) as board:
            board.check()
        yield Diagnosis("board", "ok", str(path))


def _memory(app: App) -> Iterator[Diagnosis]:
    for path in [app.home.root / "SOUL.md", *layered(app.home, app.session()).values()]:
        if path.exists():
            try:
                file = read_text(path)
            except LamarckError as error:
                yield Diagnosis("memory", "fail", str(error))
            else:
                guess = f" seems to be {file.encoding}; UTF-8 would be certain" if file.guessed else ""
                yield Diagnosis("memory", "warn" if guess else "ok", f"{path}{guess}")


def _skills(app: App) -> Iterator[Diagnosis]:
    skills, skipped = Library(app.home).scan()
    yield Diagnosis("skills", "ok", f"{len(skills)} loaded")
    yield from (Diagnosis("skills", "warn", str(problem)) for problem in skipped)


def _search(app: App) -> Iterator[Diagnosis]:
    recall = Recall(Memory(app.home), Transcripts(app.home))
    recall.notes("doctor", app.session())
    yield Diagnosis("search", "ok", ", ".join(provider.name for provider in recall.providers))


def _sandbox(app: App) -> Iterator[Diagnosis]:
    if why := sandbox.unavailable():
        yield Diagnosis("sandbox", "warn", f"Tests and builds will ask first, because {why}.")
    else:
        yield Diagnosis("sandbox", "ok", "bubblewrap starts")


def _model(app: App) -> Iterator[Diagnosis]:
    model = _ready(load_model(app.home))
    yield Diagnosis("model", "ok", f"{model.endpoint.origin} at {model.endpoint.base_url}")
    if not app.args.offline:
        yield from check_model(model)


def _ready(model: RemoteModel) -> RemoteModel:
    if model.endpoint.preset.starts_server and (missing := local.problems(model.endpoint)):
        raise LamarckError(" ".join(missing))
    return model


def _fallbacks(app: App) -> Iterator[Diagnosis]:
    """A spare is first called during an outage, which is a bad time to find that it does not work."""
    for fallback in app.home.settings(RecoverySettings).fallbacks:
        for check in _guarded("fallback", _fallback(app, fallback)):
            yield replace(check, status="warn") if check.status == "fail" else check


def _fallback(app: App, fallback: Fallback) -> Iterator[Diagnosis]:
    model = _ready(RemoteModel(spare_endpoint(app.home, fallback)))
    yield Diagnosis("fallback", "ok", f"{model.endpoint.origin} at {model.endpoint.base_url}")
    if not app.args.offline:
        yield from (replace(check, name=f"its {check.name}") for check in check_model(model))


def _caps(app: App) -> Iterator[Diagnosis]:
    home = app.home
    if not (limits := list(caps(home.settings(BudgetSettings)))):
        return
    # The agent's own test, put to a call of almost no size that is never made.
    ledger = Ledger(home)
    budget.install(ledger)
    model, session = load_model(home), app.session()
    with Agent(model).span("agent", session):
        call = ledger.planned(Request("", (UserMessage("Hello"),)), model, session)
    for check in ledger.checks:
        check(call)
    yield from (Diagnosis("cap", "ok", f"{cap.amount(cap.limit)} a {cap.period}") for cap in limits)


def _channels(app: App) -> Iterator[Diagnosis]:
    for plug in enabled_channels(app.home):
        yield from _guarded(plug.name, _channel(app, plug))


def _channel(app: App, plug: EnabledChannel) -> Iterator[Diagnosis]:
    plug.connect(app.home)
    gateway = Presence(app.home).read()
    state = next((channel["state"] for channel in gateway["channels"] if channel["name"] == plug.name), "")
    if state:
        yield Diagnosis(plug.name, "fail" if state.startswith("down") else "ok", state)
    elif gateway["running"]:
        yield Diagnosis(plug.name, "warn", "The running gateway does not have it. Restart the gateway.")
    else:
        yield Diagnosis(
            plug.name, "ok", "It has a token and its extra. `lamarck gateway` will try the token."
        )


def _jobs(app: App) -> Iterator[Diagnosis]:
    jobs = Jobs(app.home)
    pending = jobs.unfinished()
    enabled = [job for job in pending if not job.paused]
    problems = [f"Job {number} cannot be read. {why}" for number, why in jobs.damaged.items()]
    problems += [
        f"The last run of job {job.id} failed. See `lamarck cron show {job.id}`."
        for job in pending
        if job.failures
    ]
    problems += filter(None, (unreachable(job, app.home) for job in enabled))
    if enabled and not is_ticking(jobs):
        problems.append(NO_TICKER)
    if enabled and not problems:
        yield Diagnosis("jobs", "ok", f"{len(enabled)} enabled")
    yield from (Diagnosis("jobs", "warn", problem) for problem in problems)


EXAMINATIONS: dict[str, Callable[[App], Iterator[Diagnosis]]] = {
    "home": _home,
    "config": _config,
    "database": _database,
    "board": _board,
    "memory": _memory,
    "skills": _skills,
    "search": _search,
    "sandbox": _sandbox,
    "model": _model,
    "fallback": _fallbacks,
    "cap": _caps,
    "channels": _channels,
    "jobs": _jobs,
}
