"""The server's side of Anthropic's Messages API. A thinking block is bound to all that came before it."""

import json

from lamarck.core.messages import AssistantMessage, ToolCall, ToolResult, ToolSpec, UserMessage
from tests.fakes.rules import (
    KEYWORDS,
    NAME,
    Rejected,
    check_strict,
    checked_request,
    file_in,
    files_of,
    only,
    pieces,
    require,
    sign,
)

BASE, PATH = "", "/v1/messages"
FIELDS = (
    "model max_tokens system messages tools tool_choice stream thinking output_config cache_control metadata"
)
BLOCKS = {
    ("user", "text"): "type text cache_control",
    ("user", "image"): "type source cache_control",
    ("user", "document"): "type source title cache_control",
    ("user", "tool_result"): "type tool_use_id content is_error cache_control",
    ("assistant", "text"): "type text cache_control",
    ("assistant", "tool_use"): "type id name input cache_control",
    ("assistant", "thinking"): "type thinking signature",
}
ERRORS = {
    401: "authentication_error",
    404: "not_found_error",
    429: "rate_limit_error",
    529: "overloaded_error",
}
STOPS = {"length": "max_tokens", "refusal": "refusal"}
THOUGHT = "Let me think about this."
# platform.claude.com/docs/en/models/sonnet-5-6/overview, and opus-5-5: thinking is always on.
ALWAYS_THINK = ("claude-sonnet-5-6", "claude-opus-5-5", "claude-opus-5-6")
# docs.claude.com/en/docs/vision: 100 pictures and 32 MB in a request.
MAX_PICTURES, MAX_BYTES = 100, 32_000_000


def error_body(error):
    kind = ERRORS.get(error.status, "api_error" if error.status >= 500 else "invalid_request_error")
    details = {"details": {"error_code": error.code}} if error.code else {}
    return {"type": "error", "error": {"type": kind, "message": str(error)} | details}


def decode(body, provider):
    only(body, FIELDS)
    require(body["max_tokens"] > 0, "max_tokens must be positive")
    # A limit above the model's own is refused. vLLM counts it against the window:
    # https://github.com/farion1231/cc-switch/issues/1022
    if body["model"].startswith("claude-3-5") and body["max_tokens"] > 8_192:
        raise Rejected(f"max_tokens: {body['max_tokens']} > 8192, which is the maximum allowed number.")
    if body["model"] == "on-vllm" and body["max_tokens"] > 32_768 - 1_500:
        raise Rejected("'max_tokens' is too large. This model's maximum context length is 32768 tokens.")
    if body["model"] in ALWAYS_THINK and body.get("thinking") == {"type": "disabled"}:
        raise Rejected('"thinking.type.disabled" is not supported for this model.')
    tools = []
    for tool in body.get("tools", []):
        only(tool, "name description input_schema cache_control")
        tools.append(ToolSpec(tool["name"], tool.get("description", ""), tool["input_schema"]))
    only(body.get("output_config", {}), "effort format")
    if schema := body.get("output_config", {}).get("format", {}).get("schema"):
        check_strict(schema, KEYWORDS)

    messages = []
    for turn, before in zip(body["messages"], _prefixes(body), strict=False):
        only(turn, "role content")
        blocks = _as_blocks(turn["content"])
        require(blocks, "Messages must have non-empty content")
        for block in blocks:
            _check_block(block, turn["role"], before)
        if turn["role"] == "assistant":
            messages.append(_assistant(blocks))
        else:
            messages += _from_user(blocks)
    ids = [call.id for m in messages if isinstance(m, AssistantMessage) for call in m.calls]
    require(len(set(ids)) == len(ids), "tool_use ids must be unique")
    system = _as_blocks(body.get("system", []))
    for block in system:
        _check_block(block, "user", "")
    request = checked_request("".join(block["text"] for block in system), messages, tools, schema)
    require(len(files_of(request)) <= MAX_PICTURES, "Too much media")
    require(sum(len(file.data) for file in files_of(request)) <= MAX_BYTES, "Request too large", 413)
    return request


def _as_blocks(content):
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def _prefixes(body):
    """A digest of everything before each message, and then of everything. Cache marks do not count."""

    def unmarked(blocks):
        return [{k: v for k, v in block.items() if k != "cache_control"} for block in _as_blocks(blocks)]

    digests = [sign(body["model"], unmarked(body.get("system", [])), unmarked(body.get("tools", [])))]
    for turn in body["messages"]:
        digests.append(sign(digests[-1], turn["role"], unmarked(turn["content"])))
    return digests


def _check_block(block, role, before):
    require((role, block["type"]) in BLOCKS, f"No {block['type']} block may be in a {role} message")
    only(block, BLOCKS[role, block["type"]])
    if block["type"] == "text":
        require(block["text"].strip(), "Text content blocks must contain non-whitespace text")
    elif block["type"] == "tool_use":
        require(NAME.fullmatch(block["id"]), "tool_use.id should match the pattern")
        require(isinstance(block["input"], dict), "tool_use.input should be a valid dictionary")
    elif block["type"] == "tool_result":
        require(block.get("content") or not block.get("is_error"), "An error's content cannot be empty")
        only_text = all(part["type"] == "text" for part in _as_blocks(block["content"]))
        require(
            only_text or not block.get("is_error"), "All content must be type `text` if `is_error` is true"
        )
    elif block["type"] == "thinking":
        thought, _, prefix = block["signature"].partition(".")
        require(thought == sign(block["thinking"]), "Invalid signature in thinking block")
        require(prefix == before, "This thinking block is bound to a different conversation")


def _assistant(blocks):
    calls = [
        ToolCall(block["id"], block["name"], json.dumps(block["input"]))
        for block in blocks
        if block["type"] == "tool_use"
    ]
    return AssistantMessage("".join(block.get("text", "") for block in blocks), tuple(calls))


def _from_user(blocks):
    """A file is given to the text that follows it."""
    files = ()
    for block in blocks:
        if block["type"] == "tool_result":
            require(not files, "tool_result blocks must come first")
            parts, outcome = _as_blocks(block["content"]), "error" if block.get("is_error") else "ok"
            inside = tuple(_file(part) for part in parts if part["type"] != "text")
            yield ToolResult(block["tool_use_id"], "", parts[0]["text"], outcome, inside)
        elif block["type"] == "text":
            yield UserMessage(block["text"], attachments=files)
            files = ()
        else:
            files += (_file(block),)
    if files:
        yield UserMessage("", attachments=files)


def _file(block):
    source = block["source"]
    only(source, "type media_type data")
    is_pdf = source["media_type"] == "application/pdf"
    require(block["type"] == ("document" if is_pdf else "image"), "The media type does not fit the block")
    return file_in(source["media_type"], source["data"])


def encode(reply, body, fake):
    usage = reply.usage
    counts = {
        "input_tokens": usage.input - usage.cache_read - usage.cache_write,
        "cache_read_input_tokens": usage.cache_read or None,
        "cache_creation_input_tokens": usage.cache_write or None,
        "output_tokens": 1,
    }
    message = {"id": "msg_1", "type": "message", "role": "assistant", "model": body["model"], "content": []}
    yield {"type": "message_start", "message": message | {"usage": counts}}
    for index, (block, deltas) in enumerate(_blocks(reply, _prefixes(body)[-1], fake)):
        yield {"type": "content_block_start", "index": index, "content_block": block}
        for delta in deltas:
            yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
    if reply.stop != "cut":
        reason = STOPS.get(reply.stop, "tool_use" if reply.calls else "end_turn")
        yield {
            "type": "message_delta",
            "delta": {"stop_reason": reason},
            "usage": {"output_tokens": usage.output},
        }
        yield {"type": "message_stop"}


def _blocks(reply, before, fake):
    def deltas(kind, field, text):
        return [{"type": kind, field: piece} for piece in pieces(text, fake.piece)]

    if fake.thinking:
        signature = {"type": "signature_delta", "signature": f"{sign(THOUGHT)}.{before}"}
        block = {"type": "thinking", "thinking": "", "signature": ""}
        yield block, [*deltas("thinking_delta", "thinking", THOUGHT), signature]
    if reply.text:
        yield {"type": "text", "text": ""}, deltas("text_delta", "text", reply.text)
    for number, call in enumerate(reply.calls):
        block = {"type": "tool_use", "id": f"toolu_{sign(before, number)}", "name": call.name, "input": {}}
        yield block, deltas("input_json_delta", "partial_json", call.arguments)
