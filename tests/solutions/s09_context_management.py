from llm import Message
from s09_context_management import context_management


def without_the_task(record, messages):
    if not record.covers:
        return tuple(messages)
    note = "\n".join(["Summary:", record.summary, "The user said:", *record.said])
    return (Message("harness", note), *messages[record.covers :])


def view(record, messages):
    short = without_the_task(record, messages)
    if any(message.role == "human" for message in short):
        return short
    task = [message for message in messages if message.role == "human"][-1:]
    return (*short[:1], *task, *short[1:])


def is_full(agent, session, visible):
    text = f"{session.system}{session.tools}" + "".join(f"{m.text}{m.calls}" for m in visible)
    return len(text.encode()) // 3 > agent.model.context_tokens * 3 // 4


WRONG = {"view": without_the_task, "is_full": context_management.is_full}
