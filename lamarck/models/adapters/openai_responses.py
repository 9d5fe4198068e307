"""OpenAI's Responses API.

The transcript is ours, so nothing is stored with the provider. The price is that the model's reasoning
comes to us encrypted, and we must hand its items back as they came for it to keep its train of thought.
It comes unasked. Asking for it with `include` gets a request refused by models that do not reason.
"""

from collections.abc import Callable, Iterable

from lamarck.core.messages import (
    PDF,
    AssistantMessage,
    Json,
    Message,
    Request,
    Stop,
    ToolResult,
    Usage,
    UserMessage,
)
from lamarck.models.adapters.wire import (
    OPENAI_LIMITS,
    Send,
    client_options,
    data_url,
    portable,
    present,
    reasoning_effort,
    sender,
    strict,
)
from lamarck.models.failures import Reported, known_stop, whole_call
from lamarck.models.settings import Endpoint

INCOMPLETE: dict[str, Stop] = {"max_output_tokens": "length", "content_filter": "refusal"}


def connect(endpoint: Endpoint) -> Send:
    import openai

    return sender(openai, openai.OpenAI(**client_options(openai, endpoint)), "/responses")


def to_body(request: Request, endpoint: Endpoint) -> Json:
    messages = portable(request.messages, endpoint.origin)
    body = present(
        model=endpoint.model,
        instructions=request.system,
        # Strict is the default here, and it would make every optional argument a required one.
        tools=[
            {
                "type": "function",
                "name": tool.name,
                "description": tool.description,
                "parameters": tool.parameters,
                "strict": False,
            }
            for tool in request.tools
        ],
        input=[item for message in messages for item in _items(message)],
        reasoning=present(effort=reasoning_effort(endpoint)),
        max_output_tokens=endpoint.max_output_tokens,
    )
    if request.schema:
        schema = strict(request.schema, OPENAI_LIMITS)
        body["text"] = {"format": {"type": "json_schema", "name": "answer", "strict": True, "schema": schema}}
    return body | {"store": False}


def _items(message: Message) -> list[Json]:
    if isinstance(message, UserMessage):
        return [{"role": "user", "content": _content(message)}]
    if isinstance(message, ToolResult):
        return [{"type": "function_call_output", "call_id": message.call_id, "output": _content(message)}]
    if message.state and "items" in message.state:
        return list(message.state["items"])
    text = [{"role": "assistant", "content": message.text}] if message.text.strip() else []
    return text + [
        {"type": "function_call", "call_id": call.id, "name": call.name, "arguments": call.arguments}
        for call in message.calls
    ]


def _content(message: UserMessage | ToolResult) -> str | list[Json]:
    files: list[Json] = [
        {"type": "input_file", "filename": "document.pdf", "file_data": data_url(file)}
        if file.media_type == PDF
        else {"type": "input_image", "image_url": data_url(file), "detail": "auto"}
        for file in message.attachments
    ]
    return [{"type": "input_text", "text": message.text}, *files] if files else message.text


def to_reply(events: Iterable[Json], on_text: Callable[[str], None]) -> AssistantMessage:
    words: list[str] = []
    items: list[Json] = []
    response: Json = {}
    stop: Stop = "cut"  # until the server says otherwise
    refused = False
    for event in events:
        kind = event.get("type")
        if kind in ("response.output_text.delta", "response.refusal.delta"):
            refused = refused or kind == "response.refusal.delta"
            words.append(event["delta"])
            on_text(event["delta"])
        elif kind == "response.output_item.added" and words and event["item"]["type"] == "message":
            words.append("\n\n")  # one response may hold a remark and then the answer
            on_text("\n\n")
        elif kind == "response.output_item.done" and event["item"] not in items:  # or a call would run twice
            items.append(event["item"])
        elif kind == "response.completed":
            response, stop = event["response"], "refusal" if refused else "end"
        elif kind == "response.incomplete":
            response = event["response"]
            stop = known_stop(
                (response.get("incomplete_details") or {}).get("reason") or "incomplete", INCOMPLETE
            )
        elif kind == "response.failed":
            raise Reported(event["response"].get("error"))
        elif kind == "error":
            raise Reported(event)

    calls = tuple(
        whole_call(item["call_id"], item["name"], item["arguments"])
        for item in items
        if item["type"] == "function_call"
    )
    # Without reasoning or a phase, the text and the calls say all that the items do.
    special = any(item["type"] == "reasoning" or item.get("phase") for item in items)
    returnable = all(item.get("encrypted_content") for item in items if item["type"] == "reasoning")
    state = {"items": items} if special and returnable else None
    return AssistantMessage("".join(words), calls, stop, _usage(response.get("usage")), state=state)


def _usage(counts: Json | None) -> Usage | None:
    if not counts:
        return None
    details = counts.get("input_tokens_details") or {}
    return Usage(
        counts.get("input_tokens") or 0,
        counts.get("output_tokens") or 0,
        details.get("cached_tokens") or 0,
        details.get("cache_write_tokens") or 0,
    )
