"""Type what the front page says, in order, and then chapter 1's first command, on a bare Python."""

import re
import shutil
import subprocess
import sys
import sysconfig
import tempfile
import venv
from collections.abc import Iterator
from pathlib import Path

from scripts.course import ROOT, chapters
from scripts.site_checks.built import ADDRESSES, EDITIONS, Built, text_of

# The steps that need a network are played by these. The rest is real.
OFFLINE = """
set -e
git() { [ "$1 $2" = "clone $REPOSITORY_URL" ] && cp -R "$COURSE" "$3"; }
make() { echo "This check cannot follow make." >&2; false; }
python3() { if [ "$1 $2" = "-m venv" ]; then set -- "$@" --without-pip; fi; command python3 "$@"; }
pip() {
  [ -n "$VIRTUAL_ENV" ] || { echo "pip would install outside a virtual environment." >&2; return 1; }
  [ "$*" = "install -r requirements.txt" ] && [ -f requirements.txt ] &&
    echo "$PACKAGES" >"$(python -c 'import site; print(site.getsitepackages()[0])')/installed.pth"
}
"""


def commands(page: Built) -> list[str]:
    return list(map(text_of, re.findall(r'(?s)<div class="language-sh[^>]*>(.*?)</div>', page.article)))


def typed_in_the_chat(page: Built) -> str:
    """The first piece of code in each numbered step."""
    steps = page.article.partition("<ol>")[2].partition("</ol>")[0]
    return "".join(f"{text_of(line)}\n" for line in re.findall(r"(?s)<li>.*?<code[^>]*>(.*?)</code>", steps))


def copy_course(folder: Path) -> None:
    """Without `.env`, so that no key of yours is used."""
    for chapter in chapters():
        shutil.copytree(chapter.folder, folder / chapter.folder.relative_to(ROOT))
    for name in ("llm.py", "terminal.py", "requirements.txt"):
        shutil.copy(ROOT / name, folder)


def follow(site: dict[str, Built]) -> Iterator[str]:
    for edition in EDITIONS:
        front, first = site[edition], site[f"{edition}{chapters()[0].folder.name}/"]
        with tempfile.TemporaryDirectory() as home:
            copy_course(Path(home, "origin"))
            venv.create(Path(home, "system"), symlinks=sys.platform != "win32")
            environment = ADDRESSES | {
                "HOME": home,
                "PATH": f"{home}/system/bin:/usr/bin:/bin",
                "COURSE": f"{home}/origin",
                "PACKAGES": sysconfig.get_path("purelib"),
            }
            done = subprocess.run(
                ["bash", "-c", "".join([OFFLINE, *commands(front), commands(first)[0]])],
                cwd=home,
                env=environment,
                input=typed_in_the_chat(front),
                capture_output=True,
                encoding="utf-8",
            )
        chat = done.stdout.rpartition("The model's words are scripted.")[0]
        if done.returncode:
            yield f"the commands of /{edition} fail when they are typed in order: {done.stderr[-300:]}"
        elif "✦ Learned" not in chat:
            yield f"the steps of /{edition} do not end in a learned correction:\n{chat}"
