"""The model's words for chapter 18, when there is no key: its own lines, then the earlier chapters'."""

import re

from llm import Call, Line, Request, this_turn
from s01_agent_loop.stand_in import by_language
from s12_comprehensive import stand_in as chapter_12
from s13_cron_scheduler import stand_in as chapter_13
from s14_gateway import stand_in as chapter_14
from s15_profiles import stand_in as chapter_15
from s16_agent_teams import stand_in as chapter_16
from s17_mcp_plugin import stand_in as chapter_17

EARLIER = (chapter_14, chapter_13, chapter_15, chapter_16, chapter_17)


def lines(request: Request) -> Line:
    """It reports Celsius, unless its system prompt asks for Fahrenheit."""
    said, results = this_turn(request)
    is_for_later = request.purpose != "job" and re.search(r"(?i)^every|^each|每|分钟[之以]?后", said)
    if request.form or is_for_later or not request.tools or "weather.txt" not in said:
        return None
    if not results:
        return Call("read_file", {"path": "weather.txt"})
    unit = "°F" if re.search("Fahrenheit|华氏", request.system) else "°C"
    if found := re.search(rf"\d+ {unit}", results[-1].text):
        return by_language(said, f"It is {found[0]}.", f"现在是 {found[0]}。")
    return by_language(said, "I found no temperature: ", "我没有找到温度：") + results[-1].text


def reply(request: Request) -> Line:
    earlier = (chapter.lines(request) for chapter in EARLIER)
    return lines(request) or next(filter(None, earlier), None) or chapter_12.reply(request)
