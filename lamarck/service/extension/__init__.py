"""The layers that change only with a person's approval: SOUL, TOOL and CODE.

This file holds the little that every start needs. The rest is imported when it is first wanted.
"""

import re

from lamarck.storage.home import Home

FOLDER = "tools"
PREFIX = "made_"  # no other tool's name begins so, and that is why a made tool can shadow none
NAME = re.compile(rf"{PREFIX}[a-z][a-z0-9_]{{0,39}}")


def made_names(home: Home) -> list[str]:
    return sorted(file.stem for file in (home.root / FOLDER).glob("*.py") if NAME.fullmatch(file.stem))
