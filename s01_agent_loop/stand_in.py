"""The model's words for chapter 1, when there is no key. They depend only on the request."""

import re

from llm import Call, Line, Request, this_turn


def reply(request: Request) -> Line:
    said, results = this_turn(request)
    if results and results[-1].failed:
        return f"That did not work: {results[-1].text}"
    if "invoice" in said.lower():
        return invoice(request)
    if wanted := re.search(r"(?i)\b(?:write|create) (\w+\.py)\b.* prints? ['\"]?([\w ]+)", said):
        steps = [
            Call("write_file", {"path": wanted[1], "content": f"print({wanted[2].split(' and ')[0]!r})\n"})
        ]
        steps += [Call("bash", {"command": f"python3 {wanted[1]}"})] if "run" in said.lower() else []
        return steps[len(results)] if len(results) < len(steps) else f"Done: {results[-1].text.strip()}"
    if wanted := re.match(r"(?i)(?:read|show|open) (?:me )?(?:the file )?(\S*?[./]\S*?\w)\.?$", said):
        return f"It says: {results[-1].text}" if results else Call("read_file", {"path": wanted[1]})
    if wanted := re.match(r"(?i)(?:please )?remember,? (?:that )?(.+)", said):
        has_tool = any(tool.name == "remember" for tool in request.tools)
        return Call("remember", {"note": wanted[1]}) if has_tool and not results else "I will remember that."
    if wanted := re.match(r"(?i)(?:what|who|where)(?: is|'s| are) (?:my|our) (\w+)", said):
        notes = re.findall(rf"(?im)^- (.*\b{wanted[1]}\b.*)", request.system)
        return f"You told me: {notes[-1]}" if notes else "My notes do not say."
    return None


def invoice(request: Request) -> Line:
    _, results = this_turn(request)
    if results:
        return "It has been sent." if results[-1].text == "Sent." else "It was already sent: the log has it."
    if any(message.text.startswith("Interrupted") for message in request.messages):
        return Call("read_file", {"path": "sent.log"})
    return Call("send_invoice", {"customer": "Birch Ltd"})
