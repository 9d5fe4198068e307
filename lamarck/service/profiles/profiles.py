"""A profile is a whole home, in `profiles/NAME/` of the main one.

No store has a profile column and no query has a profile filter, so none can forget one. Every mechanism
already takes its paths from the `Home` that it is given, and here it is given another. There is no current
profile either: one process can hold several open.
"""

import re
import secrets
import shutil
from contextlib import suppress
from pathlib import Path

from filelock import FileLock, Timeout
from pydantic import Field

from lamarck.core.errors import LamarckError
from lamarck.core.messages import Json
from lamarck.guard.hooks.trust import admit_dotenv
from lamarck.storage.config import Settings, parse_table, read_config
from lamarck.storage.database import is_open
from lamarck.storage.home import Home, Profile
from lamarck.storage.text import write_atomically

MAIN = "main"
NAME = re.compile(r"[a-z0-9][a-z0-9_-]{0,39}")  # no capitals: on some disks Work and work are one folder
MAX_DEPTH = 8


class ProfileSettings(Settings):
    table = "profile"
    parent: str = Field(MAIN, description="The profile whose settings this one inherits. Ignored in main.")


def choose(main: Home, name: str | None) -> Home:
    """The home for `--profile`, or failing that for LAMARCK_PROFILE."""
    admit_dotenv(main)
    name = main.env.get("LAMARCK_PROFILE") if name is None else name
    return main if name is None else open_profile(main, name)


def open_profile(main: Home, name: str) -> Home:
    from lamarck.service.profiles import inheritance  # someone who has no profiles does not wait for this

    folders = [folder_of(main, ancestor) for ancestor in ancestry(main, name)]

    def inherited() -> Json:
        return inheritance.as_tables(inheritance.resolve(folders)) if folders[1:] else {}

    home = main.beside(folders[0], Profile(name, folders[1:], inherited))
    admit_dotenv(home)  # each profile has its own list of trusted folders
    if name != MAIN:
        inheritance.hand_down_keys(home.env, folders)
    return home


def names(main: Home) -> list[str]:
    """A link is not a profile: it could lead to another's folder, which `delete` would then empty."""
    folders = (path for path in (main.root / "profiles").glob("*") if path.is_dir() and not path.is_symlink())
    return [MAIN, *sorted(f.name for f in folders if NAME.fullmatch(f.name) and f.name != MAIN)]


def folder_of(main: Home, name: str) -> Path:
    """A name becomes a path only once it has been found among the folders that are there."""
    if name not in (known := names(main)):
        raise LamarckError(
            f"There is no profile {name[:80]!r}. The profiles are {', '.join(known)}. "
            "`lamarck profile create NAME` makes one."
        )
    return main.root if name == MAIN else main.root / "profiles" / name


def parent_of(main: Home, name: str) -> str:
    file = folder_of(main, name) / "config.toml"
    return "" if name == MAIN else parse_table(ProfileSettings, read_config(file), file).parent


def ancestry(main: Home, name: str) -> list[str]:
    """`name`, its parent, and so on up to the main home."""
    chain = [name]
    while chain[-1] != MAIN:
        parent = parent_of(main, chain[-1])
        if problem := _wrong_with(chain, parent, names(main)):
            file = folder_of(main, chain[-1]) / "config.toml"
            raise LamarckError(f"{problem}: {' -> '.join([*chain, parent[:80]])}. Change parent in {file}.")
        chain.append(parent)
    return chain


def _wrong_with(chain: list[str], parent: str, known: list[str]) -> str:
    if parent in chain:
        return "Profiles cannot inherit in a circle"
    if parent not in known:
        return "A parent is missing"
    return f"A profile may have at most {MAX_DEPTH} ancestors" if len(chain) > MAX_DEPTH else ""


def create(main: Home, name: str, parent: str = MAIN, settings: Json | None = None) -> Path:
    import tomlkit

    if not NAME.fullmatch(name):
        raise LamarckError(
            f"{name[:80]!r} cannot be a profile's name. Use up to 40 lowercase letters, digits, - and _, "
            "starting with a letter or a digit."
        )
    folder = main.root / "profiles" / name
    with main.writing():  # `delete` holds it too, so the parent cannot go in between
        if name == MAIN or folder.exists() or folder.is_symlink():
            raise LamarckError(f"There is already a profile called {name}. Choose another name.")
        if len(ancestry(main, parent)) > MAX_DEPTH:
            raise LamarckError(f"A profile may have at most {MAX_DEPTH} ancestors. Choose another parent.")
        folder.parent.mkdir(mode=0o700, exist_ok=True)
        draft = _out_of_sight(folder)  # a profile without its config.toml would run on its parent's model
        draft.mkdir(mode=0o700)
        text = tomlkit.dumps({"profile": {"parent": parent}} | (settings or {}))
        write_atomically(draft / "config.toml", text.encode())
        return draft.rename(folder)


def clone(main: Home, source: str, name: str) -> Path:
    """A sibling of `source`. It is given a copy of what a child would have inherited from it, but no keys."""
    from lamarck.service.profiles.inheritance import as_tables, heritable, own_layer

    settings = as_tables(heritable(own_layer(folder_of(main, source)), main.root))
    return create(main, name, parent_of(main, source) or MAIN, settings)


def check_deletable(main: Home, name: str) -> Path:
    folder = folder_of(main, name)
    if name == MAIN:
        raise LamarckError("The main home holds all the profiles, and cannot be deleted this way.")
    if heirs := ", ".join(_children(main, name)):
        raise LamarckError(f"{name} is the parent of {heirs}. Delete those first, or change profile.parent.")
    if gateway_is_running(folder):
        raise LamarckError(f"{name} has a gateway running. First `lamarck --profile {name} gateway stop`.")
    if is_open(folder / "state.db"):
        raise LamarckError(f"{name} is in use, perhaps by a chat in another terminal. End that first.")
    return folder


def delete(main: Home, name: str) -> None:
    with main.writing():
        folder = check_deletable(main, name)
        doomed = folder.rename(_out_of_sight(folder))  # at once, so that nobody opens half a profile
    shutil.rmtree(doomed)


def gateway_is_running(folder: Path) -> bool:
    """Asks only the lock, so that a profile whose database is damaged can still be listed and deleted."""
    try:
        with FileLock(folder / "gateway.lock").acquire(timeout=0.1):
            return False
    except Timeout:
        return True


def _children(main: Home, name: str) -> list[str]:
    children = []
    for other in names(main):
        with suppress(LamarckError):  # one broken config.toml must not make every profile undeletable
            if other != name and parent_of(main, other) == name:
                children.append(other)
    return children


def _out_of_sight(folder: Path) -> Path:
    return folder.with_name(f".{folder.name}-{secrets.token_hex(4)}")
