"""`lamarck permissions`: what would happen to a command, your rules and saved answers, and the log."""

import argparse
import os
from pathlib import Path, PurePath

from lamarck.cli.app import Actions, App, positive
from lamarck.cli.commands.config import save
from lamarck.cli.main import UsageError
from lamarck.cli.terminal.output import listing, say, say_json, table, warn
from lamarck.core.errors import LamarckError
from lamarck.core.messages import Json
from lamarck.guard.permissions.decisions import Decisions
from lamarck.guard.permissions.permissions import Permissions
from lamarck.guard.permissions.rules import PermissionSettings, Rule, Tier, Verdict
from lamarck.guard.permissions.shell_syntax import loose_commands
from lamarck.storage.sensitive import is_secret
from lamarck.storage.text import scrub

MEANING = {
    Tier.DENY: "refused, even with --yes",
    Tier.ASK: "runs if you say yes",
    Tier.SANDBOX: "runs unasked, with no network and only the workspace writable",
    Tier.ALLOW: "runs unasked",
}
ONLY_LOOKS = "runs unasked, with no network and the workspace read-only"
TIERS = [tier.name.lower() for tier in reversed(Tier)]
HOW_TO_ADD = "lamarck permissions add deny 'bash(git push)'"
RESTART = "Restart a running conversation or gateway to apply this."


def configure(parser: argparse.ArgumentParser) -> None:
    actions = Actions(parser)
    actions.add("explain", explain, json=True).add_argument("command", metavar="COMMAND", help="in quotes")
    actions.add("list", show_all, json=True)
    for action in (add, remove):
        command = actions.add(action.__name__, action)
        command.add_argument("tier", choices=TIERS, metavar="TIER", help=", ".join(TIERS))
        command.add_argument("rule", metavar="RULE", help="in quotes, such as 'bash(git push)'")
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
    for name in _missing_secrets(app.args.command, session.workspace) if verdict.tier < Tier.ASK else ():
        say(
            f"There is no file `{name}` here. If there were, it would be a secret file, and reading one asks."
        )
    return None


def _missing_secrets(command: str, workspace: Path) -> list[str]:
    """The gate passes these, because a word that names no file may be a pattern: `grep .env .gitignore`."""
    words = dict.fromkeys(word for words in loose_commands(command) for word in words[1:])
    missing = (word for word in words if "*" not in word and not os.path.lexists(workspace / word))
    return [word for word in missing if is_secret(PurePath(word))]


def show_all(app: App) -> None:
    """list your rules and saved answers"""
    rows: list[Json] = [
        {"id": None, "tier": rule.tier.name.lower(), "covers": rule.text, "workspace": "", "session": ""}
        for rule in app.home.settings(PermissionSettings).rules()
    ]
    rows += [{"tier": "allow"} | grant for grant in Decisions(app.home).grants()]
    shown = [row | {"id": row["id"] or "rule", "covers": _with_reach(row)} for row in rows]
    empty = app.hint(f"There are no rules and no saved answers. Add a rule: {HOW_TO_ADD}")
    listing(rows if app.args.json else shown, ["id", "tier", "covers"], as_json=app.args.json, if_empty=empty)


def add(app: App) -> None:
    """add one rule, and keep the others"""
    tier, text, rules = _rule_and_list(app)
    try:
        Rule.parse(Tier[tier.upper()], text)
    except ValueError as error:
        raise UsageError(f"{error}.") from None
    save(app.home, PermissionSettings, {tier: list(dict.fromkeys([*rules, text]))})
    warn(f"Added the {tier} rule {text}. {RESTART}")


def remove(app: App) -> None:
    """remove one rule"""
    tier, text, rules = _rule_and_list(app)
    if text not in map(str.strip, rules):
        raise LamarckError(f"There is no {tier} rule {text}. `lamarck permissions list` shows the rules.")
    save(app.home, PermissionSettings, {tier: [rule for rule in rules if rule.strip() != text]})
    warn(f"Removed the {tier} rule {text}. {RESTART}")


def _rule_and_list(app: App) -> tuple[str, str, list[str]]:
    """The list includes what a profile inherits, because its own list will replace its parent's."""
    rules = getattr(app.home.settings(PermissionSettings), app.args.tier)
    return app.args.tier, scrub(app.args.rule).strip(), rules


def revoke(app: App) -> None:
    """remove a saved answer"""
    Decisions(app.home).revoke(app.args.id)
    warn(f"Saved answer {app.args.id} is revoked. You will be asked again.")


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
