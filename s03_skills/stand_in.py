"""The model's words for chapter 3, when there is no key. They depend only on the request.

It reads a skill whose name or description fits the request, and runs its commands. When a command fails, it
follows the error's "Try:" hint. A real model sees that a Chinese request fits an English skill. This one
needs the two short word lists below for that.
"""

import re

from llm import Call, Json, Line, Message, Request, this_turn
from s01_agent_loop.stand_in import HAN, PLEASE, by_language
from s02_background_review import stand_in as chapter_2

SMALL_WORDS = {"use", "when", "asked", "to", "the", "a", "my", "please"}
VERBS = {
    "build": "生成|构建|做",
    "count": "统计|数",
    "deploy": "部署",
    "fetch": "获取|抓取|拉取",
    "publish": "发布",
    "release": "发布|上线",
    "save": "保存",
    "sync": "同步",
}
NOUNS = {
    "data": "数据",
    "orders": "订单数?量?",
    "prices": "价格",
    "report": "报告|报表",
    "script": "脚本",
    "site": "网站|站点",
}
DICTATED = re.compile(
    r"(?i)to [\w ]+, (first )?run `"
    r"|(想?要[^，,`]+|[^，,`]+(时|的(步骤|方法|流程)是?))[，,：:] *[先请]?(运行|执行|跑)? *`"
)


def lines(request: Request) -> Line:
    said, results = this_turn(request)
    if request.purpose == "skill_write":
        return draft(said)
    if request.form or not any(tool.name == "bash" for tool in request.tools):
        return None
    if DICTATED.match(said):
        return by_language(said, "Understood.", "明白了。")
    if name := fitting_skill(request.system, said):
        if not results:
            return Call("skill", {"name": name})
        if results[0].failed:
            return by_language(said, "That did not work: ", "没有成功：") + results[0].text
        return work_through(said, re.findall(r"```sh\n(.*)\n```", results[0].text), results[1:])
    if re.match(r"(?i)(please )?(build|make) the report\b", said) or "build-report" in names_for(said):
        return work_through(said, ["sh report.sh"], results)
    return None


def reply(request: Request) -> Line:
    return lines(request) or chapter_2.reply(request)


def words(text: str) -> list[str]:
    return [word for word in re.findall(r"[a-z]+", text.lower()) if word not in SMALL_WORDS]


def chinese_task(said: str) -> str:
    """The first clause, without the words that do not change which task it is."""
    clause = re.split("[，,。！？：:`]|的(?:步骤|方法|流程)", said)[0].replace(" ", "")
    return re.sub(rf"^{PLEASE}(想?要|再)?(用[!-~]+来?)?把?|一[下份]|(我们?的|这个)|[吧时.]$", "", clause)


def names_for(said: str) -> list[str]:
    """The English names that a skill for this Chinese request could have."""
    task = chinese_task(said)
    return [
        f"{verb}-{noun}"
        for verb, does in VERBS.items()
        for noun, thing in NOUNS.items()
        if re.fullmatch(f"({does})({thing})|({thing})({does})", task)
    ]


def fitting_skill(system: str, said: str) -> str:
    catalogue = system.partition("read it with the `skill` tool")[2].partition("\n\n")[0]
    for name, description in re.findall(r"(?m)^- ([\w-]+)(?:: (.*))?$", catalogue):
        for phrase in map(words, [name, *description.split(" or ")]):
            is_english = phrase and phrase == words(said)[: len(phrase)]
            if (
                is_english
                or "-".join(phrase) in names_for(said)
                or f"要求{chinese_task(said)}时" in description
            ):
                return str(name)
    return ""


def work_through(said: str, commands: list[str], results: list[Message]) -> Line:
    if results and results[-1].failed:
        hint = re.search(r"Try: (.*)", results[-1].text)
        if hint and len(results) < 5:
            return Call("bash", {"command": hint[1]})
        return by_language(said, "That did not work.", "没有成功。")
    outputs = [result.text.strip() for result in results if not result.failed]
    if len(outputs) < len(commands):
        return Call("bash", {"command": commands[len(outputs)]})
    printed = ", ".join(output for output in outputs if output != "(no output)")
    if not printed:
        return by_language(said, "Done.", "完成了。")
    return by_language(said, "Done: ", "完成：") + printed


def draft(log: str) -> Json:
    turn = log.rpartition("User: ")[2]
    said = turn.partition("\n")[0]
    commands = re.findall(r"(?m)^Ran: (.*)", turn) or re.findall(r"`(.+?)`", said)
    first, later = by_language(said, "Run:", "运行："), by_language(said, "Then run:", "再运行：")
    steps = [{"text": later if n else first, "command": text} for n, text in enumerate(commands)]
    if HAN.search(said):
        name = [*names_for(said), chinese_task(said)][0]
        return {"description": f"在用户要求{chinese_task(said)}时使用。", "steps": steps, "name": name}
    task = re.split(r", | with | into |\.$", re.sub(r"(?i)^(to|please) ", "", said))[0].lower()
    return {"description": f"Use when asked to {task}.", "steps": steps, "name": "-".join(words(task)[:2])}
