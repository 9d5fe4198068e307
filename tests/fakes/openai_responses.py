"""The server's side of OpenAI's Responses API. It stores nothing, so reasoning must come back encrypted."""

from dataclasses import replace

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

BASE, PATH = "/v1", "/responses"
FIELDS = "model instructions input tools stream store include reasoning text max_output_tokens metadata"
ITEMS = {
    "message": "type id role content status phase",
    "reasoning": "type id summary encrypted_content",
    "function_call": "type id call_id name arguments status",
    "function_call_output": "type call_id output",
}
PARTS = {
    "input_text": "type text",
    "input_image": "type image_url detail",
    "input_file": "type filename file_data",
}
NO_REASONING = ("gpt-4o", "gpt-4.1")
error_body = rules.openai_error_body


def decode(body, provider):
    only(body, FIELDS)
    # https://github.com/pydantic/pydantic-ai/issues/2865
    # https://github.com/NousResearch/hermes-agent/issues/23450
    if body["model"].startswith(NO_REASONING):
        require("include" not in body, "Encrypted content is not supported with this model.")
        require("reasoning" not in body, "Unsupported parameter: 'reasoning.effort' is not supported.")
    tools = []
    for tool in body.get("tools", []):
        only(tool, "type name description parameters strict")
        if tool.get("strict"):
            check_strict(tool["parameters"], OPENAI_KEYWORDS)
        tools.append(ToolSpec(tool["name"], tool.get("description", ""), tool["parameters"]))
    output_format = body.get("text", {}).get("format", {})
    if schema := output_format.get("schema"):
        require(output_format["name"], "text.format.name is required")
        check_strict(schema, OPENAI_KEYWORDS)

    messages = []
    _check_reasoning(body["input"], body["model"])
    for item in body["input"]:
        kind = item.get("type", "message")
        require(kind in ITEMS, f"Invalid item type {kind}")
        only(item, ITEMS[kind])
        if kind == "function_call_output":
            messages.append(ToolResult(item["call_id"], "", *_input(item["output"], "ok")))
        elif item.get("role") == "user":
            messages.append(UserMessage(*_input(item["content"], "human")))
        elif kind != "reasoning":
            _add_to_reply(messages, item)
    ids = [item["call_id"] for item in body["input"] if item.get("type") == "function_call"]
    require(len(set(ids)) == len(ids), "Duplicate call_id")
    return checked_request(body.get("instructions", ""), messages, tools, schema)


def _check_reasoning(items, model):
    """An item that bears one of our ids needs the reasoning that led to it, and the other way round."""
    seen = set()
    for item, following in zip(items, [*items[1:], {}], strict=False):
        if item.get("type") == "reasoning":
            require(item.get("encrypted_content"), "Item not found: items are not persisted", 404)
            require(item["encrypted_content"] == sign(item["id"], model), "Encrypted content is not valid")
            require(following.get("id"), "A reasoning item was given without its following item")
            seen.add(item["id"])
        elif "_after_" in item.get("id", ""):
            require(
                item["id"].partition("_after_")[2] in seen, "An item was given without its reasoning item"
            )


def _input(content, between):
    """Text and files. The SDK's types give a user's message and a tool's output the same parts."""
    if isinstance(content, str):
        return content, between, ()
    text, files = "", []
    for part in content:
        only(part, PARTS[part["type"]])
        if part["type"] == "input_text":
            text += part["text"]
        elif part["type"] == "input_image":
            files.append(file_at(part["image_url"]))
            require(files[-1].media_type.startswith("image/"), "Invalid MIME type: only images are supported")
        else:
            require(part["filename"].endswith(".pdf"), "The file type is not supported")
            files.append(file_at(part["file_data"]))
    return text, between, tuple(files)


def _text(item, part_type):
    if isinstance(item["content"], str):
        return item["content"]
    require(all(part["type"] == part_type for part in item["content"]), f"Content must be {part_type}")
    return "".join(part["text"] for part in item["content"])


def _add_to_reply(messages, item):
    reply = messages.pop() if messages and isinstance(messages[-1], AssistantMessage) else AssistantMessage()
    if item.get("type") == "function_call":
        require(0 < len(item["call_id"]) <= 64, "call_id must have 1 to 64 characters")
        require(item.get("id", "fc").startswith("fc"), "Expected an id that begins with fc")
        require(isinstance(item["arguments"], str), "arguments must be a string")
        call = ToolCall(item["call_id"], item["name"], item["arguments"])
        messages.append(replace(reply, calls=(*reply.calls, call)))
    else:
        require(item["role"] == "assistant", f"Invalid role {item['role']}")
        messages.append(replace(reply, text=reply.text + _text(item, "output_text")))


def encode(reply, body, fake):
    yield {"type": "response.created", "response": {"id": "resp_1", "status": "in_progress", "output": []}}
    for index, (item, kind, text) in enumerate(_items(reply, body, fake)):
        stub = {"type": item["type"], "id": item["id"]}
        yield {"type": "response.output_item.added", "output_index": index, "item": stub}
        for piece in pieces(text, fake.piece):
            yield {
                "type": f"response.{kind}.delta",
                "output_index": index,
                "item_id": item["id"],
                "delta": piece,
            }
        yield {"type": "response.output_item.done", "output_index": index, "item": item}
    usage = reply.usage
    details = {"cached_tokens": usage.cache_read, "cache_write_tokens": usage.cache_write}
    counts = {"input_tokens": usage.input, "output_tokens": usage.output, "input_tokens_details": details}
    response = {"id": "resp_1", "usage": counts}
    if reply.stop == "end":
        yield {"type": "response.completed", "response": response | {"status": "completed"}}
    elif reply.stop != "cut":
        reason = {"reason": "max_output_tokens" if reply.stop == "length" else "content_filter"}
        response |= {"status": "incomplete", "incomplete_details": reason}
        yield {"type": "response.incomplete", "response": response}


def _items(reply, body, fake):
    turn = suffix = sign(body["input"])[:12]
    if fake.thinking and not body["model"].startswith(NO_REASONING):
        item = {"type": "reasoning", "id": f"rs_{turn}", "summary": []}
        # The SDK's ResponseReasoningItem says that this is "populated by default".
        item["encrypted_content"] = sign(item["id"], body["model"])
        suffix = f"after_{item['id']}"
        yield item, "", ""
    if reply.text:
        item = {"type": "message", "id": f"msg_{suffix}", "role": "assistant", "status": "completed"}
        item["content"] = [{"type": "output_text", "text": reply.text, "annotations": []}]
        if fake.thinking:
            item["phase"] = "commentary" if reply.calls else "final_answer"
        yield item, "output_text", reply.text
    for number, call in enumerate(reply.calls):
        item = {"type": "function_call", "id": f"fc_{number}_{suffix}", "call_id": f"call_{turn}{number}"}
        yield (
            item | {"name": call.name, "arguments": call.arguments},
            "function_call_arguments",
            call.arguments,
        )
