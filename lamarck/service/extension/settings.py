"""The `[extension]` table."""

from pydantic import Field

from lamarck.storage.config import Settings

WATCHED = "LAMARCK_WATCHED"  # set for a gateway that already has a watch over it


class ExtensionSettings(Settings):
    table = "extension"
    tool_seconds: int = Field(
        60, ge=1, description="The time limit for one call of a made tool, or one run of its tests."
    )
    upgrades: bool = Field(False, description="Let the agent propose changes to its own source.")
    test_arguments: list[str] = Field(
        ["-m", "pytest", "-q", "-rfEp", "-p", "no:cacheprovider"],
        min_length=1,
        description="The arguments to Python that test an upgrade. "
        "The run must print `PASSED name` or `FAILED name` for each test.",
    )
    test_seconds: int = Field(
        3_600, ge=1, description="The time limit for one test run. An upgrade needs two runs."
    )
    start_seconds: int = Field(
        120, ge=1, description="Roll an upgrade back if it has not started in this time."
    )
