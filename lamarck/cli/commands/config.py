"""`lamarck config`. A value is checked before it is saved, and the file's comments are kept."""

import argparse
import difflib
import json
import re
import tomllib
from collections.abc import Mapping
from contextlib import suppress
from typing import get_origin

import tomlkit
from pydantic import ValidationError

from lamarck.cli.app import Actions, App
from lamarck.cli.main import UsageError
from lamarck.cli.terminal.output import listing, say, warn
from lamarck.core.errors import LamarckError
from lamarck.core.messages import Json
from lamarck.core.tools import explain
from lamarck.storage.config import Settings, read_config, table_of, where_secrets_go
from lamarck.storage.home import Home
from lamarck.storage.text import TextFile, read_text, scrub, write_atomically

ITEM = re.compile(r"(?:\([^)]*\)|\{[^}]*\}|[^,，、])+")  # the comma of `bash(cut -d,)` separates nothing


def configure(parser: argparse.ArgumentParser) -> None:
    actions = Actions(parser)
    actions.add("list", show_all, json=True)
    actions.add("get", get, json=True).add_argument("key", metavar="TABLE.KEY", nargs="?")
    setter = actions.add("set", set_value)
    setter.add_argument("key", metavar="TABLE.KEY")
    setter.add_argument("values", metavar="VALUE", nargs="*", help="for a list, several, or one with commas")
    actions.add("unset", unset).add_argument("key", metavar="TABLE.KEY")


def show_all(app: App, table: str | None = None) -> None:
    """list every setting"""
    rows = [
        {"key": f"{kind.table}.{name}", "value": value, "description": kind.model_fields[name].description}
        for kind in app.assembly().settings
        if table in (None, kind.table)
        for name, value in app.home.settings(kind).model_dump().items()
    ]
    shown = rows if app.args.json else [row | {"value": json.dumps(row["value"])} for row in rows]
    listing(shown, ["key", "value"], as_json=app.args.json, if_empty="")


def get(app: App) -> None:
    """print one setting"""
    if app.args.key in (None, *(kind.table for kind in app.assembly().settings)):
        return show_all(app, app.args.key)
    kind, name = _find(app)
    value = app.home.settings(kind).model_dump()[name]
    return say(value if isinstance(value, str) and not app.args.json else json.dumps(value))


def set_value(app: App) -> None:
    """change one setting"""
    app.args.key, equals, joined = app.args.key.partition("=")
    words = [scrub(word) for word in [joined] * bool(equals) + app.args.values]
    words = words[1:] if words[1:] and words[0] == "=" else words
    kind, name = _find(app)
    value = _as_meant(kind, name, words)
    try:
        checked = _beside_the_rest(kind, _table(app.home, kind), name, value)
    except ValidationError as error:
        raise LamarckError(f"[{kind.table}] {explain(error)}. Nothing was saved.") from None
    before, after = _table(app.home, kind).get(name), checked.model_dump(exclude_unset=True)[name]
    in_force = table_of(kind, app.home.config(), app.home.config_file).get(name)  # it may be a parent's
    save(app.home, kind, {name: after})
    try:
        app.open_home()
    except LamarckError as error:  # left like this, not even `config set` could put it right
        save(app.home, kind, {name: before})
        raise LamarckError(f"{error} Nothing was saved.") from None
    warn(f"Saved in {app.home.config_file}.")
    if isinstance(in_force, list) and isinstance(after, list) and any(one not in after for one in in_force):
        was = json.dumps(in_force, ensure_ascii=False, default=str)
        advice = " `lamarck permissions add` keeps the other rules." if kind.table == "permissions" else ""
        warn(app.hint(f"This replaced the whole list, which was {was}.{advice}"))


def _as_meant(kind: type[Settings], name: str, words: list[str]) -> object:
    """TOML, if that is what was typed. Otherwise text, or a list with no need of brackets or quotes."""
    wanted = kind.model_fields[name].annotation
    is_list = get_origin(wanted) is list
    if not words or (words[1:] and not is_list):
        raise UsageError(f"{kind.table}.{name} takes one value. Put quotes around one that has spaces.")
    if wanted is str:
        return words[0]
    with suppress(tomllib.TOMLDecodeError):
        value = tomllib.loads(f"value = {' '.join(words)}")["value"]
        if not is_list or isinstance(value, list):
            return value
        if isinstance(value, dict | str):
            return [value]
    if not is_list:
        return words[0]
    text = ",".join(words).strip()
    text = text[1:-1] if text[:1] + text[-1:] == "[]" else text
    if name == "allow_from":  # an id has no spaces, as a folder or a rule may
        text = ",".join(text.split())
    return [item for found in ITEM.findall(text) if (item := found.strip().strip("\"'“”"))]


def _beside_the_rest(kind: type[Settings], table: Json, name: str, value: object) -> Settings:
    """One key may limit another. But a key that is wrong by itself must not stop this one being set."""
    try:
        return kind.model_validate(table | {name: value})
    except ValidationError as error:
        wrong = {problem["loc"][0] for problem in error.errors() if problem["loc"]}
        return kind.model_validate({key: table[key] for key in table if key not in wrong} | {name: value})


def unset(app: App) -> None:
    """put one setting back to its default"""
    table, _, name = app.args.key.partition(".")
    kinds = [kind for kind in app.assembly().settings if kind.table == table]
    misspelt = kinds and name in _table(app.home, kinds[0])
    save(app.home, kinds[0] if misspelt else _find(app)[0], {name: None})


def save(home: Home, kind: type[Settings], values: Mapping[str, object]) -> None:
    """Change some keys of one table. None removes a key."""
    with home.writing():
        _table(home, kind)  # a file that we cannot understand is not ours to rewrite
        file = read_text(home.config_file) if home.config_file.exists() else TextFile("")
        document = tomlkit.parse(file.plain)
        table: Json = document.setdefault(kind.table, tomlkit.table())
        for name, value in values.items():
            if value is None:
                table.pop(name, None)
            else:
                table[name] = value
        write_atomically(
            home.config_file, file.encode_or_widen(document.as_string().replace("\n", file.newline))
        )


def _table(home: Home, kind: type[Settings]) -> Json:
    return table_of(kind, read_config(home.config_file), home.config_file)


def _find(app: App) -> tuple[type[Settings], str]:
    known = {
        f"{kind.table}.{name}": (kind, name) for kind in app.assembly().settings for name in kind.model_fields
    }
    if app.args.key not in known:
        raise UsageError(
            f"There is no setting {app.args.key!r}. {_advice(app.args.key, list(known), app.home)}"
        )
    return known[app.args.key]


def _advice(key: str, known: list[str], home: Home) -> str:
    if where := where_secrets_go(key, home.config_file):
        return where
    if key.isupper():
        return f"A variable goes in {home.root / '.env'}, as {key}=value."
    table, _, name = key.lower().partition(".")
    near = difflib.get_close_matches(key.lower(), known, 1, 0.85)
    near = near or [
        each for each in known if each.startswith(f"{table}.") or each.endswith(f".{name or table}")
    ]
    return f"Did you mean {', '.join(near)}?" if near else "`lamarck config list` shows them all."
