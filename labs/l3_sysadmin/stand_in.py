"""A simulated pacman and systemctl, whose state is one JSON file: stand_in.py FILE PROGRAM ARGUMENT...

They know only what the lab needs. Like the real ones, they take whatever starts with a dash for an option
until `--`, and systemctl takes a name for a pattern.
"""

import json
import sys
from fnmatch import filter as matching
from pathlib import Path

Machine = dict[str, list[str]]


def pacman(machine: Machine, options: list[str], names: list[str]) -> int:
    for name in names:
        if name not in machine["installed" if "-Qi" in options else "available"]:
            sys.exit(f"error: package '{name}' was not found")
        if "-S" in options:
            machine["installed"] = sorted({*machine["installed"], name})
        print(f"installing {name}..." if "-S" in options else f"Name : {name}")
    return 0


def systemctl(machine: Machine, options: list[str], words: list[str]) -> int:
    action, pattern = words[0], words[1].removesuffix(".service")
    if not (names := matching(machine["installed"], pattern)):
        print(f"Unit {words[1]} could not be found.")
        return 4
    if action == "status":
        print(f"{words[1]}: {'active' if names[0] in machine['running'] else 'inactive'}")
        return 0 if names[0] in machine["running"] else 3
    state = "enabled" if action in ("enable", "disable") else "running"
    others = set(machine[state]) - set(names)
    machine[state] = sorted(others if action in ("stop", "disable") else others | set(names))
    return 0


def main(file: str, program: str, *arguments: str) -> int:
    end = arguments.index("--") if "--" in arguments else len(arguments)
    options = [word for word in arguments[:end] if word.startswith("-")]
    words = [word for word in arguments[:end] if word not in options] + list(arguments[end + 1 :])
    machine = json.loads(Path(file).read_text())
    code = {"pacman": pacman, "systemctl": systemctl}[program](machine, options, words)
    Path(file).write_text(json.dumps(machine))
    return code


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
