"""The course's shape, read from the repository: its chapters, and which of them owns each module."""

import re
from dataclasses import dataclass
from functools import cache
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
OWNER = re.compile(r'"""(s\d\d|l\d): (.*)')
STEP = re.compile(r"^# --- (?:\d+\. .+|The experiment) ---\n", re.MULTILINE)
PARTS = {  # by the chapter that opens each
    "s01": "I. An agent that learns",
    "s05": "II. Keeping skills tidy",
    "s09": "III. Made to last",
    "s13": "IV. Always on",
    "s19": "V. Trusted with real work",
    "l1": "Labs",
}


@dataclass(frozen=True)
class Chapter:
    folder: Path

    @property
    def tag(self) -> str:
        return self.folder.name.partition("_")[0]

    @property
    def script(self) -> Path:
        return self.folder / f"{self.folder.name.partition('_')[2]}.py"

    @property
    def readme(self) -> Path:
        return self.folder / "README.md"

    @property
    def steps(self) -> list[str]:
        """The script up to its experiment, cut at its numbered headings. Step 0 is the imports."""
        return STEP.split(self.script.read_text("utf-8"))[:-1]

    @property
    def title(self) -> str:
        return self.readme.read_text("utf-8").partition("\n")[0].removeprefix("# ")

    @property
    def motto(self) -> str:
        return self.readme.read_text("utf-8").split("\n")[2].strip("> *")

    @property
    def modules(self) -> list[Path]:
        return [path for path, tag in owners().items() if tag == self.tag and path.name != "__init__.py"]

    @property
    def hermes_files(self) -> list[str]:
        """The files that its folded comparison names."""
        comparison = self.readme.read_text("utf-8").rpartition("<details>")[2].partition("</details>")[0]
        return list(dict.fromkeys(re.findall(r"`([\w/]+\.py)\b", comparison)))


def chapters() -> list[Chapter]:
    """In reading order: the numbered chapters, then the labs."""
    patterns = ("s[0-9][0-9]_*/README.md", "labs/l[0-9]_*/README.md")
    return [Chapter(readme.parent) for pattern in patterns for readme in sorted(ROOT.glob(pattern))]


def parts() -> dict[str, list[Chapter]]:
    found: dict[str, list[Chapter]] = {}
    for chapter in chapters():
        found.setdefault(PARTS.get(chapter.tag) or list(found)[-1], []).append(chapter)
    return found


def purpose(module: Path) -> str:
    """The first line of its docstring, without the tag."""
    opening = OWNER.match(module.read_text("utf-8"))
    return opening[2].removesuffix('"""') if opening else ""


@cache
def owners() -> dict[Path, str]:
    """Each module of the package, and the tag that starts its docstring ("" if there is none)."""
    found = {path: OWNER.match(path.read_text("utf-8")) for path in sorted((ROOT / "lamarck").rglob("*.py"))}
    return {path: match[1] if match else "" for path, match in found.items()}
