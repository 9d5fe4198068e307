from dataclasses import replace

from s16_agent_teams.agent_teams import may_use, new_subagent


def full_report(subagent, answer):
    names = {call.id: call.name for message in subagent.messages for call in message.calls}
    failures = [f"{names[m.call_id]} failed: {m.text}" for m in subagent.messages if m.failed]
    return "\n".join([answer, *failures])


def with_the_agents_tools(agent, parent, role):
    subagent = new_subagent(agent, parent, role)
    tools = [tool.spec for tool in agent.tools.values() if may_use(tool, role, subagent.depth)]
    return replace(subagent, tools=tuple(tools))


WRONG = {
    "new_subagent": with_the_agents_tools,
    "full_report": lambda subagent, answer: "\n".join(message.text for message in subagent.messages),
}
