"""What differs between providers, as a table.

There are three wire formats and many vendors, so a vendor is a row and not a class. Context sizes are on
the low side: too low compacts a conversation early, too high breaks it.
"""

from dataclasses import dataclass
from typing import Literal

Api = Literal["anthropic_messages", "openai_responses", "chat_completions"]
# Chat Completions has no agreed way to switch thinking on or off. These are the fields in use.
ThinkingField = Literal["reasoning_effort", "thinking", "enable_thinking", "reasoning"]


@dataclass(frozen=True)
class Preset:
    api: Api
    base_url: str  # empty when the user must give one
    key_names: tuple[str, ...] = ()
    needs_key: bool = True
    default_model: str = ""  # empty when the user must choose
    context_tokens: int = 128_000
    takes_schema: bool = True  # False: do not even try, ask for JSON in the prompt
    schema_temperature: float | None = None  # small models extract better when they do not sample
    thinking_field: ThinkingField = "reasoning_effort"
    wants_reasoning: bool = False  # refuses a past tool call that comes without `reasoning_content`
    starts_server: bool = False  # Lamarck runs it, on a port chosen then
    states_window: bool = False  # the server can be asked for it
    mainland_url: str = ""  # for accounts in mainland China, whose keys work nowhere else


PRESETS: dict[str, Preset] = {
    "anthropic": Preset(
        "anthropic_messages",
        "https://api.anthropic.com",
        ("ANTHROPIC_API_KEY",),
        default_model="claude-sonnet-5-6",
        context_tokens=200_000,
    ),
    "openai": Preset(
        "openai_responses",  # its newer models cannot both reason and call tools on Chat Completions
        "https://api.openai.com/v1",
        ("OPENAI_API_KEY",),
        default_model="gpt-6.2-sol",
    ),
    "deepseek": Preset(
        "chat_completions",
        "https://api.deepseek.com/v1",
        ("DEEPSEEK_API_KEY",),
        default_model="deepseek-flash",
        takes_schema=False,
        thinking_field="thinking",
        wants_reasoning=True,
    ),
    "openrouter": Preset(
        "chat_completions",
        "https://openrouter.ai/api/v1",
        ("OPENROUTER_API_KEY",),
        thinking_field="reasoning",
    ),
    "qwen": Preset(
        "chat_completions",
        "https://dashscope-intl.aliyuncs.com/compatible-mode/v1",
        ("DASHSCOPE_API_KEY",),
        takes_schema=False,
        thinking_field="enable_thinking",
        mainland_url="https://dashscope.aliyuncs.com/compatible-mode/v1",
    ),
    "glm": Preset(
        "chat_completions",
        "https://api.z.ai/api/paas/v4",
        ("GLM_API_KEY", "ZAI_API_KEY", "ZHIPUAI_API_KEY"),
        takes_schema=False,
        thinking_field="thinking",
        mainland_url="https://open.bigmodel.cn/api/paas/v4",
    ),
    "moonshot": Preset(
        "chat_completions",
        "https://api.moonshot.ai/v1",
        ("MOONSHOT_API_KEY", "KIMI_API_KEY"),
        thinking_field="thinking",
        wants_reasoning=True,
        mainland_url="https://api.moonshot.cn/v1",
    ),
    "ollama": Preset(
        "chat_completions",
        "http://127.0.0.1:11434/v1",
        needs_key=False,
        context_tokens=4_096,
        schema_temperature=0,
        states_window=True,
    ),
    "openai_compat": Preset(
        "chat_completions",
        "",
        needs_key=False,
        context_tokens=32_000,
        schema_temperature=0,
        states_window=True,
    ),
    "local": Preset(
        "chat_completions",
        "http://127.0.0.1",
        needs_key=False,
        default_model="unsloth/Qwen3-4B-Instruct-2507-GGUF:Q4_K_M",
        context_tokens=16_384,
        schema_temperature=0,
        starts_server=True,
    ),
}
