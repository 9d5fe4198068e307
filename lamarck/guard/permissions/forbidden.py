"""The few commands that no answer can approve: those that wreck a machine, or rewrite the rules."""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from lamarck.guard.permissions.own_commands import is_the_users
from lamarck.guard.permissions.rules import Tier, Verdict, program_name

STARTS_LAMARCK = re.compile(r"python[\d.]* -m lamarck|(?:uv|poetry|pipx) run lamarck")
SYSTEM = re.compile(r"/+(?:bin|boot|dev|etc|home|lib|lib64|opt|root|sbin|usr|var|Users|System)?")
DISK = re.compile(r"/dev/(?:[shv]d[a-z]|xvd|nvme|mmcblk|r?disk|mapper/)")
FORK_BOMB = re.compile(r"(?<![\w:])([\w:]{1,30})\s?\(\)\s?\{\s?\1\s?\|\s?\1\s?&")
SWEEPING = {"rm": "-[a-zA-Z]*[rR].*|--recursive", "chmod": "-R", "chown": "-R"}
DISK_WRITERS = ("dd", "shred", "wipefs", "blkdiscard", "tee")


def forbidden(argv: Sequence[str], folders: Sequence[Path], *, surely: bool) -> Iterator[Verdict]:
    """`folders` are those that it may be in when it runs. Unless `surely`, `argv` may be no command."""
    name = program_name(argv[0])
    if STARTS_LAMARCK.fullmatch(" ".join([name, *argv[1:3]])):
        name, argv, surely = "lamarck", argv[2:], True
    if name == "lamarck" and is_the_users(argv[1:], surely=surely):
        reason = "speaks for the user, or changes what the agent may do, and is for the user to run"
    elif name in SWEEPING and _sweeps(argv, SWEEPING[name], folders):
        reason = "would wreck the system, or the user's whole folder"
    elif name.startswith("mkfs") or (name in DISK_WRITERS and any(map(_is_written_disk, argv))):
        reason = "would overwrite a disk"
    else:
        return
    yield Verdict(Tier.DENY, reason, " ".join(argv))


def _sweeps(argv: Sequence[str], recursive: str, folders: Sequence[Path]) -> bool:
    if not any(re.fullmatch(recursive, word) for word in set(argv)):
        return False
    targets = {
        os.path.normpath(folder / re.sub(r"(?:^|(?<=/))\*$", ".", word))
        for word in set(argv[1:])
        for folder in folders
        if word and not word.startswith("-")
    }
    return str(Path.home()) in targets or any(map(SYSTEM.fullmatch, targets))


def _is_written_disk(word: str) -> bool:
    return bool(DISK.match(word.removeprefix("of=")))
