"""The course's shape: its chapters, and where each one's mechanism is in the package."""

import re
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
BLOCK = re.compile(r"^(<!-- (\w+):(.*?)-->\n).*?^(<!-- end -->)", re.DOTALL | re.MULTILINE)
FENCE = r"^ *(?P<fence>`{3,})[^`\n]*\n(?s:.*?)^ *(?P=fence)$"  # a pattern starts with this to pass over code
HEADING = re.compile(FENCE + r"|^(?P<level>#+) (?P<text>.+)", re.MULTILINE)
CHINESE = ".zh-CN.md"
NOTICE = "本页由模型翻译"
TRANSLATED_IN_THE_MANUAL = ["index", "install", "providers", "faq", "glossary"]
TRANSLATED_IN_THE_MANUAL += ["setup-ollama", "setup-hosted"]  # where Install sends a new user
PARTS = {  # by the chapter that opens each
    "s01": ("I. An agent that learns", "一、会学习的智能体"),
    "s05": ("II. Keeping skills tidy", "二、整理技能"),
    "s09": ("III. Made to last", "三、长期运行"),
    "s13": ("IV. Always on", "四、随时在线"),
    "s19": ("V. Trusted with real work", "五、承担真正的工作"),
    "l1": ("Labs", "实验课"),
}
IN_THE_PACKAGE = {  # each chapter's folders or modules, under lamarck/
    "s01": "core",
    "s02": "learning/review learning/journal",
    "s03": "knowledge/skills",
    "s04": "knowledge/memory knowledge/recall",
    "s05": "learning/skills/lifecycle.py learning/skills/archive.py learning/skills/authorship.py",
    "s06": "learning/skills",
    "s07": "learning/curator",
    "s08": "learning/curator",
    "s09": "context learning/context",
    "s10": "insights",
    "s11": "models/recovery",
    "s12": "assemble.py core/stages.py",
    "s13": "service/cron",
    "s14": "service/gateway service/channels",
    "s15": "service/profiles service/backup",
    "s16": "teamwork/subagents",
    "s17": "tools/pool.py tools/mcp tools/web",
    "s18": "assemble.py",
    "s19": "guard/permissions guard/sandbox guard/checkpoints",
    "s20": "guard/hooks",
    "s21": "teamwork/worktrees",
    "s22": "teamwork/planning",
    "s23": "teamwork/kanban",
    "s24": "context/prompt.py context/guidance.py context/project.py",
    "l1": "guard/exec_tool.py teamwork/subagents/editor.py",
    "l2": "teamwork/flow service/workflows",
    "l3": "tools/system",
    "l4": "service/extension",
    "l5": "learning/checks learning/trials learning/evaluation",
}


@dataclass(frozen=True)
class Chapter:
    folder: Path

    @property
    def tag(self) -> str:
        return self.folder.name.partition("_")[0]

    @property
    def is_lab(self) -> bool:
        return self.tag.startswith("l")

    @property
    def script(self) -> Path:
        return self.folder / f"{self.folder.name.partition('_')[2]}.py"

    @property
    def readme(self) -> Path:
        return self.folder / "README.md"

    def page(self, in_chinese: bool) -> Path:
        return edition(self.readme, in_chinese)

    @property
    def places(self) -> list[Path]:
        """The folders or modules that hold the package's version of its mechanism."""
        return [ROOT / "lamarck" / name for name in IN_THE_PACKAGE[self.tag].split()]

    @property
    def modules(self) -> list[Path]:
        found = [path for place in self.places for path in (sorted(place.rglob("*.py")) or [place])]
        return [path for path in found if path.name != "__init__.py"]

    @property
    def hermes_files(self) -> list[str]:
        """The files that its folded comparison names."""
        comparison = self.readme.read_text("utf-8").rpartition("<details>")[2].partition("</details>")[0]
        return list(dict.fromkeys(re.findall(r"`([\w/]+\.py)\b", comparison)))


def chapters() -> list[Chapter]:
    """In reading order: the numbered chapters, then the labs."""
    patterns = ("s[0-9][0-9]_*/README.md", "labs/l[0-9]_*/README.md")
    return [Chapter(readme.parent) for pattern in patterns for readme in sorted(ROOT.glob(pattern))]


def parts(in_chinese: bool) -> dict[str, list[Chapter]]:
    found: dict[str, list[Chapter]] = {}
    for chapter in chapters():
        name = PARTS[chapter.tag][in_chinese] if chapter.tag in PARTS else list(found)[-1]
        found.setdefault(name, []).append(chapter)
    return found


def translated_pages() -> list[Path]:
    """The English pages that have a Chinese edition."""
    manual = [ROOT / "site" / "pages" / f"{name}.md" for name in TRANSLATED_IN_THE_MANUAL]
    return [ROOT / "README.md", *(chapter.readme for chapter in chapters()), *manual]


def chinese(page: Path) -> Path:
    return page.with_name(english(page).stem + CHINESE)


def english(page: Path) -> Path:
    return page.with_name(page.name.replace(CHINESE, ".md"))


def is_chinese(page: Path) -> bool:
    return page.name.endswith(CHINESE)


def edition(page: Path, in_chinese: bool) -> Path:
    """The page in that language, or in English if it has no translation."""
    return chinese(page) if in_chinese and chinese(page).exists() else english(page)


def title(page: Path) -> str:
    return page.read_text("utf-8").partition("\n")[0].removeprefix("# ")


def headings(markdown: str) -> list[re.Match[str]]:
    return [found for found in HEADING.finditer(markdown) if found["level"]]


def motto(readme: Path) -> str:
    return readme.read_text("utf-8").split("\n")[2].strip("> *")


def purpose(module: Path) -> str:
    """The first line of its docstring."""
    return module.read_text("utf-8").partition("\n")[0].strip('"')
