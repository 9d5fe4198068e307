"""The model's words for chapter 23, when there is no key. They depend only on the request."""

import re

from llm import Call, Line, Request, this_turn
from s01_agent_loop.stand_in import by_language, find
from s16_agent_teams import stand_in as chapter_16

STATUS = re.compile(r"(?i)write a (status|summary)|summari[sz]e|写[^，\n]*(状态|汇报|总结|摘要)|总结|汇总")
ADD_CARDS = (
    r"(?i)^(?:please )?add (?:a |two |three )?cards?(?::| to| for)? (.+)",
    r"^请?(?:帮我)?(?:添加|新增|新建|创建|加)(?:[一两二三几]?[张个])?卡片?[：:，, ]*(.+)",
)


def lines(request: Request) -> Line:
    if request.form:
        return None
    said, results = this_turn(request)
    if request.purpose == "card" and STATUS.match(said):
        earlier = re.search(r"Result of card \d+: (.*)", said)
        if not earlier:
            return by_language(said, "I was given no result to report.", "我没有收到可以汇报的结果。")
        return by_language(said, "Status: ", "状态：") + earlier[1]
    wanted = find(ADD_CARDS, said)
    if not wanted:
        return None
    if results and results[-1].failed:
        return by_language(said, "That did not work: ", "没有成功：") + results[-1].text
    tasks = re.split(
        r",? (?:and )?then |[，,；]? *(?:然后|接着)再?|[，,；] *再", wanted[1].lstrip("先").rstrip(".。")
    )
    if len(results) >= len(tasks):
        return by_language(
            said, "Added. Type /board run to start the workers.", "已添加。输入 /board run 启动工作进程。"
        )
    task = tasks[len(results)]
    needs = int(re.findall(r"\d+", results[-1].text)[0]) if results else 0
    return Call(
        "add_card", {"task": task[:1].upper() + task[1:] + by_language(task, ".", "。"), "needs": needs}
    )


def reply(request: Request) -> Line:
    return lines(request) or chapter_16.reply(request)
