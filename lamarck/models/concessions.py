"""A request that was refused, asked again in a plainer form.

No table can say what every model behind every server accepts, and a refusal costs nothing. So we ask for
what we want, and give up one thing at a time. The refusal's words only choose what goes first: servers
word it in too many ways to match, and if doing without a thing works, that was the thing.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace

from lamarck.core.messages import AssistantMessage, Json, Request
from lamarck.models import attachments, windows
from lamarck.models.adapters.anthropic_messages import DEFAULT_OUTPUT_TOKENS
from lamarck.models.failures import TOO_LONG, Failure
from lamarck.models.settings import Endpoint
from lamarck.models.structured import json_only

ABOUT_FILES = r"image|multi-?modal|mmproj|\bpdf|图片|图像"
ABOUT_REASONING = r"signature|thinking.{0,2} block|encrypted.content|reasoning.(content|details|item)"
LEAST_OUTPUT_TOKENS = 4_000
CANNOT_SWITCH = {
    "least": "{model} cannot switch thinking off, so it is asked for low effort.",
    "auto": "{model} does not take the thinking setting, so that is left out.",
}


@dataclass(frozen=True)
class Terms:
    """How a request is to be sent."""

    request: Request
    endpoint: Endpoint
    forms: attachments.Forms
    schema_in_prompt: bool = False
    without_reasoning: bool = False
    asked_thinking: str = "auto"


class Conceded:
    """What one server has refused so far, so that this process does not ask for it again."""

    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint, self._asked_thinking = endpoint, endpoint.thinking
        # These go one by one. A server may take one schema and not another, and one bad picture must not
        # blind every conversation of a gateway.
        self._schemas: list[Json] = []
        self._forms: dict[attachments.Place, attachments.Form] = {}

    def terms_for(self, request: Request) -> Terms:
        endpoint = self._endpoint
        forms = attachments.planned(request.messages, endpoint, self._forms)
        in_prompt = not endpoint.preset.takes_schema or request.schema in self._schemas
        return Terms(request, endpoint, forms, in_prompt, asked_thinking=self._asked_thinking)

    def remember(self, first: Terms, accepted: Terms) -> None:
        if accepted.endpoint != first.endpoint:
            self._endpoint = accepted.endpoint
        if refused := accepted.forms.items() - first.forms.items():
            self._forms.update(refused)
        elif accepted.request.schema and accepted.schema_in_prompt and not first.schema_in_prompt:
            self._schemas.append(accepted.request.schema)


def prepared(terms: Terms, window: int) -> tuple[Request, list[str]]:
    """The request on these terms, and what the user should know of them."""
    request, notices = terms.request, []
    if terms.forms:
        messages, used = attachments.in_forms(request.messages, terms.forms, window)
        request = replace(request, messages=tuple(messages))
        notices = [notice for form, notice in attachments.NOTICES.items() if form in used]
    if terms.schema_in_prompt and request.schema is not None:
        system = f"{request.system}\n\n{json_only(request.schema)}".lstrip()
        request = replace(request, system=system, schema=None)
    if terms.without_reasoning or request.system != terms.request.system:  # it is signed for that too
        plain = (replace(m, state=None) if isinstance(m, AssistantMessage) else m for m in request.messages)
        request = replace(request, messages=tuple(plain))
    if terms.endpoint.thinking != terms.asked_thinking:
        notices.append(CANNOT_SWITCH[terms.endpoint.thinking])
    return request, [notice.format(model=terms.endpoint.origin) for notice in notices]


def concede(terms: Terms, error: Failure, *, last_resort: bool = False) -> Terms | None:
    """The next terms to try, or None. As a `last_resort`, attachments are blamed for any failure."""

    def says(words: str) -> bool:
        return bool(re.search(words, error.words, re.IGNORECASE))

    def fewer_files(terms: Terms) -> Terms | None:
        forms = attachments.reduced(terms.request.messages, terms.forms, too_long=error.cause is TOO_LONG)
        return replace(terms, forms=forms) if forms else None

    steps: list[tuple[bool, Callable[[Terms], Terms | None]]]
    if error.fault == "bad_request":
        steps = [
            (says(ABOUT_FILES), fewer_files),
            (says(ABOUT_REASONING), _without_reasoning),
            (says("thinking|reasoning|effort") and not says(ABOUT_REASONING), _thinking_left_to_the_model),
            (says("max_completion_tokens"), _newer_name_for_the_limit),
            (says("max_tokens"), _lower_limit),
            (says("stream_options"), _without_usage),
            (says("after role 'tool'"), _with_replies_to_results),
            (True, _schema_in_prompt),
            (error.status != 404, _without_reasoning),
            (True, fewer_files),
        ]
    else:  # llama.cpp answers a picture with a 500, and OpenRouter's moderation with a 403
        about_files = error.status == 413 or (error.status in (403, 500) and says(ABOUT_FILES))
        # Some count the longest reply against the window, and ours alone would fill a small one.
        no_room = error.cause is TOO_LONG and 0 < windows.in_refusal(error.words) < 4 * _limit(terms.endpoint)
        steps = [
            (no_room and says("max_tokens|completion|output"), _lower_limit),
            (about_files or (last_resort and error.fault != "rate_limit"), fewer_files),
        ]
    return next((plainer for applies, step in steps if applies and (plainer := step(terms))), None)


def _without_reasoning(terms: Terms) -> Terms | None:
    """Stored reasoning is signed for one account, one list of tools and one exact past."""
    replies = (message for message in terms.request.messages if isinstance(message, AssistantMessage))
    was_sent = any(reply.state and reply.origin == terms.endpoint.origin for reply in replies)
    return replace(terms, without_reasoning=True) if was_sent and not terms.without_reasoning else None


def _schema_in_prompt(terms: Terms) -> Terms | None:
    was_sent = terms.request.schema is not None and not terms.schema_in_prompt
    return replace(terms, schema_in_prompt=True) if was_sent else None


def _thinking_left_to_the_model(terms: Terms) -> Terms | None:
    """A model that always thinks can still think little. One that never does takes no effort either."""
    endpoint = terms.endpoint
    if endpoint.thinking == "auto":
        return None
    thinking = "least" if endpoint.thinking == "off" else "auto"
    effort = {"off": "low", "least": ""}.get(endpoint.thinking, endpoint.effort)
    return replace(terms, endpoint=replace(endpoint, thinking=thinking, effort=effort))


def _newer_name_for_the_limit(terms: Terms) -> Terms | None:
    limit = terms.endpoint.max_output_tokens
    return _with_fields(terms, max_tokens=None, max_completion_tokens=limit) if limit else None


def _limit(endpoint: Endpoint) -> int:
    """The output limit that we chose because the API demands one. 0 if there is none, or it is the user's."""
    is_ours = endpoint.preset.api == "anthropic_messages" and not endpoint.max_output_tokens
    return is_ours and (endpoint.extra_body.get("max_tokens") or DEFAULT_OUTPUT_TOKENS)


def _lower_limit(terms: Terms) -> Terms | None:
    half = _limit(terms.endpoint) // 2
    return _with_fields(terms, max_tokens=half) if half >= LEAST_OUTPUT_TOKENS else None


def _without_usage(terms: Terms) -> Terms | None:
    return _with_fields(terms, stream_options=None)


def _with_fields(terms: Terms, **fields: int | None) -> Terms | None:
    endpoint = replace(terms.endpoint, extra_body=terms.endpoint.extra_body | fields)
    return None if endpoint == terms.endpoint else replace(terms, endpoint=endpoint)


def _with_replies_to_results(terms: Terms) -> Terms | None:
    endpoint = replace(terms.endpoint, replies_to_results=True)
    return None if endpoint == terms.endpoint else replace(terms, endpoint=endpoint)
