"""The server's side of Chat Completions: as strict as the strictest of the servers that speak it."""

from itertools import pairwise, takewhile

from lamarck.core.messages import AssistantMessage, ToolCall, ToolResult, ToolSpec, UserMessage
from tests.fakes import rules
from tests.fakes.rules import (
    OPENAI_KEYWORDS,
    check_strict,
    checked_request,
    file_at,
    only,
    pieces,
    require,
    sign,
)

BASE, PATH = "/v1", "/chat/completions"
FIELDS = (
    "model messages tools tool_choice stream stream_options max_tokens temperature response_format metadata"
)
VENDOR_FIELDS = {
    "deepseek": "thinking reasoning_effort",
    "glm": "thinking reasoning_effort",
    "moonshot": "thinking reasoning_effort",
    "qwen": "enable_thinking reasoning_effort",
    "openrouter": "reasoning cache_control",  # openrouter.ai/docs/guides/best-practices/prompt-caching
}
ROLES = {
    "user": "role content files",  # `files` is put there by `_with_plain_content`
    "tool": "role content tool_call_id",
    "assistant": "role content tool_calls reasoning_content",
}
# Google's stand-in for a call that Gemini did not make: ai.google.dev/gemini-api/docs/thought-signatures
UNSIGNED = {"google": {"thought_signature": "skip_thought_signature_validator"}}
STOPS = {"length": "length", "refusal": "content_filter"}
error_body = rules.openai_error_body


def decode(body, provider):
    fields = FIELDS
    if body["model"].startswith(
        ("o3", "gpt-5")
    ):  # the SDK: max_tokens is "not compatible with o-series models"
        require("max_tokens" not in body, "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens'.")
        fields += " max_completion_tokens"
    only(body, f"{fields} {VENDOR_FIELDS.get(provider, 'reasoning_effort')}")
    require(body.get("tools") != [], "tools must not be empty")
    functions = [tool["function"] for tool in body.get("tools", [])]
    tools = [ToolSpec(f["name"], f.get("description", ""), f["parameters"]) for f in functions]
    if schema := body.get("response_format", {}).get("json_schema", {}).get("schema"):
        require(provider != "deepseek", "This response_format type is unavailable now")
        check_strict(schema, OPENAI_KEYWORDS)

    turns = [_with_plain_content(turn, provider) for turn in body["messages"]]
    system = turns.pop(0)["content"] if turns and turns[0]["role"] == "system" else ""
    for first, second in pairwise(turns):
        require(not first["role"] == second["role"] == "user", "Conversation roles must alternate")
        if "mistral" in body["model"] and (first["role"], second["role"]) == ("tool", "user"):
            raise rules.Rejected("Unexpected role 'user' after role 'tool'")  # as mistral-common words it
    if "gemini" in body["model"]:  # the same page: the first call of each step, since the user last spoke
        for turn in takewhile(lambda turn: turn["role"] != "user", reversed(turns)):
            signed = "tool_calls" not in turn or "extra_content" in turn["tool_calls"][0]
            require(signed, "Function call is missing a thought_signature in functionCall parts.")
    demands_reasoning = provider in ("deepseek", "moonshot") and body.get("thinking") != {"type": "disabled"}
    messages = [_message(turn, _thought(body, provider), demands_reasoning) for turn in turns]
    return checked_request(system, messages, tools, schema)


def _with_plain_content(turn, provider):
    """The turn with its content as text, and its files beside that. Only OpenRouter takes a PDF."""
    if not isinstance(turn.get("content"), list):
        return turn
    text, files = "", []
    for part in turn["content"]:
        kinds = "text image_url file" if provider == "openrouter" else "text image_url"
        require(part["type"] in kinds.split(), f"unknown variant `{part['type']}`")
        only(part, f"type {part['type']} {'cache_control' * (provider == 'openrouter')}")
        if part["type"] == "text":
            text += part["text"]
        else:
            require(turn["role"] == "user", "Image URLs are only allowed for messages with role 'user'")
            files.append(file_at(part["file"]["file_data"] if "file" in part else part["image_url"]["url"]))
    # As Xiaomi's server does: https://github.com/Gitlawb/openclaude/issues/1421
    require(text, "`text` is not set")
    return turn | {"content": text} | ({"files": tuple(files)} if files else {})


def _thought(body, provider):
    return f"Thinking as {sign(provider, body['model'])[:8]}."


def _message(turn, thought, demands_reasoning):
    require(turn["role"] in ROLES, f"Invalid role {turn['role']} here")
    only(turn, ROLES[turn["role"]])
    require(turn.get("content") or turn.get("tool_calls"), "A message must not be empty")
    if turn["role"] == "user":
        return UserMessage(turn["content"], attachments=turn.get("files", ()))
    if turn["role"] == "tool":
        return ToolResult(turn["tool_call_id"], "", turn["content"])
    require(turn.get("tool_calls") != [], "tool_calls must not be empty")
    calls = tuple(map(_call, turn.get("tool_calls", [])))
    reasoning = turn.get("reasoning_content", "")
    require(reasoning.strip() in ("", thought), "This reasoning_content is not ours")
    require(reasoning or not (calls and demands_reasoning), "reasoning_content must be passed back")
    return AssistantMessage(turn.get("content") or "", calls)


def _call(wire):
    only(wire, "id type function extra_content")
    call = ToolCall(wire["id"], wire["function"]["name"], wire["function"]["arguments"])
    require(0 < len(call.id) <= 40, "A call id must have 1 to 40 characters")
    require(call.arguments and call.parsed() is not None, "Failed to parse tool call arguments as JSON")
    require(
        wire.get("extra_content", UNSIGNED) in (_signed(call.id), UNSIGNED), "Corrupted thought signature"
    )
    return call


def _signed(call_id):
    return {"google": {"thought_signature": sign(call_id)}}


def chunk(finish_reason=None, **delta):
    choice = {"index": 0, "delta": delta, "finish_reason": finish_reason}
    return {"id": "chatcmpl-1", "object": "chat.completion.chunk", "choices": [choice]}


def encode(reply, body, fake):
    yield chunk(role="assistant", content="")
    for piece in pieces(_thought(body, fake.provider) if fake.thinking else "", fake.piece):
        yield chunk(reasoning_content=piece)
    for piece in pieces(reply.text, fake.piece):
        yield chunk(content=piece)
    for index, call in enumerate(reply.calls):
        call_id = f"call_{sign(body['messages'], index)}"
        start = {"index": index, "id": call_id, "type": "function", "function": {"name": call.name}}
        yield chunk(tool_calls=[start | ({"extra_content": _signed(call_id)} if fake.thinking else {})])
        for piece in pieces(call.arguments, fake.piece):
            yield chunk(tool_calls=[{"index": index, "function": {"arguments": piece}}])
    if reply.stop == "cut":
        return
    yield chunk(STOPS.get(reply.stop, "tool_calls" if reply.calls else "stop"))
    if body.get("stream_options", {}).get("include_usage"):
        usage = reply.usage
        details = {"cached_tokens": usage.cache_read, "cache_write_tokens": usage.cache_write}
        counts = {"prompt_tokens": usage.input, "completion_tokens": usage.output}
        yield chunk() | {"choices": [], "usage": counts | {"prompt_tokens_details": details}}
    yield b"data: [DONE]\n\n"
