from dataclasses import replace

from llm import Message, Request
from s01_agent_loop.agent_loop import INTERRUPTED, open_calls


def loop(agent, message, session):
    for call in open_calls(session.messages):
        agent.add(Message("tool", INTERRUPTED, call_id=call.id, failed=True), session)
    return trusting_loop(agent, message, session, drops_cut_off_calls=True)


def trusting_loop(agent, message, session, drops_cut_off_calls=False):
    agent.add(message, session)
    for _ in range(agent.max_steps):
        reply = agent.ask(Request(session.system, tuple(session.messages), session.tools), session)
        if reply.cut_off and drops_cut_off_calls:
            reply = replace(reply, calls=())
        agent.add(reply, session)
        if not reply.calls:
            return reply.text
        for call in reply.calls:
            agent.add(agent.use(call, session), session)
    return "I ran out of steps."


def shorten(call, session, proceed):
    result = proceed(call)
    if (extra := len(result.text) - 9_000) <= 0:
        return result
    return replace(
        result, text=f"{result.text[:4_500]}\n[{extra} characters omitted]\n{result.text[-4_500:]}"
    )


WRONG = {"loop": trusting_loop, "shorten": lambda call, session, proceed: proceed(call)}
