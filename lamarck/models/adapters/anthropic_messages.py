"""Anthropic's Messages API.

We read the raw events and not the SDK's assembled message, which turns half of a tool's arguments into a
tidy dict with keys missing. A reply that holds thinking is kept whole, because its blocks are signed and
must go back exactly as they came, in the same order.
"""

import json
from collections.abc import Callable, Iterable

from lamarck.core.messages import (
    PDF,
    AssistantMessage,
    Attachment,
    Json,
    Message,
    Request,
    Stop,
    ToolCall,
    ToolResult,
    Usage,
)
from lamarck.models.adapters.wire import (
    Send,
    client_options,
    portable,
    portable_arguments,
    present,
    sender,
    strict,
)
from lamarck.models.failures import known_stop, whole_call
from lamarck.models.settings import Endpoint

DEFAULT_OUTPUT_TOKENS = 32_000  # this API demands a limit
CACHED = {"type": "ephemeral"}
THINKING = {"on": {"type": "adaptive"}, "off": {"type": "disabled"}}
STOPS: dict[str, Stop] = {
    "end_turn": "end",
    "tool_use": "end",
    "stop_sequence": "end",
    "max_tokens": "length",
    "model_context_window_exceeded": "length",
    "refusal": "refusal",
}
DELTA_FIELDS = ("text", "thinking", "signature", "partial_json")


def connect(endpoint: Endpoint) -> Send:
    import anthropic

    client = anthropic.Anthropic(**client_options(anthropic, endpoint), open_telemetry=False)
    return sender(anthropic, client, "/v1/messages")


def to_body(request: Request, endpoint: Endpoint) -> Json:
    output_format = request.schema and {"type": "json_schema", "schema": strict(request.schema)}
    return present(
        model=endpoint.model,
        max_tokens=endpoint.max_output_tokens or DEFAULT_OUTPUT_TOKENS,
        # Two cache marks. This one lets a new conversation reuse the tools and the system prompt.
        system=request.system.strip() and [{"type": "text", "text": request.system, "cache_control": CACHED}],
        # This one follows the end of the conversation. A one-off question would pay for it in vain.
        cache_control=request.schema is None and CACHED,
        tools=[
            {"name": tool.name, "description": tool.description, "input_schema": tool.parameters}
            for tool in request.tools
        ],
        messages=_turns(portable(request.messages, endpoint.origin)),
        thinking=THINKING.get(endpoint.thinking),
        output_config=present(effort=endpoint.effort, format=output_format),
    )


def _turns(messages: list[Message]) -> list[Json]:
    """All the results of one reply, and whatever the user said next, make one user turn."""
    turns: list[Json] = []
    for message in messages:
        role = "assistant" if isinstance(message, AssistantMessage) else "user"
        if not turns or turns[-1]["role"] != role:
            turns.append({"role": role, "content": []})
        turns[-1]["content"] += _blocks(message)
        if isinstance(message, ToolResult):  # results must come first
            turns[-1]["content"].sort(key=lambda block: block["type"] != "tool_result")
    for turn in turns:  # llama.cpp hands a list to the chat template, and some templates print it as one
        if [block["type"] for block in turn["content"]] == ["text"]:
            turn["content"] = turn["content"][0]["text"]
    return turns


def _blocks(message: Message) -> list[Json]:
    if isinstance(message, ToolResult):
        files = [_file(file) for file in message.attachments]
        result = {"type": "tool_result", "tool_use_id": message.call_id, "content": message.text}
        if message.outcome != "ok":  # an error may hold only text
            return [result | {"is_error": True}, *files]
        return [result | present(content=files and [{"type": "text", "text": message.text}, *files])]
    text = [{"type": "text", "text": message.text}] if message.text.strip() else []
    if not isinstance(message, AssistantMessage):
        return [*map(_file, message.attachments), *text]
    if message.state and "content" in message.state:
        return list(message.state["content"])
    return text + [_tool_use(call) for call in message.calls]


def _file(file: Attachment) -> Json:
    source = {"type": "base64", "media_type": file.media_type, "data": file.data}
    return {"type": "document" if file.media_type == PDF else "image", "source": source}


def _tool_use(call: ToolCall) -> Json:
    return {"type": "tool_use", "id": call.id, "name": call.name, "input": json.loads(call.arguments)}


def to_reply(events: Iterable[Json], on_text: Callable[[str], None]) -> AssistantMessage:
    blocks: dict[int, Json] = {}
    counts: Json = {}
    stop: Stop = "cut"  # until the server says otherwise
    for event in events:
        if event["type"] == "message_start":
            counts |= present(**event["message"].get("usage") or {})
        elif event["type"] == "content_block_start":
            block = blocks[event["index"]] = dict(event["content_block"])
            if block.get("text"):
                on_text(block["text"])
        elif event["type"] == "content_block_delta":
            block, delta = blocks[event["index"]], event["delta"]
            for name in DELTA_FIELDS:
                if delta.get(name):
                    block[name] = (block.get(name) or "") + delta[name]
            if delta.get("text"):
                on_text(delta["text"])
        elif event["type"] == "message_delta":
            counts |= present(**event.get("usage") or {})
            if reason := event["delta"].get("stop_reason"):
                stop = known_stop(reason, STOPS)
    return _assembled(list(blocks.values()), stop, _usage(counts))


def _assembled(blocks: list[Json], stop: Stop, usage: Usage | None) -> AssistantMessage:
    calls = []
    for block in blocks:
        if block["type"] == "tool_use":
            arguments = block.pop("partial_json", "") or json.dumps(block.get("input") or {})
            calls.append(whole_call(block["id"], block["name"], arguments))
            block["input"] = json.loads(portable_arguments(calls[-1]))
    if len({call.id for call in calls}) < len(calls):  # the service would refuse every later request
        raise ValueError("two tool calls came with one id")
    text = "".join(block["text"] for block in blocks if block["type"] == "text")
    thought = any(block["type"] in ("thinking", "redacted_thinking") for block in blocks)
    # The service writes blank text blocks, and then refuses to take them back.
    content = [block for block in blocks if block["type"] != "text" or block["text"].strip()]
    return AssistantMessage(text, tuple(calls), stop, usage, state={"content": content} if thought else None)


def _usage(counts: Json) -> Usage | None:
    if not counts:
        return None
    read, written = counts.get("cache_read_input_tokens", 0), counts.get("cache_creation_input_tokens", 0)
    return Usage(
        counts.get("input_tokens", 0) + read + written, counts.get("output_tokens", 0), read, written
    )
