"""Pictures and PDFs in a long conversation: which stay in view, and how the model gets the others back.

No summary can stand for a picture. So the newest are sent along with the summary, and the rest are listed
under it by an id that `read_result` takes.
"""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace

from lamarck.core.messages import AssistantMessage, Attachment, Message, Request, ToolResult
from lamarck.storage.attachment_store import AttachmentStore

# For one request. Gemini takes 20 MB in all and Anthropic 100 pictures, however large the window is.
MAX_BYTES, MAX_COUNT = 18_000_000, 80
MAX_LISTED = 20
SHOWN = "[Attached here again, from earlier: {names}]"
LEFT_OUT = "[No longer attached: {names}. {way_back}]"
CALL = "To see one again, call read_result with its id."
ASK = "If you need one, ask the user to send it again."
GONE = "[{name} was attached here, and is no longer stored.]"


def loaded(request: Request, store: AttachmentStore) -> Request:
    """With the contents of the attachments that came from a stored conversation."""

    def whole(message: Message) -> Message:
        if isinstance(message, AssistantMessage) or all(one.data for one in message.attachments):
            return message
        found = [(one.name, store.loaded(one)) for one in message.attachments]
        text = "\n".join([message.text, *(GONE.format(name=name) for name, one in found if not one)])
        return replace(message, text=text, attachments=tuple(one for _, one in found if one))

    if not any(message.attachments for message in request.messages):
        return request
    return replace(request, messages=tuple(map(whole, request.messages)))


def are_too_many(messages: Iterable[Message], store: AttachmentStore) -> bool:
    sizes = [store.size(one) for message in messages for one in message.attachments]
    return len(sizes) > MAX_COUNT or sum(sizes) > MAX_BYTES


def unseen_from(messages: Sequence[Message]) -> int:
    """Where the last round of calls starts, if it brought attachments that the model has yet to see."""
    position, has_any = len(messages), False
    while position and not isinstance(message := messages[position - 1], AssistantMessage):
        position -= 1
        has_any |= isinstance(message, ToolResult) and bool(message.attachments)
    return position - 1 if has_any else len(messages)


def newest(messages: Sequence[Message], positions: Sequence[int], budget: int) -> list[int]:
    """The last of these messages whose attachments fit in `budget` tokens together."""
    chosen: list[int] = []
    for position in reversed(positions):
        if (size := sum(one.tokens for one in messages[position].attachments)) <= budget:
            chosen.insert(0, position)
            budget -= size
    return chosen


def listing(
    messages: Sequence[Message], positions: Sequence[int], shown: Collection[int], *, can_fetch: bool
) -> list[str]:
    """Lines for a compaction's note about the attachments of these messages."""
    kept = {one.id: one.name for n in positions if n in shown for one in messages[n].attachments}
    left = {one.id: one.name for n in positions for one in messages[n].attachments if one.id not in kept}
    names = [f'{name} (id="{key}")' if can_fetch else name for key, name in left.items()]
    if (older := len(names) - MAX_LISTED) > 0:
        names[:older] = [f"{older} older ones"]
    lines = [SHOWN.format(names=", ".join(kept.values()))] if kept else []
    return lines + [LEFT_OUT.format(names=", ".join(names), way_back=CALL if can_fetch else ASK)] * bool(left)


def by_id(messages: Sequence[Message], withheld: Collection[int]) -> dict[str, Attachment]:
    """Those that the model may ask to see again, oldest first."""
    return {one.id: one for n, m in enumerate(messages) if n not in withheld for one in m.attachments}
