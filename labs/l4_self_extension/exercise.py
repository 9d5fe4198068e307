"""Lab 4's exercise: mutation testing for a new tool.

Write `mutants`, then run this file. It says what is still wrong.
"""

import sys
from collections.abc import Iterator
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[2]))

from lamarck.demo.stage import grade


def mutants(source: str) -> list[str]:
    """Copies of `source`, each with one comparison made slightly wrong: < and <= swapped, or > and >=.

    Almost any test fails on a tool that does nothing. Only tests that try the boundary values fail on
    every one of these. `ast.parse`, `ast.walk` and `ast.unparse` do most of the work.
    """
    raise NotImplementedError("mutants")


SOURCE = 'def run(age):\n    "Is age >= 13, and < 20?"\n    return 13 <= age < 20 and not age > 99\n'


def answers(source: str) -> object:
    names: dict[str, object] = {}
    exec(f"{source}\nfound = [run(age) for age in (5, 13, 16, 20)], run.__doc__", names)
    return names["found"]


def problems() -> Iterator[str]:
    found = mutants(SOURCE)
    if len(set(found)) != 3 or len(found) != 3:
        yield f"There are three comparisons, so there should be three different mutants, not {len(found)}."
    doc = "Is age >= 13, and < 20?"
    for edge, results in ((13, [False, False, True, False]), (20, [False, True, True, True])):
        if (results, doc) not in map(answers, found):
            yield f"One mutant should be wrong for {edge} alone, and keep its docstring as it was."
    if mutants("def run(a):\n    return a == 1\n"):
        yield "A source with none of the four signs has no mutants."


if __name__ == "__main__":
    sys.exit(grade(problems()))
