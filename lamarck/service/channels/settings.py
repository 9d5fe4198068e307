"""Each channel's table of config.toml. They are apart from the channels, which only the gateway imports."""

from typing import Annotated
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field

from lamarck.service.channels.base import ChannelSettings


def _web_address(url: str) -> str:
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
        raise ValueError(f"{url!r} is not an address such as https://example.com")
    return url.rstrip("/")


BaseUrl = Annotated[str, AfterValidator(_web_address)]


class HttpSettings(ChannelSettings):
    table = "http"
    allow_from: list[str] = Field(
        ["*"], description="The users that a request with the shared token may act as. * means any."
    )
    host: str = Field("127.0.0.1", min_length=1, description="The address to listen on. There is no TLS.")
    port: int = Field(
        8765,
        ge=0,
        le=65_535,
        description="The port to listen on. 0: a free one, which `gateway status` shows.",
    )
    max_bytes: int = Field(50_000_000, ge=1, description="The largest request, with its history and files.")
    per_minute: int = Field(3_000, ge=1, description="Requests a minute with one token.")


class TelegramSettings(ChannelSettings):
    table = "telegram"
    base_url: BaseUrl = Field(
        "https://api.telegram.org", description="The URL of Telegram's Bot API server, or of your own."
    )


class DiscordSettings(ChannelSettings):
    table = "discord"
    base_url: BaseUrl = Field("https://discord.com/api/v10", description="The URL of Discord's HTTP API.")


class SlackSettings(ChannelSettings):
    table = "slack"
    base_url: BaseUrl = Field(
        "https://slack.com/api", description="The URL of Slack's Web API, or of GovSlack's."
    )


class FeishuSettings(ChannelSettings):
    table = "feishu"
    base_url: BaseUrl = Field(
        "https://open.feishu.cn", description="The URL of Feishu's API. For Lark: https://open.larksuite.com."
    )


class DingTalkSettings(ChannelSettings):
    table = "dingtalk"
    base_url: BaseUrl = Field("https://api.dingtalk.com", description="The URL of DingTalk's API.")


CHANNEL_SETTINGS = (
    HttpSettings,
    TelegramSettings,
    DiscordSettings,
    SlackSettings,
    FeishuSettings,
    DingTalkSettings,
)
