"""A restore never widens access. Where a backup and the home differ, the narrower of the two holds.

This is done to the unpacked backup, before it moves in. Each function yields what it did not let back. A home
that has never stored a kind of right has no say about it, so a backup restored on a new machine is whole.
"""

import sqlite3
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import tomlkit

from lamarck.core.errors import LamarckError
from lamarck.core.messages import Json
from lamarck.guard.hooks import trust
from lamarck.guard.permissions import decisions
from lamarck.insights.budget import BudgetSettings
from lamarck.service.channels.http import TOKEN
from lamarck.service.channels.settings import HttpSettings
from lamarck.service.gateway.people import People
from lamarck.service.gateway.revoking import Revocation
from lamarck.service.gateway.settings import GatewaySettings
from lamarck.service.gateway.supervisor import CHANNELS
from lamarck.storage.config import Environment, read_config
from lamarck.storage.home import Home
from lamarck.storage.text import read_text, write_atomically

Rows = list[sqlite3.Row] | None  # a table of the home as it is now. None if it has no such table


def _in_both(then: list[Any], now: list[Any]) -> list[Any]:
    return now if "*" in then else [entry for entry in then if entry in now or "*" in now]


def _in_either(then: list[Any], now: list[Any]) -> list[Any]:
    return then + [entry for entry in now if entry not in then]


def _lower_cap(then: float, now: float) -> float:
    return min(then, now) or max(then, now)  # 0 is no cap


# Each setting that gives or withholds access: how to take the narrower of two values, and its default.
SETTINGS: dict[str, tuple[Callable[[Any, Any], Any], Any]] = {
    **{f"{channel}.enabled": (min, False) for channel in CHANNELS},
    **{f"{channel}.allow_from": (_in_both, []) for channel in CHANNELS},
    "http.allow_from": (_in_both, HttpSettings.model_fields["allow_from"].default),
    "http.host": (lambda then, now: now, HttpSettings.model_fields["host"].default),
    "gateway.guest_tools": (_in_both, GatewaySettings.model_fields["guest_tools"].default),
    **{
        f"budget.{name}": (_lower_cap, field.default)
        for name, field in BudgetSettings.model_fields.items()
        if "guest" in name
    },
    "permissions.allow": (_in_both, []),
    "permissions.sandbox": (_in_both, []),
    "permissions.ask": (_in_either, []),
    "permissions.deny": (_in_either, []),
    "hooks.pre_tool_use": (_in_either, []),
    "tools.allow": (_in_both, ["*"]),
    "tools.deny": (_in_either, []),
    "web.trusted_hosts": (_in_both, []),
    "web.private_hosts": (_in_both, []),
    "mcp.trust_read_only": (_in_both, []),
    "extension.upgrades": (min, False),
}


def settings(file: Path, present: Path, *, in_use: bool) -> Iterator[str]:
    """`in_use` is False for a home that has only been set up, where a missing table was never taken out."""
    try:
        old, new = read_config(file), read_config(present)
    except LamarckError:  # a ruined file is what a restore is for
        return
    changes = {}
    for key, (narrower, default) in SETTINGS.items() if present.exists() else ():
        table, name = key.split(".")
        then, now = _value(old, key, default), _value(new, key, default)
        if then == now or not (in_use or table in new):
            continue
        if "profile" in new and table not in CHANNELS and None in (then, now):
            value = now  # one of the two is inherited, and the parent has been narrowed for itself
        else:
            then = default if then is None else then
            value = narrower(then, default if now is None else now)
        if value != then:
            changes[table, name] = value
            yield f"{key} is {'inherited' if value is None else value}. The backup has {then or 'none'}."
    if changes:
        document: Json = tomlkit.parse(read_text(file).plain if file.exists() else "")
        for (table, name), value in changes.items():
            document.setdefault(table, {}).pop(name, None)
            if value is not None:
                document[table][name] = value
        write_atomically(file, tomlkit.dumps(document).encode())


def _value(config: Json, key: str, default: object) -> Any:
    table, name = key.split(".")
    value = config[table].get(name) if isinstance(config.get(table), dict) else None
    value = float(value) if type(value) is int and type(default) is float else value
    return value if type(value) is type(default) else None


def shared_token(file: Path, present: Path) -> Iterator[str]:
    then, now = (Environment(path, process={}).get(TOKEN) for path in (file, present))
    if then and now and then != now:
        lines = [line for line in read_text(file).plain.splitlines() if then not in line]
        lines += [line for line in read_text(present).plain.splitlines() if TOKEN in line]
        write_atomically(file, "\n".join([*lines, ""]).encode())
        yield f"{TOKEN} has been changed since, and keeps its new value."


def people(home: Home, present: Rows, revoked: set[str]) -> Iterator[str]:
    """`revoked` is all there is to go by when the home's database is gone or damaged."""
    backed_up, withdrawal = People(home, {}), Revocation(home)
    standing = {row["account"]: dict(row) for row in present or ()}
    for account, role in home.db.run("SELECT account, role FROM people"):
        if present is None and account not in revoked:
            continue
        now = standing.get(account, {})
        if now.get("role") in (role, "owner"):
            token = now.get("token") if role == "owner" else None
            home.db.run("UPDATE people SET token = ? WHERE account = ?", token, account)
            continue
        backed_up.remove(account)
        withdrawal.of(account, was_linked=role == "owner")
        if now:
            backed_up.admit(account, "guest", now["name"])
        yield f"{account} is not {'linked' if now else 'let in'} again, and its jobs are disabled."
    for account in revoked - standing.keys():  # a guest by allow_from has no row, but may have jobs
        withdrawal.of(account, was_linked=False)
    home.db.run("DELETE FROM pairings")


def folders(home: Home, present: Rows) -> Iterator[str]:
    home.db.migrate("trust", trust.MIGRATIONS)
    for row in _drop_unless_present(home, "trusted", ("folder", "fingerprint"), present):
        yield f"{row['folder']} is not trusted again."


def grants(home: Home, present: Rows) -> Iterator[str]:
    home.db.migrate("permissions", decisions.MIGRATIONS)
    for row in _drop_unless_present(home, "permission_grants", ("digest", "workspace", "session"), present):
        yield f"You will be asked again about {row['covers']}."


def _drop_unless_present(home: Home, table: str, key: tuple[str, ...], present: Rows) -> list[sqlite3.Row]:
    standing = {tuple(row[column] for column in key) for row in present or ()}
    rows = [] if present is None else home.db.run(f"SELECT rowid AS number, * FROM {table}")
    dropped = [row for row in rows if tuple(row[column] for column in key) not in standing]
    for row in dropped:
        home.db.run(f"DELETE FROM {table} WHERE rowid = ?", row["number"])
    return dropped
