"""The model's words for chapter 13, when there is no key. They depend only on the request."""

import re

from llm import Call, Line, Request, this_turn
from s02_background_review import stand_in as chapter_2

DAILY = "每天?(?:凌晨|早上|早晨|上午|天|早)"
SCHEDULES = {
    r"(?:every|each) minute": "* * * * *",
    r"(?:every|each) (\d+) minutes": r"*/\1 * * * *",
    r"(?:every|each) hour": "0 * * * *",
    r"(?:every|each) (?:morning|day) at (\d+):(\d\d)": r"\2 \1 * * *",
    r"(?:every|each) (?:morning|day) at (\d+)": r"0 \1 * * *",
    r"(?:every|each) (?:morning|day)": "0 9 * * *",
    r"^in (\d+) minutes": r"in \1m",
    r"每隔?1?分钟": "* * * * *",
    r"每隔?(\d+)分钟": r"*/\1 * * * *",
    r"每隔?1?个?小时": "0 * * * *",
    r"每隔?半个?小时": "*/30 * * * *",
    rf"{DAILY}(\d+)[:：点](\d\d|\d(?=分))": r"\2 \1 * * *",
    rf"{DAILY}(\d+)点半": r"30 \1 * * *",
    rf"{DAILY}(\d+)点(?!\d刻)": r"0 \1 * * *",
    r"每天(?!.*\d[:：点]|凌晨|中午|下午|傍晚|晚上|夜里)": "0 9 * * *",
    r"^(\d+)分钟[之以]?后": r"in \1m",
}


def with_digits(said: str) -> str:
    """Chinese with no spaces, with its numbers up to 99 in digits, and with a 24-hour clock."""

    def digits(number: re.Match[str]) -> str:
        tens, ten, units = number[0].replace("两", "二").rpartition("十")
        values = {character: value for value, character in enumerate("一二三四五六七八九", 1)}
        return str(10 * values.get(tens, bool(ten)) + values.get(units, 0))

    said = re.sub("[一二两三四五六七八九十]+", digits, said.replace(" ", "").replace("每晚", "每天晚上"))
    said = re.sub("(?:晚上|凌晨)12", "0", re.sub("中午(?=1[12])", "", said))
    return re.sub(r"(?:下午|晚上)(1[01]|\d)(?!\d)", lambda hour: str(int(hour[1]) + 12), said)


def on_24_hour_clock(said: str) -> str:
    """English in lower case, with "3pm" as "15" and "12:30 a.m." as "0:30"."""

    def convert(time: re.Match[str]) -> str:
        is_late = re.search("p|afternoon|evening", time[3])
        return f"{int(time[1]) % 12 + (12 if is_late else 0)}{time[2] or ''}"

    halves = r"[ap]\.?m\b|in the (?:morning|afternoon|evening)"
    said = re.sub(r"(?<=at )noon", "12", re.sub(r"(?<=at )midnight", "0", said.lower()))
    return re.sub(rf"(\d+)(:\d\d)? ?({halves})", convert, said)


def lines(request: Request) -> Line:
    said, results = this_turn(request)
    if request.form:
        return None
    chinese = chapter_2.HAN.search(said)
    text = with_digits(said) if chinese else on_24_hour_clock(said)
    times = [found.expand(cron) for words, cron in SCHEDULES.items() if (found := re.search(words, text))]
    # Told "every morning", and given a tool that arranges it, it uses the tool.
    if times and any(tool.name == "schedule_job" for tool in request.tools):
        if not results:
            return Call("schedule_job", {"cron": times[0], "prompt": said})
        if chinese:
            return f"没有成功：{results[-1].text}" if results[-1].failed else "已经安排好了。"
        return f"That did not work: {results[-1].text}" if results[-1].failed else "It is scheduled."
    if request.purpose != "job":
        return None
    if log := re.search(r"[\w/-]+\.log\b", said, re.ASCII):
        if not results:
            return Call("read_file", {"path": log[0]})
        is_bad = results[-1].failed or "fail" in results[-1].text.lower()
        says = "里写着：" if chinese else "says: "
        return f"{log[0]} {says}{results[-1].text.strip()}" if is_bad else "[SILENT]"
    if reminder := re.search("提醒我(.+)", said):
        return f"提醒你：{reminder[1].strip()}"
    reminder = re.search(r"(?i)remind me (.+)", said)
    return f"This is your reminder {reminder[1]}" if reminder else None


def reply(request: Request) -> Line:
    return lines(request) or chapter_2.reply(request)
