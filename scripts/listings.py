"""Which lines of a file a listing shows. The READMEs print them, and the site links to them."""

import ast
import re
from dataclasses import dataclass
from pathlib import Path
from textwrap import dedent
from typing import Self

STEP = re.compile(r"# --- (?:\d+\. .+|The experiment) ---")


@dataclass(frozen=True)
class Listing:
    file: Path
    first: int  # both count from 1, and both are shown
    last: int

    @classmethod
    def of_symbol(cls, file: Path, symbol: str) -> Self:
        """A function, class, method or constant."""
        node: ast.AST = ast.parse(file.read_text("utf-8"))
        for name in symbol.split("."):
            node = _child(node, name, f"{file} has no {symbol}")
        assert isinstance(node, ast.stmt) and node.end_lineno
        first = min(part.lineno for part in [node, *getattr(node, "decorator_list", [])])
        return cls(file, first, node.end_lineno)

    @classmethod
    def of_step(cls, script: Path, step: int) -> Self:
        """What lies between two numbered headings of a chapter's script. Step 0 is the imports."""
        lines = ["", *script.read_text("utf-8").split("\n")]
        cuts = [0, *(number for number, line in enumerate(lines) if STEP.fullmatch(line))]
        written = [number for number in range(cuts[step] + 1, cuts[step + 1]) if lines[number]]
        return cls(script, written[0], written[-1])

    @property
    def text(self) -> str:
        return dedent("\n".join(self.file.read_text("utf-8").split("\n")[self.first - 1 : self.last]))


def _child(node: ast.AST, name: str, complaint: str) -> ast.stmt:
    children: list[ast.stmt] = getattr(node, "body", [])
    for child in children:
        targets = getattr(child, "targets", [getattr(child, "target", child)])
        if any(name in (getattr(target, "name", None), getattr(target, "id", None)) for target in targets):
            return child
    raise SystemExit(complaint)
