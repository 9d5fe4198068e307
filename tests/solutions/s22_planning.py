from llm import Message
from s02_background_review.background_review import fill
from s22_planning.planning import LOOK, PLAN_PROMPT, Plan, as_text, carry_out, load
from s22_planning.planning import do_step as first_do_step


def plan(agent, drafting, task, session):
    session.inbox.append(LOOK)
    drafting.append(session.workspace)
    try:
        outline = agent.run(Message("human", task), session)
    finally:
        drafting.remove(session.workspace)
    steps = fill(agent, session, Plan, PLAN_PROMPT, f"Task: {task}\nOutline: {outline}", "plan").steps
    if steps and session.approve(f"Run this plan?\n{as_text(steps)}"):
        return carry_out(agent, session, steps)
    return outline


def do_step(agent, session, number, step):
    if step.command:
        return first_do_step(agent, session, number, step)
    session.inbox.append(f"When step {number} is finished, mark it done with `todo`.")
    problem = first_do_step(agent, session, number, step)
    return problem or ("" if load(agent, session)[number - 1].state == "done" else "It was not marked done.")


WRONG = {
    "plan": lambda agent, drafting, task, session: plan(agent, [], task, session),  # only the prompt forbids
    "do_step": first_do_step,
}
