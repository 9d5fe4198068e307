"""Where a compaction cuts a conversation, what it keeps in view, and whether that is worth a model call."""

from collections.abc import Collection, Iterable, Sequence

from lamarck.context import attached
from lamarck.context.view import Compaction, find_cut, open_request
from lamarck.context.window import weight
from lamarck.core.messages import Message

# As shares of the window. They add up to well under `compact_at`, or we would compact at every step.
KEPT, SUMMARY, RULES, ATTACHED, WORTH_IT = 0.2, 0.1, 0.08, 0.06, 0.1
MIN_GAIN_TOKENS = 200


def plan(
    messages: Sequence[Message],
    last: Compaction,
    forgotten: Collection[int],
    window: int,
    *,
    forced: bool,
    crowded: bool,
) -> tuple[Compaction, bool]:
    """The next record, with no summary yet, and whether enough would go. `crowded`: with attachments."""
    # Forced means that the window may be smaller than we think, so go by the conversation as well.
    keep = 0 if crowded else min(int(window * KEPT), weight(messages[last.covers :]) // 4)
    cut = find_cut(messages, last.covers, keep)
    if not forced:
        cut = max(min(cut, attached.unseen_from(messages)), last.covers)
    pinned = [position for position in open_request(messages) if position < cut]
    leaving = [n for n in [*last.pinned, *range(last.covers, cut)] if n not in pinned]
    pictured = sorted(n for n in {*last.shown, *leaving} if messages[n].attachments and n not in forgotten)
    was_refused = forced and open_request(messages)  # perhaps for its attachments
    shown = attached.newest(messages, pictured, 0 if crowded or was_refused else int(window * ATTACHED))
    gain = weight(messages[n] for n in leaving) + _attached(messages, last.shown) - _attached(messages, shown)
    is_enough = gain >= (MIN_GAIN_TOKENS if forced else window * WORTH_IT)
    return Compaction(cut, len(messages), pinned, shown=shown), is_enough or bool(crowded and pictured)


def _attached(messages: Sequence[Message], positions: Iterable[int]) -> int:
    return sum(one.tokens for position in positions for one in messages[position].attachments)
