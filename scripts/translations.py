"""Check that each Chinese page was made from today's English one.

    python scripts/translations.py                  list the translations that are missing or out of date
    python scripts/translations.py --stamp FILE ... record that these have been brought up to date

`NAME.zh-CN.md` translates `NAME.md`. Its last line holds a hash of the English that it was made from.
The hash leaves out generated blocks, which `sync_docs.py` fills in both languages.
"""

import argparse
import hashlib
import re
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from scripts.course import BLOCK, NOTICE, ROOT, chinese, english, headings, translated_pages

STAMP = re.compile(r"\n*<!-- translated from (\w+) -->\s*\Z")
FENCED = re.compile(r"^ *(`{3,})(?:sh|console|python|toml|json)\n(.*?)^ *\1$", re.DOTALL | re.MULTILINE)
COMMENT = re.compile(r"(^|\s)# .*")


def written(page: Path) -> str:
    """A page with its generated blocks emptied."""
    return BLOCK.sub(r"\1\4", page.read_text("utf-8"))


def fingerprint(page: Path) -> str:
    return hashlib.sha256(" ".join(written(page).split()).encode()).hexdigest()[:12]


def blocks(page: Path) -> list[str]:
    return [block[1] for block in BLOCK.finditer(written(page))]


def outline(page: Path) -> list[str]:
    return [heading["level"] for heading in headings(written(page))]


def typed(page: Path) -> list[str]:
    """The words of its commands and examples, without their comments."""
    return [word for _, code in FENCED.findall(written(page)) for word in COMMENT.sub("", code).split()]


def problem(page: Path) -> str:
    """What is wrong with the translation of an English page, if anything."""
    if not (translation := chinese(page)).exists():
        return "is missing"
    text = translation.read_text("utf-8")
    if not (stamped := STAMP.search(text)) or stamped[1] != fingerprint(page):
        return "is older than the English: update it, then run `python scripts/translations.py --stamp` on it"
    if blocks(translation) != blocks(page):
        return "does not have the same generated blocks as the English, in the same order"
    if outline(translation) != outline(page):
        return "does not have the same headings as the English, at the same levels"
    if typed(translation) != typed(page):
        return "does not have the same commands and examples as the English"
    return "" if NOTICE in text else f"does not say that a model translated it ({NOTICE})"


def stamp(translation: Path) -> None:
    text = STAMP.sub("", translation.read_text("utf-8")).rstrip()
    line = f"<!-- translated from {fingerprint(english(translation))} -->"
    translation.write_text(f"{text}\n\n{line}\n", "utf-8", newline="\n")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--stamp", nargs="+", type=Path, default=[], metavar="FILE")
    stamped = [file.resolve() for file in parser.parse_args().stamp]
    for file in stamped:
        if not file.is_file() or english(file) not in translated_pages() or file == english(file):
            parser.error(f"{file} is not the translation of a page")
        stamp(file)
    pages = [english(file) for file in stamped] or translated_pages()
    found = [f"{chinese(page).relative_to(ROOT)} {wrong}" for page in pages if (wrong := problem(page))]
    print("\n".join(found) or "The translations are up to date.")
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
