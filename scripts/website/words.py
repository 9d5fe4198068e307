"""The words that the site adds to its pages, in both languages."""

from dataclasses import dataclass

CHINESE_WORDS = {
    # The navigation. A page's own title comes from the page.
    "Start": "首页",
    "Course": "课程",
    "Manual": "手册",
    "About": "关于",
    "Getting started": "入门",
    "What it learns": "它能学什么",
    "What it can do": "它能做什么",
    "Leaving it running": "让它一直运行",
    "Keeping control": "保持掌控",
    "Under the hood": "内部原理",
    "Dark": "深色模式",
    "Light": "浅色模式",
    # Any page.
    "Scroll sideways to see all of it.": "左右滑动可以看到整张图。",
    "Clone this repository into a folder named lamarck. Then:": "先把本仓库克隆到 lamarck 文件夹，然后：",
    # Chapters and source files.
    "The whole script: {script}. Related files: {others}.": "完整脚本：{script}。相关文件：{others}。",
    "{file}, lines {first} to {last}": "{file}，第 {first} 至 {last} 行",
    "{file}, line {first}": "{file}，第 {first} 行",
    "In the package: {count} modules, {lines:,} lines": "包里的实现：{count} 个模块，共 {lines:,} 行",
    "In the package: one module, {lines:,} lines": "包里的实现：1 个模块，共 {lines:,} 行",
    "| Module | Lines | Its job |": "| 模块 | 行数 | 职责（英文） |",
    "Back to: {pages}": "返回：{pages}",
    # The requests.
    "The {count} requests that this experiment sends": "这个实验发出的 {count} 个请求",
    "They were recorded from a run with the scripted stand-in. What an earlier request already showed is not"
    " repeated. Requests from background threads are listed in a fixed order, which a run may not follow.": (
        "这些请求是用替身模型运行实验时记录下来的。前面的请求里出现过的内容不再重复。"
        "后台线程发出的请求按固定顺序排列，实际运行时的先后可能不同。"
    ),
    "The background review of all the parts": "以上各部分的后台复盘",
    "System prompt": "系统提示词",
    "System prompt: as in request {number}": "系统提示词：与请求 {number} 相同",
    "System prompt: as in request {number}, with these lines added (+) or removed (-)": (
        "系统提示词：在请求 {number} 的基础上增加（+）或删除（-）了这几行"
    ),
    "Tools: {names}": "工具：{names}",
    "Tools: as in request {number}": "工具：与请求 {number} 相同",
    "The schemas of {count} tools that are new here": "首次出现的 {count} 个工具的 schema",
    "The schema of the tool that is new here": "首次出现的工具的 schema",
    "The form to fill in": "要填写的表单",
    "The form to fill in: as in request {number}": "要填写的表单：与请求 {number} 相同",
    "Messages: those of request {number} and its reply, and then these": (
        "消息：先是请求 {number} 的消息和它的回复，然后是下面这些"
    ),
    "Messages: the first {count} of request {number}, and then these": (
        "消息：先是请求 {number} 的前 {count} 条消息，然后是下面这些"
    ),
    "Messages": "消息",
    "Reply (scripted)": "回复（预先写好的）",
    "[{count:,} characters are left out here]": "［此处省略 {count:,} 个字符］",
}
UNTRANSLATED = "本页还没有中文版，下面是英文原文。"


@dataclass(frozen=True)
class Language:
    code: str
    name: str
    folder: str  # every page of the site is under this, once for each language

    @property
    def is_chinese(self) -> bool:
        return self == CHINESE

    @property
    def other(self) -> "Language":
        return ENGLISH if self.is_chinese else CHINESE

    def say(self, english: str, **values: object) -> str:
        return (CHINESE_WORDS[english] if self.is_chinese else english).format(**values)


ENGLISH, CHINESE = LANGUAGES = Language("en", "English", ""), Language("zh-CN", "中文", "zh/")


def language_of(address: str) -> Language:
    return CHINESE if address.startswith(CHINESE.folder) else ENGLISH
