"""Lab 3's exercise: a rule-based plan for switching a service off.

Write `switch_off`, then run this file. It says what is still wrong. Nothing is run on your machine.
"""

import sys
from collections.abc import Iterator
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[2]))

from lamarck.demo.stage import grade
from lamarck.teamwork.planning.plans import Planned


def switch_off(message: str) -> list[Planned] | None:
    """For "stop and disable NAME" or "stop NAME and disable it": disable it, then stop it. Otherwise None.

    Disabling goes first, so that a reboot between the two steps cannot bring the service back. Leave ssh and
    sshd, with or without ".service", to the model, which can ask how the user means to log in afterwards.

    `lamarck.teamwork.planning.system_plans` has `NAME` and `named`. A step is
    `Planned(text, call("service_control", action=..., name=...))`, with `call` from
    `lamarck.models.scripted`.
    """
    raise NotImplementedError("switch_off")


CASES = {
    "stop and disable nginx": "nginx",
    "Please stop cups and disable it.": "cups",
    "stop and disable sshd": None,
    "stop and disable ssh.service": None,
    "don't stop and disable nginx": None,
    "stop and disable nginx after the backup": None,
    "stop and disable *": None,
}


def problems() -> Iterator[str]:
    for message, name in CASES.items():
        found = [step.call and (step.call.name, step.call.parsed()) for step in switch_off(message) or ()]
        actions = ("disable", "stop") if name else ()
        expected = [("service_control", {"action": action, "name": name}) for action in actions]
        if found != expected:
            yield f"{message!r} should give {expected or None}, not {found}."


if __name__ == "__main__":
    sys.exit(grade(problems()))
