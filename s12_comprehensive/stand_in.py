"""The model's words for chapter 12, when there is no key: its own lines, then the earlier chapters'."""

import re

from llm import Line, Request, this_turn
from s01_agent_loop.stand_in import by_language
from s02_background_review import stand_in as chapter_2
from s03_skills import stand_in as chapter_3
from s04_memory_system import stand_in as chapter_4
from s05_skill_lifecycle import stand_in as chapter_5
from s06_skill_creation import stand_in as chapter_6
from s08_curator_llm import stand_in as chapter_8
from s09_context_management import stand_in as chapter_9
from s10_insights import stand_in as chapter_10
from s11_error_recovery import stand_in as chapter_11

EARLIER = (chapter_11, chapter_10, chapter_9, chapter_8, chapter_6, chapter_5, chapter_4, chapter_3)
FUNCTION = re.compile(
    r"(?i)^(?:please |can you )?(?:show|write|give|make|create)\b.*\b(?:function|helper)\b(.*)"
    r"|^(?:请|再|帮我|给我)*(?:用 ?python ?)?(?:写|实现|来)(?!.*测试)(.*函数.*)"
)
FILLER = {"that", "which", "to", "for", "a", "an", "the", "in", "python", "called", "named", "of", "s"}
SNAKE_CASE = "(?:snake.?case|蛇形命名|下划线命名)"
# Names in code are English in either language. A real model knows more words than these.
VERBS = {"解析": "parse", "统计": "count", "计算": "compute", "读取": "read", "排序": "sort", "检查": "check"}
NOUNS = {"日期": "dates", "单词": "words", "行数": "lines", "文件": "file", "列表": "list", "数字": "numbers"}


def lines(request: Request) -> Line:
    """It writes camelCase, unless snake_case is asked for somewhere in its request."""
    said, _ = this_turn(request)
    rule = re.search(rf"(?im)(?<=^Message: ).*(use |(?<![别不])(?<!不要)用 ?){SNAKE_CASE}.*", said)
    if request.purpose == "review" and rule:
        note = by_language(rule[0], "Use snake_case.", "用 snake_case。")
        return {"lessons": [{"quote": rule[0], "kind": "rule", "note": note, "replaces": 0}]}
    typed = [message.text for message in request.messages if message.role == "human"]
    asked = [found for text in typed if (found := FUNCTION.search(text))]
    if request.form or not asked or not (FUNCTION.search(said) or re.search(f"(?i){SNAKE_CASE}", said)):
        return None
    words = name_for(asked[-1][1] or asked[-1][2] or "")
    if re.search(f"(?i){SNAKE_CASE}", "\n".join([request.system, *typed])):
        return f"def {'_'.join(words)}(raw_text): ..."
    return f"def {words[0]}{''.join(map(str.title, words[1:]))}(rawText): ..."


def name_for(task: str) -> list[str]:
    """The words of a name for a function that does this."""
    known = [english for chinese, english in (VERBS | NOUNS).items() if chinese in task]
    known += [word for word in re.findall("[a-z]+", task.lower()) if word not in FILLER]
    verb, *rest = known[:3] or ["do", "work"]
    return [verb.removesuffix("s"), *(rest or ["input"])]


def reply(request: Request) -> Line:
    earlier = (chapter.lines(request) for chapter in EARLIER)
    return lines(request) or next(filter(None, earlier), None) or chapter_2.reply(request)
