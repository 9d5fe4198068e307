"""The rules that all three services enforce. None of this is shared with the adapters it checks."""

import base64
import hashlib
import json
import re
from dataclasses import replace

from lamarck.core.messages import AssistantMessage, Attachment, Request, ToolResult

NAME = re.compile("[A-Za-z0-9_-]{1,64}")
KEYWORDS = {
    *("type", "properties", "required", "additionalProperties", "items", "anyOf"),
    *("enum", "const", "$ref", "$defs", "description", "title", "format"),
}
OPENAI_KEYWORDS = KEYWORDS | {"minItems", "maxItems", "minimum", "maximum", "pattern"}
MAGIC = {
    "image/png": b"\x89PNG",
    "image/jpeg": b"\xff\xd8",
    "image/webp": b"RIFF",
    "application/pdf": b"%PDF",
}


class Rejected(Exception):
    def __init__(self, message, status=400, code=None, headers=None):
        super().__init__(message)
        self.status = status
        self.code = code
        self.headers = headers or {}


def require(condition, message, status=400):
    if not condition:
        raise Rejected(message, status)


def only(fields, allowed):
    extra = sorted(set(fields) - set(allowed.split()))
    require(not extra, f"Extra inputs are not permitted: {extra}")


def sign(*parts):
    """Signatures keep no state, so a conversation can resume against a new fake."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:24]


def pieces(text, size):
    return [text[start : start + size] for start in range(0, len(text), size)]


def file_in(media_type, data):
    """A service looks at the bytes, and not only at what they are said to be."""
    require(media_type in MAGIC, f"Unsupported media type {media_type}")
    require(base64.b64decode(data[:16]).startswith(MAGIC[media_type]), "Could not process the file")
    return Attachment("", media_type, data)


def file_at(url):
    require(found := re.match(r"data:([\w/]+);base64,", url), "Expected a base64-encoded data URL")
    return file_in(found[1], url[found.end() :])


def files_of(request):
    return [file for message in request.messages for file in getattr(message, "attachments", ())]


def check_strict(schema, keywords):
    require(set(schema) <= keywords, f"Invalid schema: {sorted(set(schema) - keywords)} not permitted")
    require(set(schema) & {"type", "anyOf", "$ref", "enum", "const"}, "Invalid schema: no type")
    require("$ref" not in schema or set(schema) <= {"$ref", "$defs"}, "Invalid schema: keywords beside $ref")
    properties = schema.get("properties", {})
    if schema.get("type") == "object":
        require(schema.get("additionalProperties") is False, "Invalid schema: additionalProperties")
        require(set(schema.get("required", [])) == set(properties), "Invalid schema: every key is required")
    items = [schema["items"]] if "items" in schema else []
    for part in [*properties.values(), *schema.get("$defs", {}).values(), *schema.get("anyOf", []), *items]:
        check_strict(part, keywords)


def checked_request(system, messages, tools, schema):
    """The request, once every call is known to have exactly one result, straight after it."""
    require(messages, "At least one message is required")
    require(not isinstance(messages[-1], AssistantMessage), "The conversation must end with the user")
    require(len({tool.name for tool in tools}) == len(tools), "Tool names must be unique")
    for tool in tools:
        require(NAME.fullmatch(tool.name), f"Invalid tool name {tool.name!r}")
        require(tool.parameters.get("type") == "object", "A tool's schema must be an object")
    waiting, named = {}, []
    for message in messages:
        if isinstance(message, ToolResult):
            require(message.call_id in waiting, f"A result without a call: {message.call_id}")
            message = replace(message, name=waiting.pop(message.call_id))
        else:
            require(not waiting, f"Calls without a result: {list(waiting)}")
        if isinstance(message, AssistantMessage):
            waiting = {call.id: call.name for call in message.calls}
            require(len(waiting) == len(message.calls), "Call ids must be unique")
            require(all(map(NAME.fullmatch, waiting.values())), "Invalid name in a call")
        named.append(message)
    require(not waiting, f"Calls without a result: {list(waiting)}")
    return Request(system, tuple(named), tuple(tools), schema)


def openai_error_body(error):
    kind = "server_error" if error.status >= 500 else "invalid_request_error"
    return {"error": {"message": str(error), "type": kind, "param": None, "code": error.code}}
