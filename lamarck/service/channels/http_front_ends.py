"""What chat front ends write themselves, in a message that has the role "user".

No field marks it: Open WebUI keeps its `metadata` to itself. So their default templates are known by their
shape. For any other, a front end can ask for the model "lamarck-task".
"""

import re

from lamarck.service.channels.extras import Extra, quote

TASK_MODEL = "lamarck-task"
MAX_TASK_CHARS = 16_000
# Open WebUI's titles, tags, follow-ups, search queries and completions as one types, and LibreChat's titles.
TASKS = (
    ("### Task:", "</chat_history>"),
    ("### Task:", "</text>\n#### Output:"),
    ("Provide a concise, 5-word-or-less title for the conversation", ""),
)
# Open WebUI puts what it has read from a file or a page before the person's words, inside a template.
RETRIEVED = re.compile(r"(### Task:.*</context>)\s*(?:<user_query>(.*?)</user_query>)?(.*)", re.DOTALL)


def is_task(text: str) -> bool:
    """For the only message of a request. A task may quote a whole chat, and none of it is said anew."""
    return any(text.startswith(first) and text.rstrip().endswith(last) for first, last in TASKS)


def clipped(task: str) -> str:
    half = MAX_TASK_CHARS // 2
    return task if len(task) <= MAX_TASK_CHARS else f"{task[:half]}\n…\n{task[-half:]}"


def without_retrieved(text: str) -> tuple[str, list[Extra]]:
    if not (found := RETRIEVED.fullmatch(text)):
        return text, []
    return found[3].strip() or (found[2] or "").strip(), [quote("Added by the user's app", "", found[1])]
