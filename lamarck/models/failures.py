"""Whatever an SDK raises, as one `ModelError` that names the cause and the fix.

A status alone misleads: a 429 may mean no credit, and a 500 a prompt that is too long. So do the words
alone: a throttle talks of tokens too. `CAUSES` uses both, and its order settles the doubtful cases. Both
SDKs' errors have the same attributes, so neither is imported.
"""

import re
import time
from collections.abc import Container, Mapping
from dataclasses import dataclass
from email.utils import parsedate_to_datetime

from lamarck.core.errors import Fault, LamarckError, ModelError
from lamarck.core.messages import Stop, ToolCall
from lamarck.models.settings import Endpoint
from lamarck.storage.http import through

MAX_QUOTE_CHARS = 400
MAX_BODY_CHARS = 4_000
# "Please retry in 34.9s", "try again in 1m20s", "retry after 6 seconds", 'retryDelay': '37s'
WAIT = re.compile(
    r"(?:(?:retry|try again|resets?)(?: \w+)? (?:in|after)|wait(?: for)?|retry_?delay\W+|请(?:在|等待)?)\s*"
    r"((?:[0-9.]+ ?(?:[a-z]+|秒) ?){1,3})",
    re.IGNORECASE,
)
SECONDS_IN = {"ms": 0.001, "milli": 0.001, "s": 1, "秒": 1, "m": 60, "h": 3_600}


@dataclass(frozen=True)
class Cause:
    fault: Fault  # coarser than the cause: it says what would help
    brief: str  # follows the model's name in a notice
    fix: str  # formatted with the endpoint
    statuses: Container[int | None] = ()  # None is an error inside a stream that began well
    words: str = ""


NO_CREDIT = Cause(
    "auth",  # like a bad key, it takes a person to put right
    "has no credit left",
    "Add credit or raise the spending limit with the provider.",
    {402},
    r"insufficient[_ ](quota|balance|credit)|spend(ing)?[_ ]limit|credit balance|billing_hard_limit|arrearage"
    r"|exceeded_current_quota|billing_error|specified (workspace )?API usage limits|余额不足",
)
BAD_KEY = Cause(
    "auth",
    "refused the key",
    "Check {0.key_name}, and that it may use {0.model}.",
    {401, 403},
    r"authentication_error|permission_error|invalid_api_key|API key not valid",
)
THROTTLED = Cause(
    "rate_limit",
    "asked us to slow down",
    "Wait a little and try again.",
    {429},
    r"rate[_ ]limit|throttl|tokens per min|too many requests",
)
TOO_LONG = Cause(
    "overflow",
    "found the request too long",
    "Start a new conversation, or choose a model with a larger context.",
    {413},
    r"context[_ ](length|size|window|limit)|(prompt|input) (is )?too long|model token limit"
    r"|maximum model length|(prompt|input) ?超长"
    r"|range of input length|prompt exceeds max length|token count.{0,40}exceeds|maximum prompt length"
    r"|tokens`? must be <=|less than \d+ tokens|too many (input )?tokens|reduce the length"
    r"|(input|prompt|total|requested) (tokens|length)\b.{0,60}(exceed|longer than|greater than)",
)
NOT_FOUND = Cause(
    "bad_request",
    "was not found",
    "Check {0.model_name} ({0.model}) and {0.url_name}, which often ends in /v1.",
    {404, 405},
    r"model_not_found|not_found_error|model not exist|not a valid model",
)
SERVER = Cause(
    "unavailable",
    "is having trouble",
    "The trouble is on the server. Try again shortly.",
    {None, 408, 409, *range(500, 600)},
)
BAD_REQUEST = Cause(
    "bad_request",
    "refused the request",
    "Check {0.model_name}, and that the model supports the settings under [{0.table}].",
)
CAUSES = (NO_CREDIT, BAD_KEY, THROTTLED, TOO_LONG, NOT_FOUND, SERVER)  # the first that fits
# DashScope's limit on tokens a minute comes in the very words that OpenAI uses for no credit.
ONLY_THIS_MINUTE = r"error-code#token-limit|allocated quota exceeded"
# OpenAI's and Groq's limit on tokens a minute. No wait helps a request that is larger than all of it.
SHARE_OF_A_MINUTE = re.compile(r"Limit (\d{4,9}), Requested (\d{1,9})")
OTHER_REGION = (
    " A key works only in the region that issued it: "
    "in `lamarck init`, choose {0}-cn for mainland China and {0} for elsewhere."
)
# Inside a stream there is no status to say that the request is at fault and would only fail again.
FINAL_IN_STREAM = r"invalid_request_error|invalid_prompt|bio_policy|policy_violation|data_residency_mismatch"

# With these there is no answer from the server to classify.
SILENT = Cause(
    "unavailable", "did not answer in time", "Try again, or raise timeout_seconds under [{0.table}]."
)
UNREACHABLE = Cause(
    "unavailable", "cannot be reached", "Check the network, that the server is running, and {0.url_name}."
)
GARBLED = Cause(
    "bad_output",
    "gave an answer that cannot be read",
    "Check that the provider named matches the server, and any proxy settings.",
)


def classify(status: int | None, body: str) -> Cause:
    text = body[:MAX_BODY_CHARS]
    if status is None and re.search(FINAL_IN_STREAM, text):
        status = 400
    if status == 429 and re.search(ONLY_THIS_MINUTE, text, re.IGNORECASE) and "free allo" not in text.lower():
        return THROTTLED
    if (share := SHARE_OF_A_MINUTE.search(text)) and int(share[2]) > int(share[1]):
        return TOO_LONG
    for cause in CAUSES:
        if status in cause.statuses or (cause.words and re.search(cause.words, text, re.IGNORECASE)):
            return cause
    return BAD_REQUEST


class Failure(ModelError):
    """A `ModelError` whose cause is known."""

    def __init__(
        self,
        cause: Cause,
        message: str,
        *,
        status: int | None = None,
        retry_after: float | None = None,
        words: str = "",
    ) -> None:
        super().__init__(cause.fault, message, status=status, retry_after=retry_after)
        self.cause = cause
        self.words = words  # all that the server said, to search and never to show


class Reported(Exception):
    """An error that came as an event in the stream, and that the SDK passed on like any other."""

    def __init__(self, body: object) -> None:
        self.body = body


class UnknownStop(Exception):
    """The server ended a reply for a reason that is in no table of ours."""


def known_stop(reason: str, stops: Mapping[str, Stop]) -> Stop:
    if (stop := stops.get(str(reason).lower())) is None:
        raise UnknownStop(reason)
    return stop


def whole_call(call_id: object, name: object, arguments: object) -> ToolCall:
    """A null in one of these would be stored, and would break every later request."""
    if not (isinstance(call_id, str) and isinstance(name, str) and isinstance(arguments, str)):
        raise ValueError("a tool call came without its id, name or arguments")
    return ToolCall(call_id, name, arguments)


def is_network_error(error: Exception) -> bool:
    return _is_a(error, "APIConnectionError")


def as_model_error(error: Exception, endpoint: Endpoint) -> ModelError:
    if isinstance(error, ModelError):
        return error
    if isinstance(error, LamarckError):  # a setting, so like a bad key it takes a person to put right
        return Failure(Cause("auth", "cannot be called", ""), str(error))
    server = f"{endpoint.provider} at {endpoint.base_url}"
    if not hasattr(error, "status_code"):
        server += through(endpoint.base_url)
    status, retry_after, words = None, None, ""
    if isinstance(error, UnknownStop):
        brief = f'stopped its answer with the reason "{_quote(str(error), endpoint)[:80]}"'
        cause, what = Cause("unavailable", brief, "Try again, or choose another model."), f"{server} {brief}"
    elif _is_a(error, "APITimeoutError"):
        cause, what = SILENT, f"{server} did not answer in time"
    elif is_network_error(error):
        cause, what = UNREACHABLE, f"Cannot reach {server}: {_quote(str(error.__cause__ or error), endpoint)}"
    elif not hasattr(error, "body"):
        said = _quote(f"{type(error).__name__}: {error}", endpoint)
        cause, what = GARBLED, f"The call to {server} failed: {said}"
    else:
        status = _status(error, error.body)
        said = _quote(_message_in(error.body) or str(error), endpoint)
        words = str(error.body)[:MAX_BODY_CHARS]
        cause = classify(status, words)
        what = f"{server} answered {status or 'with an error'}: {said}"
        if (response := getattr(error, "response", None)) is not None:
            retry_after = _retry_after(response.headers)
        retry_after = _wait_in(words) if retry_after is None else retry_after
    fix = cause.fix.format(endpoint)
    if status == 401 and endpoint.preset.mainland_url:
        fix += OTHER_REGION.format(endpoint.provider)
    return Failure(cause, f"{what}. {fix}", status=status, retry_after=retry_after, words=words)


def _is_a(error: Exception, name: str) -> bool:
    return any(kind.__name__ == name for kind in type(error).__mro__)


def _status(error: Exception, body: object) -> int | None:
    """Once a stream has begun its status is 200. Some servers then put the real one in the error."""
    given = getattr(error, "status_code", None), body.get("code") if isinstance(body, dict) else None
    return next((status for status in given if isinstance(status, int) and 300 <= status < 600), None)


def _message_in(body: object) -> str:
    if isinstance(body, list):  # Gemini's
        return " ".join(_message_in(part) or str(part) for part in body)
    if isinstance(body, dict):
        said = _message_in(body.get("error") or body.get("message") or body.get("detail"))
        # OpenRouter says only "Provider returned error", and keeps that provider's words here.
        passed_on = body["metadata"].get("raw") if isinstance(body.get("metadata"), dict) else ""
        return f"{said}: {passed_on}" if passed_on else said
    return str(body or "")


def _quote(text: str, endpoint: Endpoint) -> str:
    """A server's words, fit to show. Some servers repeat the key they were sent."""
    if len(endpoint.api_key) > 3:  # hiding a placeholder such as "x" would only garble the words
        text = text.replace(endpoint.api_key, "[key]")
    printable = "".join(c if c.isprintable() else " " for c in text[:MAX_QUOTE_CHARS])
    return " ".join(printable.split()).rstrip(".")


def _wait_in(words: str) -> float | None:
    wait = WAIT.search(words)
    parts = re.findall(r"([0-9]{1,9}(?:\.[0-9]+)?) ?(ms|milli|[smh秒])", wait[1].lower() if wait else "")
    return sum(float(number) * SECONDS_IN[unit] for number, unit in parts) or None


def _retry_after(headers: Mapping[str, str]) -> float | None:
    """The standard header holds either seconds or a date."""
    for name, per_second in (("retry-after-ms", 1000), ("retry-after", 1)):
        if re.fullmatch(r"[0-9]{1,15}(\.[0-9]+)?", value := headers.get(name, "")):
            return float(value) / per_second
    try:
        return max(0.0, parsedate_to_datetime(value).timestamp() - time.time())
    except (ValueError, OverflowError):
        return None
