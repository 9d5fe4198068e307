from itertools import count

from llm import Message, ModelError
from s09_context_management.context_management import compact, is_conversation
from s11_error_recovery.error_recovery import classify, pause_before


def ask_one(agent, recovery, model, send, request, session):
    retries = count(1)
    while True:
        try:
            return send(request)
        except ModelError as error:
            if (
                classify(error) == "too long"
                and is_conversation(request, session)
                and compact(agent, session)
            ):
                continue
            if (pause := pause_before(next(retries), error, recovery.chance())) is None:
                raise
            recovery.sleep(pause)


def stop_if_stuck(results, request, proceed):
    last = results[-3:]
    if len(last) == 3 and all(result.failed and result.text == last[0].text for result in last):
        return Message("assistant", f"I stopped, because this failed three times: {last[0].text}")
    return proceed(request)


def stop_repeats(request, session, proceed):
    return stop_if_stuck([m for m in request.messages if m.role in ("tool", "human")], request, proceed)


def retry_everything(agent, recovery, model, send, request, session):
    for pause in (1, 2, 4):
        try:
            return send(request)
        except ModelError:
            recovery.sleep(pause)
    return send(request)


def stop_for_ever(request, session, proceed):
    return stop_if_stuck([m for m in request.messages if m.role == "tool"], request, proceed)


WRONG = {"ask_one": retry_everything, "stop_repeats": stop_for_ever}
