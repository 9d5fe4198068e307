"""Which files hold secrets, and which are later obeyed by git, a shell, an editor or Lamarck.

These are the only two lists of their kind. The file tools, search, the shell judge, the sandbox, skills and
backups all ask here, so no file is secret to one of them and plain to another. A name counts at any depth,
and in any letter case, since macOS ignores case.
"""

import os
import re
from collections.abc import Callable
from fnmatch import translate
from pathlib import Path, PurePath
from string import ascii_lowercase

DOTENV = ".env .env.* .env-* .env_* .env~ .envrc .envrc.*"
SECRET = (
    f"{DOTENV} *.env *.env.local *.env.bak .flaskenv .dev.vars .secrets *.secret "
    ".netrc _netrc .pgpass .my.cnf .pypirc .htpasswd "
    ".git-credentials .vault-token .s3cfg .boto .dockercfg kubeconfig *.kubeconfig "
    "id_rsa* id_dsa* id_ecdsa* id_ed25519* *.key *.p8 *.p12 *.pfx *.ppk *.jks *.keystore *.kdbx "
    "*.tfstate *.tfstate.backup terraform.tfvars secret*.tfvars "
    "credentials credentials.json credentials.toml credentials.yaml credentials.yml .credentials.json "
    "credentials.ini credentials.csv credentials.txt *_credentials.json *-credentials.json secrets.txt "
    "secrets.json secrets.toml secrets.yaml secrets.yml "
    "client_secret*.json service-account*.json service_account*.json serviceaccount*.json "
    "lamarck-????????-??????.zip"  # a backup
)
SECRET_FOLDERS = ".ssh .aws .azure .gnupg .kube .secrets"
NOT_SECRET = "*.example *.sample *.template *.dist *.pub example.env sample.env template.env"
# Files with these names are often harmless and needed, such as a list of certificates. Their text decides.
SECRET_IF_IT_HOLDS = {
    "*.pem": rb"PRIVATE KEY|\A(?![\s\S]*-----BEGIN)",
    ".npmrc .yarnrc .yarnrc.yml": rb"(?i)(?:_auth|authToken|authIdent|_password)\W*?[=: ]\s*[\"']?[^\s$\"']",
    ".docker/config.json": rb'"auth"',
}
GIT_CREDENTIAL = rb"(?i)(?<=://)[^/@\s]*:[^/@\s]+@|(?<=://)[\w-]{20,}@|(?<=authorization:)[^\n\"]+"
# Installed packages are public, and need their own files, such as a test's key, in order to work.
PACKAGES = frozenset(("node_modules", "site-packages", "dist-packages"))
MAX_SNIFFED_BYTES = 1024 * 1024

OWN_SETTINGS = ".lamarck .mcp.json"  # a workspace's hooks and servers
OBEYED = (
    f"{OWN_SETTINGS} {DOTENV} agents.md agents.override.md claude.md claude.local.md .claude .agents .vscode "
    "gemini.md hermes.md .hermes.md .cursorrules .cursor copilot-instructions.md "
    ".git .gitconfig .gitattributes .gitmodules .githooks .husky .pre-commit-config.yaml lefthook.yml "
    ".lefthook.yml .direnv mise.toml .mise.toml .ssh .profile .bashrc .bash_profile .bash_login .bash_logout "
    ".bash_aliases .zshrc .zshenv .zprofile .zlogin config.fish"
)


def _matching(patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(map(translate, patterns.split())), re.IGNORECASE)


_SECRET, _SECRET_FOLDER, _NOT_SECRET = map(_matching, (SECRET, SECRET_FOLDERS, NOT_SECRET))
_DOTENV, _OBEYED, _OWN_SETTINGS = map(_matching, (DOTENV, OBEYED, OWN_SETTINGS))
_BY_TEXT = {name: text for names, text in SECRET_IF_IT_HOLDS.items() for name in names.split()}
# One quick test for a walk over many files: no other name can be secret or obeyed by itself.
NOTABLE = _matching(" ".join([SECRET, SECRET_FOLDERS, OBEYED, *(PurePath(name).name for name in _BY_TEXT)]))


def is_secret(path: PurePath) -> bool:
    """Whether `path`, or the file that it links to, usually holds keys or passwords.

    A `PurePath`, such as a name in an archive, is judged by its name alone.
    """
    if not isinstance(path, Path):
        return _has_secret_name(path)
    if os.path.isdir(path):  # noqa: PTH112 (this one never raises). `.env` is also a name for a virtualenv
        return any(map(_SECRET_FOLDER.match, (*path.parts, *Path(os.path.realpath(path)).parts)))
    spellings = {path, Path(os.path.realpath(path))} if os.path.lexists(path) else {path}
    return any(_has_secret_name(one) or _has_secret_text(one) for one in spellings)


def was_secret(path: Path, history: Callable[[Path], bytes]) -> bool:
    """Whether any version of it is. `history` is asked only about a file whose text decides."""
    telling = _telling_text(path)
    return is_secret(path) or bool(telling and (text := history(path)) and re.search(telling, text))


def is_obeyed(relative: PurePath) -> bool:
    """Whether a path in a workspace has, or lies under, a name that programs obey without asking."""
    return any(_OBEYED.match(part) and not _NOT_SECRET.match(part) for part in relative.parts)


def is_own_setting(relative: PurePath) -> bool:
    return any(map(_OWN_SETTINGS.match, relative.parts))


def is_git_config(path: PurePath) -> bool:
    parts = [part.lower() for part in path.parts]
    return parts[-1:] == [".gitconfig"] or (
        parts[-1:] == ["config"] and any(p.endswith(".git") for p in parts)
    )


def git_attributes() -> str:
    """The same names for git, marked as files whose changes it must not print."""
    secret = [*SECRET.split(), *(f"**/{name}" for name in _BY_TEXT)]
    secret += [f"**/{name}/**" for name in SECRET_FOLDERS.split()]
    rows = [*((name, "-diff") for name in secret), *((name, "!diff") for name in NOT_SECRET.split())]
    either_case = str.maketrans({letter: f"[{letter}{letter.upper()}]" for letter in ascii_lowercase})
    return "".join(f"{name.translate(either_case)} {how}\n" for name, how in rows)


def _has_secret_name(path: PurePath) -> bool:
    names = _SECRET if PACKAGES.isdisjoint(path.parts) else _DOTENV
    named = names.match(path.name) or any(map(_SECRET_FOLDER.match, path.parts))
    return bool(named) and not _NOT_SECRET.match(path.name)


def _telling_text(path: Path) -> bytes | None:
    if not NOTABLE.match(path.name):
        return None
    end = PurePath(PurePath(*path.parts[-2:]).as_posix().lower())
    return next((text for name, text in _BY_TEXT.items() if end.match(name)), None)


def _has_secret_text(path: Path) -> bool:
    telling = GIT_CREDENTIAL if is_git_config(path) else _telling_text(path)
    if telling is None or not os.path.isfile(path):  # noqa: PTH113
        return False
    try:
        with path.open("rb") as file:
            return bool(re.search(telling, file.read(MAX_SNIFFED_BYTES)))
    except OSError:
        return True
