"""The model's words for chapter 1, when there is no key. They depend only on the request.

A real model understands a message. This one matches a few patterns, in English and Chinese.
"""

import re

from llm import Call, Line, ModelError, Request, estimate_tokens, this_turn

MAX_TOKENS = 200_000  # like a real model, it refuses a request that is too long
HAN = re.compile("[一-鿿]")
PLEASE = "(?:请|帮我|你)*"
# No space need follow a path in a Chinese sentence, so it ends with its last Latin letter or digit.
PATH = r"([^\s，。]*?[./][^\s，。]*?(?a:\w))(?![./-]*(?a:\w))"
WRITE = (
    r"(?i)\b(?:write|create) (?P<file>\w+\.py)\b.* prints? ['\"]?(?P<text>[\w ]+)",
    r"(?a)(?:写|创建|新建)(?=.*?(?P<file>\w+\.py))"
    r".*?(?:打印|输出)出?[ '\"“]*(?P<text>[^'\"”的，。,并]*[^'\"”的，。,并 ])",
    r"(?a)(?:写|创建|新建)一?个? *(?P<file>(?P<text>hello)\.py)",
)
READ = (
    r"(?i)^(?:read|show|open) (?:me )?(?:the file )?(\S*?[./]\S*?\w)\.?$",
    rf"^{PLEASE}(?:读取?|打开|查?看|显示)(?:一?下|看)?(?:这个)?(?:文件)? *`?{PATH}",
    rf"^{PATH} *(?:文件)?(?:里面?|中|的内容)(?:写[了的着]?|有|是)+(?:什么|啥)",
)
REMEMBER = (
    r"(?i)^(?:please )?remember,? (?:that )?(.+)",
    rf"^{PLEASE}记(?:住|一?下)[，,：: ]*(.+)",
    rf"^(.+)[，,。] *{PLEASE}记(?:住|一下)\W*$",
)
ASK = (
    r"(?i)^(?:what|who|where)(?: is|'s| are) (?:my|our) (\w+)",
    r"^我们?(?:家的?|的) *(.+?) *(?:叫什么|叫啥|是什么|是谁|在哪)",
    r"^我(住)在?哪",
)


def reply(request: Request) -> Line:
    if (tokens := estimate_tokens(request)) > MAX_TOKENS:
        raise ModelError(
            f"The request is too long: {tokens:,} tokens. The stand-in takes {MAX_TOKENS:,}.", 400
        )
    said, results = this_turn(request)
    last = results[-1].text if results else ""
    if results and results[-1].failed:
        return by_language(said, f"That did not work: {last}", f"没有成功：{last}")
    if "invoice" in said.lower():
        return invoice(request)
    if wanted := find(WRITE, said):
        program = f"print({wanted['text'].split(' and ')[0]!r})\n"
        steps = [Call("write_file", {"path": wanted["file"], "content": program})]
        if re.search("(?i)run|运行|执行|跑", said):
            steps.append(Call("bash", {"command": f"python3 {wanted['file']}"}))
        if len(results) < len(steps):
            return steps[len(results)]
        return by_language(said, "Done: ", "完成：") + last.strip()
    if wanted := find(READ, said):
        if not results:
            return Call("read_file", {"path": wanted[1]})
        return by_language(said, "It says: ", "内容是：") + last
    if wanted := find(REMEMBER, said):
        if not results and any(tool.name == "remember" for tool in request.tools):
            return Call("remember", {"note": wanted[1]})
        return by_language(said, "I will remember that.", "我记住了。")
    if wanted := find(ASK, said):
        subject = by_language(said, rf"\b{wanted[1]}\b", re.escape(wanted[1]))  # Chinese has no word breaks
        if notes := re.findall(rf"(?im)^- (.*{subject}.*)", request.system):
            return by_language(said, "You told me: ", "你告诉过我：") + str(notes[-1])
        return by_language(said, "My notes do not say.", "我的笔记里没有。")
    return None


def by_language(said: str, english: str, chinese: str) -> str:
    """The one of the two that is in the language of the message."""
    return chinese if HAN.search(said) else english


def find(patterns: tuple[str, ...], said: str) -> re.Match[str] | None:
    return next(filter(None, (re.search(pattern, said) for pattern in patterns)), None)


def invoice(request: Request) -> Line:
    _, results = this_turn(request)
    if results:
        return "It has been sent." if results[-1].text == "Sent." else "It was already sent: the log has it."
    if any(message.text.startswith("Interrupted") for message in request.messages):
        return Call("read_file", {"path": "sent.log"})
    return Call("send_invoice", {"customer": "Birch Ltd"})
