"""`lamarck cron`: scheduled jobs.

This is the owner's own terminal. It sees every scope's jobs, and the limits on the agent's tool do not apply.
"""

import argparse
import re

from lamarck.cli.app import Actions, App, positive
from lamarck.cli.main import UsageError
from lamarck.cli.terminal.output import listing, say, say_json, warn
from lamarck.core.errors import LamarckError
from lamarck.core.messages import Json
from lamarck.service.cron import schedule
from lamarck.service.cron.jobs import Job, Jobs, check_grants
from lamarck.service.cron.pruning import prune
from lamarck.service.cron.runs import Runs
from lamarck.service.cron.ticker import NO_TICKER, is_ticking, run_now, unreachable
from lamarck.service.gateway.supervisor import CHANNELS
from lamarck.storage.text import scrub

COLUMNS = ["id", "state", "schedule", "next", "last", "target", "prompt"]
MAX_COUNT = 10_000
ZONE_HELP = "an IANA zone; yours, if left out"
NEEDS_QUOTES = (
    "That is not a schedule. Put it in quotes, or the shell replaces each * with file names: "
    "lamarck cron next '0 9 * * 1-5'"
)


def configure(parser: argparse.ArgumentParser) -> None:
    actions = Actions(parser)
    adder = actions.add("add", add, json=True)
    adder.add_argument("when", metavar="WHEN", help=schedule.FORMS)
    adder.add_argument("prompt", metavar="PROMPT", help="what the agent is to do")
    adder.add_argument("--tz", default="", metavar="ZONE", help=ZONE_HELP)
    adder.add_argument("--to", default="", metavar="CHANNEL:CHAT", help="the chat that gets the output")
    adder.add_argument(
        "--catch-up", choices=["once", "skip"], default="once", help="what to do after a missed time (once)"
    )
    adder.add_argument(
        "--allow", action="append", default=[], metavar="TOOL", help="one more tool, to be used unasked"
    )
    actions.add("list", show_all, json=True)
    for action in (show, enable, disable, run, remove):
        command = actions.add(action.__name__, action, json=action is show)
        command.add_argument("id", type=positive, metavar="ID")
    actions.add("status", status, json=True)
    times = actions.add("next", next_times, json=True)
    times.add_argument("when", metavar="EXPR", nargs="+", help=schedule.FORMS)
    times.add_argument("--tz", default="", metavar="ZONE", help=ZONE_HELP)
    times.add_argument("--after", metavar="ISO", help="now, if left out")
    times.add_argument("--count", type=positive, default=5, metavar="N", help="how many (5)")


def jobs_of(app: App) -> Jobs:
    Runs(jobs := Jobs(app.home)).recover_all()
    return jobs


def as_row(jobs: Jobs, job: Job) -> Json:
    last = Runs(jobs).of(job.id, limit=1)
    return job.model_dump(exclude={"timing", "made", "due"}) | {
        "schedule": job.timing,
        "tools": job.tools.split(),
        "state": job.state,
        "next": job.next,
        "last": last[0].state if last else "",
    }


def all_rows(jobs: Jobs) -> list[Json]:
    rows = [as_row(jobs, job) for job in jobs.all()]
    return rows + [dict.fromkeys(COLUMNS, "") | {"id": n, "state": "unreadable"} for n in jobs.damaged]


def add(app: App) -> None:
    """schedule a prompt"""
    args = app.args
    if args.to and not re.fullmatch(r"[\w-]{1,40}:\S{1,200}", args.to):
        raise UsageError("--to takes CHANNEL:CHAT, such as telegram:42. /whoami in a chat shows its name.")
    if args.to and (channel := args.to.partition(":")[0]) not in CHANNELS:
        raise UsageError(f"There is no channel {channel}. The channels are {', '.join(CHANNELS)}.")
    if args.allow:
        _check_tools(app, args.allow)
    jobs = Jobs(app.home)
    when, prompt, target = scrub(args.when), scrub(args.prompt), scrub(args.to)
    job = jobs.draft(
        when, prompt, app.session(), zone=args.tz, target=target, catch_up=args.catch_up, allow=args.allow
    )
    _report(app, jobs, jobs.add(job).id, as_json=args.json)


def _check_tools(app: App, names: list[str]) -> None:
    from lamarck.cli.turns import configured_model

    with app.assembly().build(app.home, configured_model(app)) as agent:
        try:
            check_grants(names, agent.tools)
        except LamarckError as error:
            raise UsageError(str(error)) from None


def show_all(app: App) -> None:
    """list the jobs"""
    listing(all_rows(jobs_of(app)), COLUMNS, as_json=app.args.json, if_empty="There are no jobs.")


def show(app: App) -> None:
    """show a job and the output of its latest runs"""
    jobs = jobs_of(app)
    job = jobs.get(app.args.id)
    row = as_row(jobs, job)
    runs = [
        {"id": r.id, "time": job.schedule.show(r.time), "state": r.state, "delivery": r.delivery}
        | {"output": r.output}
        for r in Runs(jobs).of(job.id)
    ]
    if app.args.json:
        say_json(row | {"runs": runs})
        return
    for name, value in (row | {"tools": job.tools}).items():
        if value:
            say(f"{name:10} {value}")
    for one in runs:
        say("\nrun {id}  {time}  {state}  {delivery}".format_map(one).rstrip())
        if one["output"]:
            say(str(one["output"]))


def enable(app: App) -> None:
    """let a job run again, from its next time"""
    jobs = Jobs(app.home)
    jobs.enable(app.args.id)
    _report(app, jobs, app.args.id)


def disable(app: App) -> None:
    """keep a job, but do not run it"""
    jobs = Jobs(app.home)
    jobs.disable(app.args.id)
    _report(app, jobs, app.args.id)


def run(app: App) -> None:
    """run a job now, and print its output"""
    from lamarck.cli.turns import configured_model

    jobs = Jobs(app.home)
    jobs.get(app.args.id)  # before a missing model can be blamed
    with app.assembly().build(app.home, configured_model(app)) as agent:
        done = run_now(agent, jobs, app.args.id)
        if done.delivery == "waiting" and not is_ticking(jobs):
            warn(app.hint("warning: its chat will get this when `lamarck gateway` is next running."))
    if done.state in ("ok", "partial"):
        say(done.output)
    elif done.state == "silent":
        warn("It had nothing to report.")
    else:
        raise LamarckError(f"Job {done.job}: {done.state}. {done.output}")


def remove(app: App) -> None:
    """delete a job and its kept output"""
    Jobs(app.home).remove(app.args.id)
    prune(app.home)
    say(f"Job {app.args.id} removed.")


def status(app: App) -> None:
    """say whether a scheduler is running, and what needs attention"""
    jobs = jobs_of(app)
    rows, runs = all_rows(jobs), Runs(jobs)
    soonest = min((job for job in jobs.all() if job.next), key=lambda job: job.due or 0, default=None)
    facts: Json = {"ticker": is_ticking(jobs), "next": soonest.next if soonest else ""}
    for state in ("enabled", "disabled", "unreadable"):
        facts[state] = sum(row["state"] == state for row in rows)
    facts["undelivered"] = len(runs.all(delivery=("waiting", "expired")))
    facts["troubled"] = [row["id"] for row in rows if row["last"] not in ("", "ok", "silent", "running")]
    if app.args.json:
        say_json(facts)
        return
    facts = {
        "scheduler": "running" if facts.pop("ticker") else "not running: start `lamarck gateway`"
    } | facts
    facts["troubled"] = ", ".join(f"job {number}" for number in facts["troubled"])
    say("\n".join(f"{name:12} {value}" for name, value in facts.items() if value != ""))


def next_times(app: App) -> None:
    """print the times at which a schedule would fire"""
    args = app.args
    if args.count > MAX_COUNT:
        raise UsageError(f"--count may be {MAX_COUNT:,} at most.")
    zone = schedule.zone_named(args.tz or schedule.users_zone(app.home))
    try:
        after = schedule.instant(args.after, zone) if args.after else int(app.home.now().timestamp())
    except ValueError:
        raise UsageError("--after takes an ISO time from 1971 to 8999, such as 2030-01-31T09:00.") from None
    try:
        plan = schedule.parse(" ".join(args.when), zone.key, after)
    except LamarckError:
        if args.when[1:]:
            raise UsageError(NEEDS_QUOTES) from None
        raise
    rows = [{"time": plan.show(moment)} for moment in plan.upcoming(after, args.count)]
    listing(rows, ["time"], as_json=args.json, if_empty="It has no time to come.")


def _report(app: App, jobs: Jobs, number: int, *, as_json: bool = False) -> None:
    job = jobs.get(number)
    if as_json:
        say_json(as_row(jobs, job))
    else:
        say(f"Job {job.id} is {job.state}." + (job.next and f" It next runs at {job.next}."))
    if job.next and not is_ticking(jobs):
        warn(jobs.home.hint(f"warning: {NO_TICKER}"))
    if job.next and (problem := unreachable(job, jobs.home)):
        warn(f"warning: {problem}")
