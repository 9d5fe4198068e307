"""The `[extension]` table."""

import os

from pydantic import Field

from lamarck.storage.config import Settings
from lamarck.storage.home import Home

WATCHED = "LAMARCK_WATCHED"  # set for a gateway that already has a watch over it


class ExtensionSettings(Settings):
    table = "extension"
    tool_seconds: int = Field(60, ge=1, description="For one call of a made tool, or one run of its tests.")
    upgrades: bool = Field(False, description="Let the agent propose changes to its own source.")
    test_arguments: list[str] = Field(
        ["-m", "pytest", "-q", "-rfEp", "-p", "no:cacheprovider"],
        min_length=1,
        description="Python's, to test an upgrade. It prints `PASSED name` or `FAILED name` for each test.",
    )
    test_seconds: int = Field(3_600, ge=1, description="For one run of those tests. An upgrade takes two.")
    start_seconds: int = Field(120, ge=1, description="For upgraded code to start before it is rolled back.")

    def oversee(self, home: Home) -> int | None:
        """`lamarck gateway` asks this before it starts. With upgrades on, it runs as the watch's child."""
        if not self.upgrades or WATCHED in os.environ:
            return None
        from lamarck.service.extension.watch import Watch

        return Watch(home, self.start_seconds).run()
