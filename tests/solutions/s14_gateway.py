from dataclasses import replace

from s01_agent_loop.agent_loop import Agent


def route(self, chat):
    return self.agent if chat in self.owners else Agent(self.agent.home / "guests", self.agent.model)


def pieces(text):
    found, room = [], 0
    for character in text:
        units = len(character.encode("utf-16-le")) // 2
        if units > room:
            found.append("")
            room = 4096
        found[-1] += character
        room -= units
    return found


WRONG = {
    "route": lambda self, chat: self.agent if chat in self.owners else replace(self.agent, tools={}),
    "pieces": lambda text: [text[start : start + 4096] for start in range(0, len(text), 4096)],
}
