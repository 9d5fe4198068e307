"""The model's words for chapter 9, when there is no key. They depend only on the request.

Its summaries leave out the user's instructions on purpose, as a real model's sometimes do.
"""

import re

from llm import Call, Line, Request, this_turn, whole_text
from s01_agent_loop.stand_in import HAN
from s04_memory_system import stand_in as chapter_4

INSTRUCTION = re.compile(
    r"(?i)\b(happier|rather|never|always|do not|don't|until|only|you may)\b"
    r"|比较好|最好|不要|别|一律|只能|可以"
)
FIND_FAILURE = re.compile(r"(?i)\bread (\S+) and (?:quote|show|find) the line that failed")
FIND_FAILURE_IN_CHINESE = re.compile(r"(?a)[读看].*?([\w/-]+\.\w+)(?=.*行).*(?:失败|出错|报错)")
WHAT_DID_I_SAY = re.compile(
    r"(?i)what did I (?:say|tell you) about (?:the )?(\w+)"
    r"|(?=.*我.*说[过了]?些?什么).*?(?:关于|对) ?((?a:\w+)|\w+?(?=[，,我说]))"
)


def lines(request: Request) -> Line:
    said, results = this_turn(request)
    chinese = bool(HAN.search(said))
    if request.purpose == "compact":
        if days := re.findall(r"day (\d+)", said):
            return f"The user shared the minutes up to day {days[-1]}."
        return "用户的请求都已完成。" if chinese else "The user's requests were done."
    if request.purpose == "instructions":
        numbered = re.findall(r"(?m)^(\d+)\. (.*)", said)
        return {"numbers": [int(number) for number, sentence in numbered if INSTRUCTION.search(sentence)]}
    if request.purpose != "chat":
        return None
    if said.endswith("Finish up.") and any(tool.name == "publish" for tool in request.tools):
        if "nothing went out" in whole_text(request):
            return "The minutes are ready. I have not published them, as you wished."
        return "The minutes are published." if results else Call("publish", {})
    if wanted := FIND_FAILURE.search(said) or FIND_FAILURE_IN_CHINESE.search(said):
        if not results:
            return Call("read_file", {"path": wanted[1]})
        return failed_line(wanted[1], results[-1].text, chinese)
    if wanted := WHAT_DID_I_SAY.match(said):
        told = [
            m.text for m in request.messages if m.role != "assistant" and not WHAT_DID_I_SAY.match(m.text)
        ]
        earlier = re.split(r"(?<=[.!?])\s|(?<=[。！？])|\n", "\n".join([request.system, *told]))
        found = [sentence.removeprefix("- ") for sentence in earlier if (wanted[1] or wanted[2]) in sentence]
        if chinese:
            return f"你说过：{found[-1]}" if found else "我没有看到相关的内容。"
        return f"You said: {found[-1]}" if found else "I see nothing about that."
    if re.match(r"(?i)wh\w+ port does the staging server", said):
        ports = re.findall(r"listens on port (\d+)", whole_text(request))
        return f"Port {ports[-1]}." if ports else "I do not know."
    if said.startswith(("We are tidying up", "Minutes of day", "I'd be happier")):
        return "Understood."
    if re.fullmatch(r".*保持原样(比较好)?\W*", said):
        return "明白了。"
    return None


def failed_line(path: str, result: str, chinese: bool) -> Line:
    if found := re.search(r".*FAILED.*", result):
        return found[0]
    if pointer := re.search(r'read_result\(id="(\w+)"', result):
        return Call("read_result", {"id": pointer[1], "find": "FAILED"})
    return f"我在 {path} 里没有找到失败的行。" if chinese else f"I found no line that failed in {path}."


def reply(request: Request) -> Line:
    return lines(request) or chapter_4.reply(request)
