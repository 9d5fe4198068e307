"""The course's model: one request, with tools, through the `anthropic` or the `openai` SDK.

Name your model in `.env` (see .env.example), then run this file to check it:

    python llm.py
"""

import atexit
import hashlib
import json
import os
import re
import secrets
import shutil
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache, partial
from itertools import groupby
from pathlib import Path
from typing import Any, Literal, Self
from urllib.request import getproxies, proxy_bypass

from dotenv import dotenv_values
from pydantic import BaseModel, ConfigDict, ValidationError

Json = dict[str, Any]

# --- 1. What we send and what comes back ---


@dataclass(frozen=True)
class Call:
    name: str
    arguments: Json
    id: str = ""


@dataclass(frozen=True)
class Message:
    role: Literal["human", "harness", "assistant", "tool"]  # a provider sees the first two as "user"
    text: str
    calls: tuple[Call, ...] = ()  # in a reply: the tools that the model wants to run
    call_id: str = ""  # in a tool's result: the call that it answers
    failed: bool = False  # in a tool's result: the text is an error
    cut_off: bool = False  # in a reply: it ended early, for example at the output limit
    tokens_in: int = 0
    tokens_out: int = 0
    reasoning: Json = field(default_factory=dict)  # the provider wants this back unchanged


@dataclass(frozen=True)
class ToolSpec:
    name: str
    description: str
    parameters: Json  # a JSON Schema


def drop_titles(schema: Json) -> None:
    """pydantic repeats each name as a title, and we would pay for those in every request."""
    for part in [schema, *schema["properties"].values()]:
        part.pop("title", None)


class Form(BaseModel):
    """Subclass this to get a reply as data. No field may have a default: providers require them all."""

    model_config = ConfigDict(extra="forbid", json_schema_extra=drop_titles)

    @classmethod
    def read(cls, text: str) -> Self:
        try:
            return cls.model_validate_json(text[text.find("{") : text.rfind("}") + 1])
        except ValidationError:
            raise ModelError(f"The reply is not a valid {cls.__name__}: {text[:200]!r}") from None


@dataclass(frozen=True)
class Request:
    system: str
    messages: tuple[Message, ...]
    tools: tuple[ToolSpec, ...] = ()
    form: type[Form] | None = None
    purpose: str = "chat"  # for our own records; it is not sent


class ModelError(Exception):
    def __init__(self, message: str, status: int | None = None, retry_after: str | None = None) -> None:
        super().__init__(message)
        self.status = status  # the HTTP status, or 0 if the connection failed
        self.retry_after = retry_after  # the Retry-After header


@dataclass(frozen=True)
class Model:
    name: str
    send: Callable[[Request], Message]
    context_tokens: int = 32_000
    scripted: bool = False


# --- 2. Which model ---

# provider: (address, variables that may hold its key, default model, context window in tokens)
PROVIDERS = {
    "anthropic": ("https://api.anthropic.com", "ANTHROPIC_API_KEY", "claude-sonnet-5-6", 200_000),
    "openai": ("https://api.openai.com/v1", "OPENAI_API_KEY", "gpt-6.2-sol", 128_000),
    "deepseek": ("https://api.deepseek.com/v1", "DEEPSEEK_API_KEY", "deepseek-flash", 128_000),
    "openrouter": ("https://openrouter.ai/api/v1", "OPENROUTER_API_KEY", "", 128_000),
    "qwen": ("https://dashscope-intl.aliyuncs.com/compatible-mode/v1", "DASHSCOPE_API_KEY", "", 128_000),
    "glm": ("https://api.z.ai/api/paas/v4", "GLM_API_KEY ZAI_API_KEY ZHIPUAI_API_KEY", "", 128_000),
    "moonshot": ("https://api.moonshot.ai/v1", "MOONSHOT_API_KEY KIMI_API_KEY", "", 128_000),
    "ollama": ("http://127.0.0.1:11434/v1", "", "", 4_096),
    "openai_compat": ("", "", "", 32_000),
    "local": ("", "", "unsloth/Qwen3-4B-Instruct-2507-GGUF:Q4_K_M", 16_384),
}
NO_MODEL = "No model is set. Copy .env.example to .env, and fill in LLM_PROVIDER and its key."


@dataclass(frozen=True)
class Endpoint:
    provider: str
    model: str
    url: str
    key: str = field(repr=False)


def settings() -> dict[str, str]:
    """The `.env` beside this file, then the environment. Nothing is exported to the agent's commands."""
    try:
        saved = dotenv_values(Path(__file__).with_name(".env"), encoding="utf-8-sig", interpolate=False)
    except UnicodeError:
        raise ModelError(".env is not UTF-8 text. Save it as UTF-8.") from None
    return {name: value.strip() for name, value in [*saved.items(), *os.environ.items()] if value}


def load(env: Mapping[str, str]) -> Model:
    keys = {p: env[name] for p, row in PROVIDERS.items() for name in row[1].split() if name in env}
    implied = ["openai_compat"] if "LLM_BASE_URL" in env else list(keys)
    provider = env.get("LLM_PROVIDER", " or ".join(implied)).lower()
    if provider not in PROVIDERS:
        raise ModelError(f"Set LLM_PROVIDER to one of: {', '.join(PROVIDERS)}." if provider else NO_MODEL)
    url, key_names, model, window = PROVIDERS[provider]
    url, model = env.get("LLM_BASE_URL", url), env.get("MODEL_ID", model)
    key, tokens = env.get("LLM_API_KEY", keys.get(provider, "")), env.get("LLM_CONTEXT_TOKENS", str(window))
    if key_names and not key:
        raise ModelError(f"Set {key_names.split()[0]} in .env.")
    if not model:
        raise ModelError(f"Set MODEL_ID in .env: {provider} has no default model.")
    if not tokens.isdecimal():
        raise ModelError("Set LLM_CONTEXT_TOKENS to digits only, such as 8192.")
    if provider == "local":
        url, key = start_llama_server(model, tokens)
    if not url.startswith(("http://", "https://")):
        raise ModelError("Set LLM_BASE_URL to an address such as http://127.0.0.1:8080/v1.")
    return Model(f"{model} ({provider})", partial(send, Endpoint(provider, model, url, key)), int(tokens))


def start_llama_server(model: str, tokens: str) -> tuple[str, str]:
    """Run llama.cpp's server until we exit. Its first use of a hub name downloads the model."""
    if not shutil.which("llama-server"):
        raise ModelError("llama-server is not on the PATH. Install llama.cpp.")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = str(free.getsockname()[1])
    source = ["--model", str(Path(model).expanduser())] if model.endswith(".gguf") else ["--hf-repo", model]
    command = [
        "llama-server",
        *source,
        "--host",
        "127.0.0.1",
        "--port",
        port,
        "--ctx-size",
        tokens,
        "--jinja",
    ]
    key = secrets.token_urlsafe()  # every user of this machine can reach the port
    quiet, env = subprocess.DEVNULL, os.environ | {"LLAMA_API_KEY": key}
    server = subprocess.Popen(command, stdout=quiet, stderr=quiet, env=env, start_new_session=True)
    atexit.register(server.terminate)
    print(f"Waiting for llama-server to load {model}.", file=sys.stderr)
    import httpx2

    while server.poll() is None:
        with suppress(httpx2.TransportError):
            if httpx2.get(f"http://127.0.0.1:{port}/health", trust_env=False).is_success:
                return f"http://127.0.0.1:{port}/v1", key
        time.sleep(0.2)
    raise ModelError(f"llama-server stopped. To see why, run: {' '.join(command)}")


# --- 3. One call ---


def send(endpoint: Endpoint, request: Request) -> Message:
    sdk, client = connect(endpoint)
    try:
        return (send_anthropic if endpoint.provider == "anthropic" else send_chat)(client, endpoint, request)
    except sdk.APIStatusError as error:
        raise ModelError(
            error.message, error.status_code, error.response.headers.get("retry-after")
        ) from None
    except sdk.APIError as error:
        raise ModelError(f"{endpoint.url}: {error.message}", 0) from None


@cache
def connect(endpoint: Endpoint) -> tuple[Any, Any]:
    """The SDK and its client. It is imported here, since that takes a second and a keyless run needs none."""
    sdk = __import__("anthropic" if endpoint.provider == "anthropic" else "openai")
    import httpx2

    url, proxies = httpx2.URL(endpoint.url), getproxies()
    direct = url.host in ("127.0.0.1", "localhost") or proxy_bypass(url.host)  # no proxy reaches our loopback
    proxy = "" if direct else proxies.get(url.scheme, proxies.get("all", "")).replace("socks://", "socks5://")
    proxy = f"http://{proxy}" if proxy and "://" not in proxy else proxy
    http = sdk.DefaultHttpxClient(proxy=proxy or None, trust_env=False, verify=httpx2.create_ssl_context())
    # No retries: chapter 11 builds them.
    return sdk, sdk.Client(
        base_url=endpoint.url, api_key=endpoint.key or "none", max_retries=0, http_client=http
    )


# --- 4. Anthropic's shape: a message is a list of blocks, and a tool's result is a block from the user ---


def send_anthropic(client: Any, endpoint: Endpoint, request: Request) -> Message:
    def before(index: int) -> str:
        earlier = (endpoint.model, request.system, request.tools, request.messages[:index])
        return hashlib.sha256(repr(earlier).encode()).hexdigest()

    def blocks(index: int, message: Message) -> list[Json]:
        if message.role == "tool":
            result = {"tool_use_id": message.call_id, "content": message.text, "is_error": message.failed}
            return [{"type": "tool_result", **result}]
        # Thinking is signed against everything before it. If any of that has changed, it must be left out.
        if message.reasoning and not message.cut_off and message.reasoning.get("before") == before(index):
            return list(message.reasoning["blocks"])
        calls = [
            {"type": "tool_use", "id": c.id, "name": c.name, "input": c.arguments} for c in message.calls
        ]
        text = message.text.strip() or ("" if calls else "(empty)")
        return [{"type": "text", "text": text}, *calls] if text else calls

    body: Json = {"model": endpoint.model, "max_tokens": 16_000, "cache_control": {"type": "ephemeral"}}
    body["messages"] = [
        {"role": "assistant" if from_model else "user", "content": [b for item in run for b in blocks(*item)]}
        for from_model, run in groupby(enumerate(request.messages), lambda item: item[1].role == "assistant")
    ]
    if request.system:
        body["system"] = request.system
    if request.tools:
        body["tools"] = [
            {"name": t.name, "description": t.description, "input_schema": t.parameters}
            for t in request.tools
        ]
    if request.form:
        body["output_config"] = {
            "format": {"type": "json_schema", "schema": request.form.model_json_schema()}
        }
    with client.messages.stream(**body) as stream:
        reply = stream.get_final_message() if list(stream) else None
    if not (reply and reply.stop_reason):
        raise ModelError("The connection ended in the middle of the reply.", 0)
    used, thought = reply.usage, any("thinking" in block.type for block in reply.content)
    signed = {"before": before(len(request.messages)), "blocks": [block.to_dict() for block in reply.content]}
    return Message(
        "assistant",
        "".join(block.text for block in reply.content if block.type == "text"),
        tuple(Call(block.name, block.input, block.id) for block in reply.content if block.type == "tool_use"),
        cut_off=reply.stop_reason not in ("end_turn", "tool_use"),
        tokens_in=used.input_tokens
        + (used.cache_read_input_tokens or 0)
        + (used.cache_creation_input_tokens or 0),
        tokens_out=used.output_tokens,
        reasoning=signed if thought else {},
    )


# --- 5. Chat Completions, which the others speak: a tool's result has its own role, arguments are text ---


def send_chat(client: Any, endpoint: Endpoint, request: Request) -> Message:
    def wire(message: Message) -> Json:
        if message.role == "tool":
            return {"role": "tool", "tool_call_id": message.call_id, "content": message.text or "(empty)"}
        if not message.calls:
            return {"role": "assistant", "content": message.text or "(empty)"}
        calls = [
            {
                "id": c.id,
                "type": "function",
                "function": {"name": c.name, "arguments": json.dumps(c.arguments)},
            }
            | message.reasoning.get(f"{endpoint.model} {c.id}", {})  # Gemini signs its calls
            for c in message.calls
        ]
        turn = {"role": "assistant", "content": message.text, "tool_calls": calls}
        if endpoint.provider in ("deepseek", "moonshot"):  # they refuse a past call that comes without this
            turn["reasoning_content"] = message.reasoning.get(endpoint.model) or " "
        return turn

    system, body = (
        request.system,
        dict[str, Any](model=endpoint.model, stream_options={"include_usage": True}),
    )
    if request.form and endpoint.provider in ("deepseek", "qwen", "glm"):  # they take no schema
        system += f"\n\nReply with JSON that fits this schema: {json.dumps(request.form.model_json_schema())}"
    elif request.form:
        schema = {"name": request.form.__name__, "schema": request.form.model_json_schema(), "strict": True}
        body["response_format"] = {"type": "json_schema", "json_schema": schema}
    if endpoint.provider in ("ollama", "openai_compat", "local"):
        body["temperature"] = 0 if request.form else 0.3  # at the usual 0.8, a small model garbles its calls
        body["max_tokens"] = 1_000 if request.form else 4_000  # it can also repeat itself without end
    if request.tools:
        body["tools"] = [{"type": "function", "function": vars(tool)} for tool in request.tools]
    if request.tools and endpoint.model.startswith(("gpt-5.6", "gpt-6")):
        body["reasoning_effort"] = "none"  # on this API they cannot both reason and call tools
    if endpoint.provider == "openrouter" and "anthropic/" in endpoint.model:
        body["extra_body"] = {"cache_control": {"type": "ephemeral"}}  # Claude caches only when asked
    body["messages"] = [{"role": "system", "content": system}] if system else []
    for from_user, run in groupby(request.messages, lambda message: message.role in ("human", "harness")):
        if from_user:  # many servers refuse two user messages in a row
            body["messages"].append({"role": "user", "content": "\n\n".join(m.text for m in run)})
        else:
            body["messages"] += map(wire, run)
    return read_chat(client.chat.completions.create(**body, stream=True), endpoint.model, "tools" in body)


CALL_IN_TEXT = re.compile(r"<tool_call>\s*(\{.*?)(?:</tool_call>|\Z)", re.DOTALL)


def read_chat(chunks: Iterable[Any], model: str, has_tools: bool) -> Message:
    """The reply arrives in pieces, and so do the arguments of each call."""
    text, thought, finish, used = "", "", None, None
    calls: dict[int, Json] = {}
    signed: Json = {}
    for chunk in chunks:
        used = chunk.usage or used
        for choice in chunk.choices or ():
            finish = choice.finish_reason or finish
            text += choice.delta.content or ""
            thought += getattr(choice.delta, "reasoning_content", "") or ""
            for piece in choice.delta.tool_calls or ():
                call = calls.setdefault(
                    piece.index, {"id": piece.id, "name": piece.function.name, "text": ""}
                )
                call["text"] += piece.function.arguments or ""
                if signature := getattr(piece, "extra_content", None):
                    signed[f"{model} {call['id']}"] = {"extra_content": signature}
    if not finish:
        raise ModelError("The connection ended in the middle of the reply.", 0)
    # Some servers leave an open model's reasoning and calls in its text.
    text = re.sub(r"(?s)\A\s*<think>.*?(</think>\s*|\Z)", "", text)
    if has_tools and not calls and "```" not in text and (written := CALL_IN_TEXT.findall(text)):
        text = CALL_IN_TEXT.sub("", text).strip()
        for n, parsed in enumerate(map(parse_arguments, written)):
            arguments = json.dumps(parsed.get("arguments", parsed))
            calls[n] = {
                "id": secrets.token_hex(4),
                "name": parsed.get("name", "unreadable"),
                "text": arguments,
            }
    if finish != "length" and not (text.strip() or calls):
        raise ModelError(f"The reply is empty. The server's reason: {finish}.", 0)
    return Message(
        "assistant",
        text,
        tuple(Call(call["name"], parse_arguments(call["text"]), call["id"]) for call in calls.values()),
        cut_off=finish not in ("stop", "tool_calls"),
        tokens_in=used.prompt_tokens if used else 0,
        tokens_out=used.completion_tokens if used else 0,
        reasoning=signed | ({model: thought} if thought else {}),
    )


def parse_arguments(text: str) -> Json:
    """Broken JSON is never repaired. It fails the tool's own check, and the model is told."""
    with suppress(ValueError):
        if isinstance(arguments := json.loads(text or "{}"), dict):
            return arguments
    return {"not_a_json_object": text}


# --- 6. The stand-in, for runs with no key: a function of the request, and of nothing else ---

Line = (
    str | Json | Call | list[Call] | Message | None
)  # text, a filled form, calls, or None: "I have no line"
Script = Callable[[Request], Line]
OUT_OF_DEPTH = (
    "I am a scripted stand-in, and I have no line for that. Try a suggestion, or set a model in .env."
)
OUT_OF_DEPTH_IN_CHINESE = (
    "我是替身模型，只会说预先写好的话，这句我答不了。请试试建议的句子，或在 .env 里设置模型。"
)


def stand_in(script: Script) -> Model:
    return Model("the scripted stand-in", partial(recite, script), scripted=True)


def recite(script: Script, request: Request) -> Message:
    match script(request):
        case Message() as reply:
            pass
        case Call() as one:
            reply = Message("assistant", "", (one,))
        case list() as several:
            reply = Message("assistant", "", tuple(several))
        case dict() as form:
            reply = Message("assistant", json.dumps(form, ensure_ascii=False))
        case text:
            chinese = not text and re.search("[一-鿿]", this_turn(request)[0])
            reply = Message("assistant", text or (OUT_OF_DEPTH_IN_CHINESE if chinese else OUT_OF_DEPTH))
    calls = tuple(replace(c, id=f"call_{len(request.messages)}_{n}") for n, c in enumerate(reply.calls))
    written = len(reply.text) + sum(len(json.dumps(c.arguments)) for c in calls)
    return replace(reply, calls=calls, tokens_in=estimate_tokens(request), tokens_out=1 + written // 4)


def estimate_tokens(request: Request) -> int:
    """Four characters to a token is close enough for English and for code."""
    calls = [call.arguments for message in request.messages for call in message.calls]
    return len(whole_text(request) + json.dumps([*calls, *map(vars, request.tools)])) // 4


def whole_text(request: Request) -> str:
    return "\n".join([request.system, *(message.text for message in request.messages)])


def this_turn(request: Request) -> tuple[str, list[Message]]:
    """What a person last said (with no person, the opening message), and the tools' results since then."""
    start = max((n for n, message in enumerate(request.messages) if message.role == "human"), default=0)
    return request.messages[start].text, [m for m in request.messages[start:] if m.role == "tool"]


if __name__ == "__main__":
    clock = ToolSpec("clock", "Tell the time.", {"type": "object", "properties": {}})
    try:
        chosen = load(settings())
        hello = chosen.send(Request("Be brief.", (Message("human", "Say hello."),)))
        print(f"{chosen.name} says: {hello.text!r}")
        asked = chosen.send(Request("Use your tools.", (Message("human", "What time is it?"),), (clock,)))
        print("It calls tools." if asked.calls else "It did not call the tool. Most chapters need that.")
    except ModelError as problem:
        sys.exit(str(problem))
