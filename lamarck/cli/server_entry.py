"""The words of `lamarck mcp add`, which are those of `claude mcp add`, as an entry for mcp.json."""

import argparse
import json
import re
from pathlib import Path

from lamarck.cli.main import UsageError
from lamarck.core.messages import Json

USAGE = "%(prog)s [-s SCOPE] [-t TRANSPORT] [-e NAME=VALUE] [-H HEADER] NAME (URL | -- COMMAND [ARG ...])"
VARIABLE = re.compile(r"[A-Za-z_]\w*=")


def add_scope(parser: argparse.ArgumentParser) -> None:
    where = "user: everywhere (the default); local: only in this project; project: in its .mcp.json"
    parser.add_argument("-s", "--scope", choices=["user", "local", "project"], help=where)


def add_options(parser: argparse.ArgumentParser) -> None:
    add_scope(parser)
    parser.add_argument("-t", "--transport", choices=["stdio", "http", "sse"])
    parser.add_argument("-e", "--env", action="append", default=[], metavar="NAME=VALUE")
    parser.add_argument("-H", "--header", action="append", default=[], metavar="'NAME: VALUE'")
    parser.add_argument("--client-id", help="for a server at which you had to register a client")
    parser.add_argument("--callback-port", type=int, metavar="PORT", help="the port that you registered")


def from_words(args: argparse.Namespace, workspace: Path) -> tuple[str, Json]:
    """Options may stand anywhere before `--`. Without it, those that are not ours are the command's."""
    cut = args.words.index("--") if "--" in args.words else len(args.words)
    add_options(options := argparse.ArgumentParser("lamarck mcp add", add_help=False, allow_abbrev=False))
    words = options.parse_known_args(args.words[:cut], args)[1]
    while args.env and (more := next((word for word in words[:2] if VARIABLE.match(word)), None)):
        args.env.append(words.pop(words.index(more)))  # one -e may be followed by several
    if len(words := [*words, *args.words[cut + 1 :]]) < 2 or not words[0].strip():
        raise UsageError(
            "Give a name, and then a URL or a command: lamarck mcp add time -- uvx mcp-server-time"
        )
    name, target, *rest = words
    if target.startswith("-"):
        raise UsageError(f"{target.partition('=')[0]} is not an option. `lamarck mcp add --help` lists them.")
    if not all(map(VARIABLE.match, args.env)) or not all(":" in header for header in args.header):
        raise UsageError("Write a variable as -e NAME=VALUE, and a header as -H 'Name: value'.")
    entry: Json
    if args.transport in ("http", "sse") or (not args.transport and re.match(r"(?i)https?://", target)):
        if rest or args.env:
            raise UsageError("A URL takes no arguments and no -e. Give each header its own -H.")
        sign_in = {"clientId": args.client_id, "callbackPort": args.callback_port}
        entry = {
            "type": args.transport or ("sse" if target.rstrip("/").endswith("/sse") else "http"),
            "url": target,
            "headers": {
                key.strip(): value.strip() for key, value in (one.split(":", 1) for one in args.header)
            },
            "oauth": {key: value for key, value in sign_in.items() if value},
        }
    elif args.header or args.client_id:
        raise UsageError("-H and --client-id are for a URL. For a command, use -e NAME=VALUE.")
    else:
        command, *rest = (word if args.scope == "project" else _whole(word, workspace) for word in words[1:])
        entry = {"command": command, "args": rest, "env": dict(pair.split("=", 1) for pair in args.env)}
    return name, {key: value for key, value in entry.items() if value}


def from_json(text: str) -> Json:
    try:
        if isinstance(entry := json.loads(text), dict):
            return entry
    except (ValueError, RecursionError):
        pass
    raise UsageError("""Give one entry as JSON, such as '{"command": "uvx", "args": ["mcp-server-time"]}'.""")


def _whole(word: str, workspace: Path) -> str:
    """`server.py` means the file that is here now. The server will start in another folder."""
    is_path = word.strip("./") and re.search(r"[./]", word) and len(word) < 250 and "\0" not in word
    return str(workspace / word) if is_path and (workspace / word).exists() else word
