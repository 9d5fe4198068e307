"""What the tests of the chapters share.

Each chapter has a file `test_<its folder>.py` here. Beside tests of its own, it gives `test_chapters.py`:

    fails(stage)       runs the README's opening scenario on the chapter's `build`; True if the failure occurs
    OFF                replacements for names in the script that switch its mechanism off
    CASES              one table of cases, for the script and for the package
    on_script(given, stage), on_package(given, folder)      what each of the two makes of a case
    SUGGESTED          for each of the chat's three suggestions, text that typing it must print
    IN_CHINESE         the three as the translation prints them, each with text that typing it must print
"""

from dataclasses import dataclass
from typing import Any

import llm
from terminal import Stage


@dataclass(frozen=True)
class Case:
    """The script and the package agree."""

    name: str
    given: Any
    expected: Any


@dataclass(frozen=True)
class Break:
    """They differ. The name is the bold sentence that opens a paragraph of the README's "Break it"."""

    name: str
    given: Any
    script: Any
    package: Any


def stage_for(script, folder):
    """What it would have printed is in its `printed`."""
    return Stage(llm.stand_in(script), folder, quiet=True)
