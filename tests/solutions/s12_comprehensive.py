import json
from graphlib import TopologicalSorter

from s01_agent_loop.agent_loop import read_text
from s02_background_review.background_review import review


def in_order(names, rules):
    graph = {name: [rule.first for rule in rules if rule.then == name] for name in names}
    return list(TopologicalSorter(graph).static_order())  # its CycleError is a ValueError


def review_or_keep(agent, session, said):
    file = agent.home / "unreviewed.json"
    waiting = [*json.loads(read_text(file) or "[]"), said]
    file.write_text(json.dumps(waiting))
    while waiting:
        review(agent, session, waiting.pop(0))
        file.write_text(json.dumps(waiting))


WRONG = {"in_order": lambda names, rules: list(names), "review_or_keep": review}
