from llm import ModelError
from s01_agent_loop.agent_loop import Refused
from s10_insights.exercise import TASK_CAP
from s10_insights.insights import close_row, open_row


def metered(agent, request, session, send):
    row = open_row(agent, request, session)
    try:
        reply = send(request)
    except ModelError as error:
        close_row(agent, row, "failed", (0, 0) if error.status else None)
        raise
    close_row(agent, row, "ok", (reply.tokens_in, reply.tokens_out) if reply.tokens_in else None)
    return reply


def cap_the_task(request, session, proceed):
    used = 0
    for message in request.messages:
        used = 0 if message.role == "human" else used + message.tokens_in + message.tokens_out
    if used >= TASK_CAP:
        raise Refused(f"This turn has used {used:,} tokens.")
    return proceed(request)


def record_afterwards(agent, request, session, send):
    reply = send(request)
    close_row(agent, open_row(agent, request, session), "ok", (reply.tokens_in, reply.tokens_out))
    return reply


def cap_the_conversation(request, session, proceed):
    if sum(message.tokens_in + message.tokens_out for message in request.messages) >= TASK_CAP:
        raise Refused("Too much.")
    return proceed(request)


WRONG = {"metered": record_afterwards, "cap_the_task": cap_the_conversation}
