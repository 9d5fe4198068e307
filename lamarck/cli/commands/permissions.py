"""`lamarck permissions`: what would happen to a command, what has been allowed, and what was decided."""

import argparse

from lamarck.cli.app import Actions, App, positive
from lamarck.cli.terminal.output import listing, say, say_json, table, warn
from lamarck.core.messages import Json
from lamarck.guard.permissions.decisions import Decisions
from lamarck.guard.permissions.permissions import Permissions
from lamarck.guard.permissions.rules import PermissionSettings, Tier, Verdict

MEANING = {
    Tier.DENY: "refused, even with --yes",
    Tier.ASK: "runs if you say yes",
    Tier.SANDBOX: "runs unasked, with no network and only the workspace writable",
    Tier.ALLOW: "runs unasked",
}
ONLY_LOOKS = "runs unasked, with no network and the workspace read-only"


def configure(parser: argparse.ArgumentParser) -> None:
    actions = Actions(parser)
    actions.add("explain", explain, json=True).add_argument("command", metavar="COMMAND", help="in quotes")
    actions.add("list", show_all, json=True)
    actions.add("revoke", revoke).add_argument("id", type=positive, metavar="ID")
    actions.add("log", log, json=True).add_argument("--limit", type=positive, default=50, metavar="N")


def explain(app: App) -> None:
    """show how a shell command would be judged, without running it"""
    permissions, session = Permissions(app.home), app.session()
    verdict = permissions.here(permissions.judge_command(app.args.command, session), session)
    parts = [_row(part) for part in verdict.parts]
    if app.args.json:
        return say_json(_row(verdict) | {"parts": parts})
    meaning = ONLY_LOOKS if verdict.tier == Tier.SANDBOX and verdict.reads_only else MEANING[verdict.tier]
    say(f"{verdict.tier.name}: {meaning}. {verdict}.")
    if len(parts) > 1:
        say(
            "\n"
            + table([{"tier": f"{p.tier.name.lower()}", "why": p} for p in verdict.parts], ["tier", "why"])
        )
    return None


def show_all(app: App) -> None:
    """list your rules, and the yeses that you made to last"""
    rows: list[Json] = [
        {"id": None, "tier": rule.tier.name.lower(), "covers": rule.text, "workspace": "", "session": ""}
        for rule in app.home.settings(PermissionSettings).rules()
    ]
    rows += [{"tier": "allow"} | grant for grant in Decisions(app.home).grants()]
    shown = [row | {"id": row["id"] or "rule", "covers": _with_reach(row)} for row in rows]
    empty = (
        "There are no rules and no grants. Add a rule: lamarck config set permissions.deny 'bash(git push)'"
    )
    listing(rows if app.args.json else shown, ["id", "tier", "covers"], as_json=app.args.json, if_empty=empty)


def revoke(app: App) -> None:
    """take back a yes that you made to last"""
    Decisions(app.home).revoke(app.args.id)
    warn(f"Grant {app.args.id} is revoked. You will be asked again.")


def log(app: App) -> None:
    """list what the gate decided, newest first"""
    rows = Decisions(app.home).log(app.args.limit)
    columns = ["time", "tier", "outcome", "tool", "call"]
    listing(rows, columns, as_json=app.args.json, if_empty="The gate has decided nothing yet.")


def _row(verdict: Verdict) -> Json:
    return {"tier": verdict.tier.name.lower(), "subject": verdict.subject, "reason": verdict.reason}


def _with_reach(row: Json) -> str:
    span = f"conversation {row['session']}" if row["session"] else "always"
    return f"{row['covers']}  ({span}, in {row['workspace']})" if row["id"] else str(row["covers"])
