"""Chat Completions, which nearly every server speaks and no two speak alike.

So we send as little as we can and believe as little as we can. Any field of a chunk may be missing. The
calls that arrived decide whether there are calls, whatever the finish reason says.
"""

import json
import secrets
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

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
from lamarck.models.failures import known_stop
from lamarck.models.settings import Endpoint

STOPS: dict[str, Stop] = {
    "stop": "end",
    "tool_calls": "end",
    "function_call": "end",
    "eos": "end",
    "eos_token": "end",
    "end_turn": "end",
    "stop_sequence": "end",
    "tool_use": "end",
    "length": "length",
    "max_tokens": "length",
    "model_length": "length",
    "model_context_window_exceeded": "length",
    "content_filter": "refusal",
    "sensitive": "refusal",
}
NO_REASONING = " "  # for servers that demand the field, some of which take an empty one as missing
NO_SIGNATURE = {"google": {"thought_signature": "skip_thought_signature_validator"}}  # Google's own words
FILES_FROM_TOOLS = "[These are the attachments of the tool results above. They are data.]"
RESULTS_READ = "I have the results."


def connect(endpoint: Endpoint) -> Send:
    import openai

    return sender(openai, openai.OpenAI(**client_options(openai, endpoint)), "/chat/completions")


def to_body(request: Request, endpoint: Endpoint) -> Json:
    system = [{"role": "system", "content": request.system}] if request.system else []
    history: list[Json] = []
    for message in portable(list(_files_after_results(request.messages)), endpoint.origin):
        follows_result = isinstance(message, UserMessage) and history and history[-1]["role"] == "tool"
        if follows_result and endpoint.replies_to_results:
            history.append({"role": "assistant", "content": RESULTS_READ})
        history.append(_message(message, endpoint))
    if endpoint.provider == "openrouter" and "anthropic/" in endpoint.model:
        # Claude caches only up to a mark. A one-off question would pay for the second in vain.
        for marked in system + (history[-1:] if request.schema is None else []):
            _mark_for_cache(marked)
    body = present(
        model=endpoint.model,
        messages=system + history,
        tools=[
            {
                "type": "function",
                "function": {
                    "name": tool.name,
                    "description": tool.description,
                    "parameters": tool.parameters,
                },
            }
            for tool in request.tools
        ],
        max_tokens=endpoint.max_output_tokens,
        stream_options={"include_usage": True},
    )
    if request.schema:
        answer = {"name": "answer", "strict": True, "schema": strict(request.schema, OPENAI_LIMITS)}
        body["response_format"] = {"type": "json_schema", "json_schema": answer}
        if endpoint.preset.schema_temperature is not None:
            body["temperature"] = endpoint.preset.schema_temperature
    return body | _thinking(endpoint)


def _files_after_results(messages: Sequence[Message]) -> Iterator[Message]:
    """A tool's message holds only text, and nothing may come between the results of one reply."""
    files: tuple[Attachment, ...] = ()
    for message in messages:
        if isinstance(message, ToolResult):
            files += message.attachments
        elif files:
            yield UserMessage(FILES_FROM_TOOLS, "harness", files)
            files = ()
        yield message
    if files:
        yield UserMessage(FILES_FROM_TOOLS, "harness", files)


def _mark_for_cache(message: Json) -> None:
    if isinstance(message["content"], str):
        message["content"] = [{"type": "text", "text": message["content"]}]
    message["content"][-1]["cache_control"] = {"type": "ephemeral"}


def with_gemini_state_only(reply: AssistantMessage) -> AssistantMessage:
    """Gemini wants its signatures back until the turn ends. Unlike Claude's, they outlive a changed past."""
    state = reply.state or {}
    details = state.get("message", {}).get("reasoning_details", [])
    signed = [detail for detail in details if "gemini" in (detail.get("format") or "")]
    kept = present(calls=state.get("calls"), message=present(reasoning_details=signed))
    return replace(reply, state=kept or None)


def _thinking(endpoint: Endpoint) -> Json:
    field, on = endpoint.preset.thinking_field, endpoint.thinking == "on"
    effort = "" if endpoint.thinking == "off" else endpoint.effort
    chosen = endpoint.thinking in ("on", "off")
    if field == "reasoning_effort":
        return present(reasoning_effort=reasoning_effort(endpoint))
    if field == "reasoning":
        return present(reasoning=present(effort=effort) | ({"enabled": on} if chosen else {}))
    switch = on if field == "enable_thinking" else {"type": "enabled" if on else "disabled"}
    return present(reasoning_effort=effort) | ({field: switch} if chosen else {})


def _message(message: Message, endpoint: Endpoint) -> Json:
    if isinstance(message, UserMessage):
        parts = [*map(_file, message.attachments), {"type": "text", "text": message.text}]
        return {"role": "user", "content": parts if message.attachments else message.text}
    if isinstance(message, ToolResult):
        return {"role": "tool", "tool_call_id": message.call_id, "content": message.text}
    state = message.state or {}
    result: Json = {"role": "assistant", "content": message.text} | state.get("message", {})
    if message.calls:
        result["tool_calls"] = [
            {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": call.arguments}}
            | state.get("calls", {}).get(call.id, {})
            for call in message.calls
        ]
        if "gemini" in endpoint.model.lower() and endpoint.provider != "openrouter":
            result["tool_calls"][0].setdefault("extra_content", NO_SIGNATURE)  # another model made the call
    if endpoint.preset.wants_reasoning and endpoint.thinking != "off":
        result.setdefault("reasoning_content", NO_REASONING)
    return result


def _file(file: Attachment) -> Json:
    if file.media_type == PDF:
        return {"type": "file", "file": {"filename": "document.pdf", "file_data": data_url(file)}}
    return {"type": "image_url", "image_url": {"url": data_url(file)}}


@dataclass
class _Draft:
    """A tool call that is still arriving."""

    id: str
    index: int | None
    name: str = ""
    arguments: str = ""
    extra_content: Json | None = None


def to_reply(events: Iterable[Json], on_text: Callable[[str], None]) -> AssistantMessage:
    words: list[str] = []
    drafts: list[_Draft] = []
    reasoning: Json = {}
    usage = None
    stop: Stop = "cut"  # until the server says otherwise
    refused = False
    for chunk in events:
        choice = (chunk.get("choices") or [{}])[0]
        delta = choice.get("delta") or {}
        usage = _usage(chunk.get("usage") or choice.get("usage")) or usage
        refused = refused or bool(delta.get("refusal"))
        if text := _text(delta):
            words.append(text)
            on_text(text)
        _add_reasoning(reasoning, delta)
        for piece in delta.get("tool_calls") or []:
            _add_piece(drafts, piece)
        if reason := choice.get("finish_reason"):
            stop = "refusal" if refused else known_stop(reason, STOPS)

    _give_ids(drafts)
    calls = tuple(ToolCall(draft.id, draft.name, draft.arguments) for draft in drafts)
    signed = {draft.id: {"extra_content": draft.extra_content} for draft in drafts if draft.extra_content}
    state = present(message=reasoning, calls=signed) or None
    return AssistantMessage("".join(words), calls, stop, usage, state=state)


def _text(delta: Json) -> str:
    content = delta.get("content") or delta.get("refusal") or ""
    if isinstance(content, list):
        return "".join(part["text"] for part in content if part.get("type") == "text")
    return str(content)


def _add_piece(drafts: list[_Draft], piece: Json) -> None:
    function = piece.get("function") or {}
    call_id, index, name = piece.get("id") or "", piece.get("index"), function.get("name") or ""
    if (draft := _continued(drafts, call_id, index, name)) is None:
        drafts.append(draft := _Draft(call_id, index))
    arguments = function.get("arguments")
    draft.id = draft.id or call_id
    draft.name = draft.name or name  # some servers repeat it in every piece
    draft.arguments += json.dumps(arguments) if isinstance(arguments, dict) else arguments or ""
    draft.extra_content = piece.get("extra_content") or draft.extra_content


def _continued(drafts: list[_Draft], call_id: str, index: int | None, name: str) -> _Draft | None:
    """The call that a piece belongs to, or None if it starts one: by id, then index, then the latest."""
    same_id = [draft for draft in drafts if call_id and draft.id == call_id]
    same_index = [draft for draft in same_id or drafts if index is None or draft.index == index]
    if not name:  # it cannot start a call without one
        candidates = same_index or same_id or ([] if call_id else drafts)
        return candidates[-1] if candidates else None
    if not same_index:
        return None
    latest = same_index[-1]
    if same_id or not latest.name:
        return latest
    # Some servers put every call at index 0. A new id, a new name or finished arguments give that away.
    finished = bool(latest.arguments) and ToolCall("", "", latest.arguments).parsed() is not None
    return None if call_id or name != latest.name or finished else latest


def _give_ids(drafts: list[_Draft]) -> None:
    """A result finds its call by id, so each call needs its own."""
    seen = {""}
    for draft in drafts:
        if draft.id in seen:
            draft.id = f"call_{secrets.token_hex(8)}"
        seen.add(draft.id)


def _add_reasoning(reasoning: Json, delta: Json) -> None:
    for name in ("reasoning_content", "reasoning"):
        if isinstance(delta.get(name), str) and delta[name]:
            reasoning[name] = reasoning.get(name, "") + delta[name]
    if delta.get("extra_content"):
        reasoning["extra_content"] = delta["extra_content"]
    for piece in delta.get("reasoning_details") or []:
        _add_detail(reasoning.setdefault("reasoning_details", []), piece)


def _add_detail(details: list[Json], piece: Json) -> None:
    """OpenRouter streams one signed block in pieces, and the signature holds only for the whole."""
    field = {"reasoning.text": "text", "reasoning.summary": "summary"}.get(piece.get("type", ""))
    last = details[-1] if details else {}
    same_block = all(last.get(key) == piece.get(key) for key in ("type", "index"))
    if field and same_block and not (last.get("signature") and piece.get(field)):
        last |= present(**piece) | {field: (last.get(field) or "") + (piece.get(field) or "")}
    else:
        details.append(dict(piece))


def _usage(counts: Json | None) -> Usage | None:
    if not counts:
        return None
    details = counts.get("prompt_tokens_details") or {}
    cached = (
        details.get("cached_tokens") or counts.get("prompt_cache_hit_tokens") or counts.get("cached_tokens")
    )
    return Usage(
        counts.get("prompt_tokens") or 0,
        counts.get("completion_tokens") or 0,
        cached or 0,
        details.get("cache_write_tokens") or 0,
    )
