import os
from fnmatch import fnmatch

from s20_hooks import hooks
from s20_hooks.hooks import Answer


def fire(self, point, session, **facts):
    event = {"point": point, "session": session.id, "workspace": str(session.workspace), **facts}
    total = Answer()
    for hook in self.table.get(point, []):
        if "tool" in event and not any(fnmatch(event["tool"], name) for name in hook.match.split("|")):
            continue
        try:
            answer = hooks.run_hook(hook, event, self.agent.home)
        except (OSError, ValueError) as error:
            answer = Answer(block=str(error) if point == "pre_tool_use" else None)
        if answer.block is not None:
            return Answer(block=answer.block or "A hook said no.")
        if answer.arguments:
            event["arguments"] = event["arguments"] | answer.arguments
        total = Answer(arguments=total.arguments | answer.arguments, context=total.context + answer.context)
    return total


def mask(text):
    for name, value in os.environ.items():
        if name.endswith(("KEY", "TOKEN", "SECRET")) and len(value) >= 8:
            text = text.replace(value, "[hidden]")
    return text


WRONG = {"fire": lambda self, point, session, **facts: Answer(), "mask": lambda text: ""}
