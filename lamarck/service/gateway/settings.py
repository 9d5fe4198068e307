"""The gateway's table of settings. Most of them are limits, since its callers are not its owner."""

from pydantic import Field

from lamarck.storage.config import Settings

KEEP_DAYS = 7  # how long a message's id, and what was sent in reply, stay on disk


class GatewaySettings(Settings):
    table = "gateway"
    max_turns: int = Field(256, ge=1, le=2_000, description="Chats that may be answered at the same time.")
    max_chars: int = Field(32_000, ge=1, le=1_000_000, description="The longest message accepted.")
    max_queue: int = Field(20, ge=1, description="The most unanswered messages in one chat.")
    max_waiting: int = Field(5_000, ge=1, description="The most unanswered messages of all guests together.")
    per_minute: int = Field(30, ge=1, description="Messages a minute from one account, in all its chats.")
    approval_seconds: float = Field(
        300, gt=0, le=86_400, description="A request for approval is refused if nobody answers in this time."
    )
    stop_seconds: float = Field(
        10, ge=0, le=3_600, description="How long a stopping gateway waits for running turns."
    )
    reset_idle_minutes: int = Field(
        0,
        ge=0,
        le=1_000_000,
        description="Start a new conversation after this long without a message. 0: never.",
    )
    reset_hour: int = Field(
        -1, ge=-1, le=23, description="Start a new conversation each day at this hour. -1: never."
    )
    guest_tools: list[str] = Field(
        ["memory", "recall", "skill", "read_result", "message", "cron"],
        description="The only tools that guests and groups get.",
    )
