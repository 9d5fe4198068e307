"""The `[kanban]` table, and where the board is.

There is one board for a home and all its profiles, since handing work to another profile is what it is for.
"""

from pathlib import Path

from pydantic import Field

from lamarck.storage.config import Environment, Settings
from lamarck.storage.home import Home


class KanbanSettings(Settings):
    table = "kanban"
    lease_seconds: float = Field(
        900, ge=1, le=86_400, description="A worker loses its card after this long without a heartbeat."
    )
    run_seconds: float = Field(3_600, ge=1, description="The longest that one attempt at a card may take.")
    max_failures: int = Field(2, ge=1, description="Failed attempts after which a card is blocked.")
    remote: str = Field(
        "",
        pattern=r"^(\w[\w.-]*)?$",
        description="A git remote that workers push their branches to and fetch from. Empty: none.",
    )


def board_address(home: Home) -> Path | str:
    """Never from the current folder's `.env`: whoever chooses the board chooses what the workers do."""
    from lamarck.teamwork.kanban.board_db import URL_VARIABLE

    home.check_whole()
    main = home.lineage[-1]
    if URL_VARIABLE in home.env and home.env.file_of(URL_VARIABLE) is None:
        return home.env[URL_VARIABLE]
    return Environment(main / ".env", process={}).get(URL_VARIABLE) or main / "kanban.db"
