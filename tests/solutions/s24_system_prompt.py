from s24_system_prompt import system_prompt
from s24_system_prompt.system_prompt import CUT, LAYOUT


def cut_between_lines(text, budget):
    lines = text.splitlines(keepends=True)
    while len("".join(lines) + CUT) > budget:
        lines.pop()
    return "".join(lines) + CUT


def arrange(agent, cut=cut_between_lines):
    def bounded(section, budget):
        return lambda session: text if len(text := section(session)) <= budget else cut(text, budget)

    placed = {slot.name: bounded(agent.sections.pop(slot.name), slot.budget) for slot in LAYOUT}
    agent.sections = placed | agent.sections


def project(agent, session):
    folders = [session.workspace, *session.workspace.parents]
    top = next((number for number, folder in enumerate(folders) if (folder / ".git").exists()), 0)
    files = [folder / "AGENTS.md" for folder in folders[: top + 1]]
    return "\n".join(file.read_text() for file in files if file.is_file() and not file.is_symlink())


WRONG = {
    "arrange": lambda agent: arrange(agent, lambda text, budget: text[: budget - len(CUT)] + CUT),
    "project": system_prompt.project,
}
