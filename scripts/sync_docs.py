"""Fill the generated blocks of the READMEs and the manual from the real code and real runs.

    python scripts/sync_docs.py [--check] [FILE ...]

A block starts with one of these comments and ends with `<!-- end -->`:

    <!-- code: lamarck/core/agent.py Agent._loop -->    a function, class, method or constant
    <!-- step: 2 -->                                    a numbered step of the chapter's script (0: imports)
    <!-- run: s01_agent_loop/agent_loop.py 2 3 -->      a script's output, or numbered parts of it
    <!-- chapters: -->                                  the table of chapters
    <!-- sources: -->                                   each chapter's modules, and Hermes Agent's
    <!-- chains: -->                                    the stages of the three chains, and what is in each
    <!-- settings: -->                                  every setting with its default, under its table's name
    <!-- commands: -->                                  every command's usage
"""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from importlib import import_module
from pathlib import Path
from textwrap import wrap

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from scripts.course import (
    BLOCK,
    ROOT,
    Chapter,
    chapters,
    chinese,
    is_chinese,
    motto,
    parts,
    title,
    translated_pages,
)
from scripts.listings import Listing

COLUMNS = 110


def fenced(language: str, text: str) -> str:
    fence = "`" * max(3, *(len(run) + 1 for run in re.findall("`*", text)))
    body = "\n".join(line.rstrip() for line in text.strip("\n").split("\n"))
    return f"{fence}{language}\n{body}\n{fence}"


def code(page: Path, file: str, *symbols: str) -> str:
    listings = [Listing.of_symbol(ROOT / file, symbol).text for symbol in symbols]
    listing = fenced("python", "\n\n".join(listings))
    return f"{listing}\n<sub>[{file}]({_link(page, ROOT / file)})</sub>"


def step(page: Path, number: str) -> str:
    return fenced("python", Listing.of_step(Chapter(page.parent).script, int(number)).text)


def run(page: Path, script: str, *numbers: str) -> str:
    banner, *parts = re.split(r"\n(?=\d+\. )", _output(script))
    return fenced("text", "\n".join([banner, *([parts[int(n) - 1] for n in numbers] or parts)]))


@cache
def _output(script: str) -> str:
    command = ["-m", "lamarck", "demo"] if script == "demo" else [script]
    done = subprocess.run(
        [sys.executable, *command], cwd=ROOT, stdin=subprocess.DEVNULL, capture_output=True, encoding="utf-8"
    )
    if done.returncode:
        raise SystemExit(f"{script} failed:\n{done.stderr}")
    return done.stdout


def chapter_table(page: Path) -> str:
    in_chinese = is_chinese(page)
    rows = []
    for part, members in parts(in_chinese).items():
        rows.append(f"| **{part}** | |")
        rows += [f"| {_title(page, one)} | {motto(one.page(in_chinese))} |" for one in members]
    return _table(["章节", "要点"] if in_chinese else ["Chapter", "Motto"], rows)


def sources(page: Path) -> str:
    rows = []
    for chapter in chapters():
        ours = (f"[{m.relative_to(ROOT / 'lamarck').as_posix()}]({_link(page, m)})" for m in chapter.places)
        theirs = (f"`{name}`" for name in chapter.hermes_files)
        rows.append(f"| {_title(page, chapter)} | {', '.join(ours)} | {', '.join(theirs)} |")
    return _table(["Chapter", "In `lamarck/`", "In Hermes Agent 0.19.0"], rows)


def chains(page: Path) -> str:
    from lamarck import ScriptedModel, open_agent
    from lamarck.core.stages import ModelStage, RunStage, ToolStage

    with tempfile.TemporaryDirectory() as home, open_agent(home, model=ScriptedModel(str)) as agent:
        wrappers = agent.wrappers
    tables = []
    for chain in (RunStage, ModelStage, ToolStage):
        rows = []
        for stage in chain:
            modules = dict.fromkeys(wrapper.__module__ for at, wrapper in wrappers if at is stage)
            files = [Path(*module.split(".")).with_suffix(".py") for module in modules]
            links = [
                f"[{file.relative_to('lamarck').as_posix()}]({_link(page, ROOT / file)})" for file in files
            ]
            rows.append(f"| `{stage.name}` | {stage.value} | {', '.join(links)} |")
        tables += [
            f"\n**`{chain.__name__}`**. {chain.__doc__}",
            _table(["Stage", "What and why", "In it"], rows),
        ]
    return "\n".join(tables)


def settings(page: Path) -> str:
    from lamarck.__main__ import assembly

    lines = []
    for kind in assembly().settings:
        lines += ["", f"### `[{kind.table}]`", ""]
        for name, default in kind().model_dump(mode="json").items():
            lines.append(f"- `{name} = {json.dumps(default)}`: {kind.model_fields[name].description}")
    return "\n".join([*lines, ""])


def commands(page: Path) -> str:
    from lamarck.__main__ import COMMANDS, MODES

    rows: list[str] = []
    for name, summary in COMMANDS.items():
        parser = argparse.ArgumentParser(prog=f"lamarck {name}", description=summary)
        import_module(f"lamarck.cli.commands.{name}").configure(parser)
        for mode in MODES if name in ("chat", "ask") else ():
            parser.add_argument(f"--{mode}", action="store_true")
        rows += _usages(parser)
    return fenced("text", "\n".join(rows))


def _usages(parser: argparse.ArgumentParser) -> Iterator[str]:
    groups = [action for action in parser._actions if isinstance(action, argparse._SubParsersAction)]
    if groups:
        for action in groups[0].choices.values():
            yield from _usages(action)
    else:
        usage = " ".join(parser.format_usage().removeprefix("usage: ").replace("[-h]", "").split())
        usage = re.sub(r"\[[^][]*\]", lambda option: option[0].replace(" ", "\0"), usage)  # keeps each whole
        lines = wrap(usage, COLUMNS, subsequent_indent=" " * 8, break_on_hyphens=False)
        yield "\n".join([*lines, f"    {parser.description}"]).replace("\0", " ")


def _table(columns: list[str], rows: list[str]) -> str:
    return "\n".join(["", f"| {' | '.join(columns)} |", "|---" * len(columns) + "|", *rows, ""])


def _title(page: Path, chapter: Chapter) -> str:
    readme = chapter.page(is_chinese(page))
    return f"[{title(readme)}]({_link(page, readme)})"


def _link(page: Path, target: Path) -> str:
    return Path(os.path.relpath(target, page.parent)).as_posix()


MAKERS: dict[str, Callable[..., str]] = {
    "code": code,
    "step": step,
    "run": run,
    "chapters": chapter_table,
    "sources": sources,
    "chains": chains,
    "settings": settings,
    "commands": commands,
}


def filled(page: Path) -> str:
    def fill(block: re.Match[str]) -> str:
        return f"{block[1]}{MAKERS[block[2]](page, *block[3].split())}\n{block[4]}"

    return BLOCK.sub(fill, page.read_text("utf-8"))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--check", action="store_true", help="change nothing; fail if a block is stale")
    parser.add_argument("files", nargs="*", type=Path)
    args = parser.parse_args()
    everything = [
        *translated_pages(),
        *filter(Path.exists, map(chinese, translated_pages())),
        *ROOT.glob("site/pages/*.md"),
    ]
    pages = [file.resolve() for file in args.files] or list(dict.fromkeys(everything))
    with ThreadPoolExecutor(os.cpu_count()) as pool:  # most of the time goes on running the chapters
        texts = list(pool.map(filled, pages))
    stale = 0
    for page, text in zip(pages, texts, strict=True):
        if text != page.read_text("utf-8"):
            stale += 1
            print(
                f"{page.name} in {page.parent.name} "
                + ("is stale: run `make docs`" if args.check else "was updated")
            )
            if not args.check:
                page.write_text(text, "utf-8", newline="\n")
    return 1 if stale and args.check else 0


if __name__ == "__main__":
    sys.exit(main())
