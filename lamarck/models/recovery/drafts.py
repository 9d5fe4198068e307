"""One reply, written over several attempts.

Words that have gone down a pipe cannot be taken back. So a later attempt never starts afresh: it is shown
the draft and asked to go on. Asking is the only way that every provider accepts, since some refuse a
conversation that ends with the assistant. The conversation then keeps one whole reply, with no seams.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from lamarck.core.messages import AssistantMessage, Model, Request, ToolCall, UserMessage
from lamarck.models.remote import RemoteModel, without_cut_calls

# A model told only to go on loses the space or the half word at the join. Repeating the end marks the spot.
GO_ON = (
    "[Your reply was cut off, and no tool call in it was run. Go on with it, without comment. "
    "Begin by repeating exactly these last words of it:]\n{tail}"
)
TAIL_CHARS = 60
MIN_REPEAT_CHARS = 12  # fewer may match by chance


class PartialReply:
    def __init__(self, request: Request) -> None:
        self.request = request
        self.text = ""  # all that has been shown so far
        self.sent = request  # the last attempt as the model got it, after every wrapper
        self.cut_calls: tuple[ToolCall, ...] = ()
        self.unmarked_join = False  # a piece did not begin with a repeat, so it may not belong where it is
        self.notices: list[str] = []  # what the model could not be sent
        self.last_resort = False  # nothing else has helped, so attachments may be left out
        self._continued = False

    def next_request(self, model: Model) -> Request:
        if self.request.schema:  # nobody watches JSON arrive, and a schema forces it to start at the top
            self.text = ""
        messages = self.request.messages
        self._continued = bool(self.text)
        if self.text.strip():
            go_on = UserMessage(GO_ON.format(tail=_tail(self.text)), "harness")
            messages += (AssistantMessage(self.text), go_on)
        return replace(self.request, messages=messages, model=Writer(model, self))

    def whole(self, last: AssistantMessage) -> AssistantMessage:
        """Signed thinking is bound to the request it answered. If that held our GO_ON, it cannot be kept."""
        return replace(last, text=self.text, state=None if self._continued else last.state)


@dataclass(frozen=True)
class Writer:
    """A model, writing into a draft. What it says a second time is neither shown nor kept."""

    model: Model
    draft: PartialReply

    def __getattr__(self, name: str) -> Any:
        """The wrappers further in ask a model for its endpoint, or failing that its name."""
        if name == "__name__":
            return getattr(self.model, name, type(self.model).__name__)
        return getattr(self.model, name)

    def __call__(self, request: Request, on_text: Callable[[str], None]) -> AssistantMessage:
        before, held = self.draft.text, ""
        shown: list[str] = []

        def relay(piece: str) -> None:
            nonlocal held
            if not shown:
                held += piece
                if held in before:  # too early to tell whether this is a repeat
                    return
                piece = new_part(before, held)
            shown.append(piece)
            on_text(piece)

        try:
            if isinstance(self.model, RemoteModel):
                tell, last_resort = self.draft.notices.append, self.draft.last_resort
                reply = self.model.as_it_came(request, relay, tell, last_resort=last_resort)
            else:
                reply = self.model(request, relay)
        finally:
            self.draft.text = before + "".join(shown)
            self.draft.unmarked_join |= bool(before.strip() and shown) and new_part(before, held) == held
        only_repeated = reply.stop != "end" and reply.text in before
        added = "" if only_repeated else new_part(before, reply.text)
        if held and added and not shown:
            on_text(added)
        self.draft.text, self.draft.sent = before + added, request
        self.draft.cut_calls = () if reply.stop == "end" else reply.calls
        return without_cut_calls(replace(reply, text=added))


def new_part(before: str, more: str) -> str:
    """`more`, less any start of it that repeats the end of `before`, or the whole of it."""
    asked = _tail(before)
    if asked and more.startswith(asked):  # first, or a column of zeros would match further back than this
        return more[len(asked) :]
    opening = more[:MIN_REPEAT_CHARS]
    start = before.find(opening) if len(opening) == MIN_REPEAT_CHARS else -1
    while start != -1 and not more.startswith(before[start:]):
        start = before.find(opening, start + 1)
    return more if start == -1 else more[len(before) - start :]


def _tail(text: str) -> str:
    return text[-TAIL_CHARS:].lstrip()
