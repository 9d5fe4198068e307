"""How much a model can hold, and how much of that a request would take.

No tokeniser is right for every model, so we go by the server's own count of the last request and estimate
only what was added since. The estimate is rough, which is one reason to compact well short of the limit.
"""

import json
from collections.abc import Iterable, Sequence

from pydantic import Field

from lamarck.core.messages import AssistantMessage, Message, Model, Request
from lamarck.models.presets import PRESETS
from lamarck.models.settings import Endpoint, ModelSettings
from lamarck.storage.config import Settings
from lamarck.storage.home import Home

UNKNOWN_WINDOW = 128_000
TOKENS_PER_MESSAGE = 4


class ContextSettings(Settings):
    table = "context"
    max_tokens: int = Field(0, ge=0, description="Use at most this much of the context window. 0: all of it.")
    compact_at: float = Field(
        0.75, ge=0.5, le=0.95, description="Compact when a request would fill this share of the window."
    )
    result_tokens: int = Field(
        8_000, ge=200, description="Shorten a tool result longer than this, or than a sixth of the window."
    )
    prefetch_chars: int = Field(
        1_200, ge=0, description="Room for text recalled automatically before each message. 0: none."
    )


def tokens(text: str) -> int:
    """Three bytes a token suits code and Chinese. Many models spend a whole token on each digit."""
    data = text.encode(errors="replace")
    digits = len(data) - len(data.translate(None, b"0123456789"))
    return (len(data) + 2 * digits + 2) // 3


def weight(messages: Iterable[Message]) -> int:
    total = 0
    for message in messages:
        calls = message.calls if isinstance(message, AssistantMessage) else ()
        total += TOKENS_PER_MESSAGE + tokens(message.text) + sum(tokens(c.name + c.arguments) for c in calls)
        total += sum(attachment.tokens for attachment in message.attachments)
    return total


def estimate(request: Request) -> int:
    tools = json.dumps([(tool.name, tool.description, tool.parameters) for tool in request.tools])
    return tokens(request.system + tools) + weight(request.messages)


def reported(messages: Sequence[Message]) -> int | None:
    """The size of a request that ends with these messages, if the server counted it up to the last reply."""
    for position in reversed(range(len(messages))):
        reply = messages[position]
        if isinstance(reply, AssistantMessage) and reply.usage and reply.usage.input:
            written = reply.usage.output or weight([reply])
            return reply.usage.input + written + weight(messages[position + 1 :])
    return None


def head(text: str, budget: int) -> str:
    """As much of the start as fits in `budget` tokens. Whole lines, unless that would waste half the room."""
    part = text[: 3 * budget]
    while (size := tokens(part)) > budget:
        part = part[: len(part) * budget // size]
    line_end = part.rfind("\n") + 1
    return part[:line_end] if len(part) < len(text) and line_end > len(part) // 2 else part


def tail(text: str, budget: int) -> str:
    return head(text[::-1], budget)[::-1]


def ends(text: str, budget: int) -> str:
    """The start and the end of a text that is too long: the one says what it is, the other how it went."""
    if tokens(text) <= budget:
        return text
    half = max(budget // 2 - 2, 0)
    return f"{head(text, half)}[...]{tail(text, half)}"


class Windows:
    def __init__(self, home: Home) -> None:
        self.settings = home.settings(ContextSettings)
        self._configured = home.settings(ModelSettings).context_tokens
        self._chosen_by_user = bool(self._configured or home.env.get("LLM_CONTEXT_TOKENS"))
        self._looked_up: dict[str, int] = {}

    def size(self, model: Model) -> int:
        window = self._configured or UNKNOWN_WINDOW
        if endpoint := _endpoint(model):
            stated = model.stated_window() if hasattr(model, "stated_window") else 0
            window = stated or self._looked_up.get(endpoint.origin) or endpoint.context_tokens
        return min(window, self.settings.max_tokens or window)

    def is_full(self, model: Model, used: int) -> bool:
        if used > self._limit(model):
            self.look_up(model)
        return used > self._limit(model)

    def look_up(self, model: Model) -> None:
        """A preset's window is an assumption. The table of real ones is slow to load, so we wait."""
        endpoint = _endpoint(model)
        if not endpoint or self._chosen_by_user or endpoint.origin in self._looked_up:
            return
        if endpoint.context_tokens == endpoint.preset.context_tokens:
            self._looked_up[endpoint.origin] = _published_window(endpoint)

    def _limit(self, model: Model) -> int:
        """The reply has to fit in the window too."""
        window, endpoint = self.size(model), _endpoint(model)
        reply = min(endpoint.max_output_tokens, window // 2) if endpoint else 0
        return min(int(window * self.settings.compact_at), window - reply)


def _endpoint(model: Model) -> Endpoint | None:
    return getattr(model, "endpoint", None)


def _published_window(endpoint: Endpoint) -> int:
    """By the server's address: a model of the same name on your own machine has the window you gave it."""
    from genai_prices.data_snapshot import get_snapshot

    name, server = endpoint.model, endpoint.base_url
    if endpoint.provider == "qwen":  # the list has Alibaba's models only as OpenRouter resells them
        name, server = f"qwen/{name}", PRESETS["openrouter"].base_url
    try:
        _, model = get_snapshot().find_provider_model(name, None, None, server)
    except LookupError:
        return 0
    return model.context_window or 0
