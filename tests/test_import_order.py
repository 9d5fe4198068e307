"""A module of the package is tagged with the chapter that teaches its mechanism."""

import ast

from scripts.course import ROOT, chapters, owners

TAGS = [chapter.tag for chapter in chapters()]


def imported_modules(path):
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        names = [alias.name for alias in node.names] if isinstance(node, ast.Import | ast.ImportFrom) else []
        if isinstance(node, ast.ImportFrom):
            names = [node.module, *(f"{node.module}.{name}" for name in names)]
        yield from (ROOT / f"{name.replace('.', '/')}.py" for name in names)


def test_a_module_imports_only_from_its_own_chapter_or_an_earlier_one():
    owned = owners()
    assert [path for path, tag in owned.items() if tag not in TAGS] == []
    too_early = [
        f"{path.relative_to(ROOT)} imports {module.relative_to(ROOT)}"
        for path, tag in owned.items()
        for module in imported_modules(path)
        if module in owned and TAGS.index(owned[module]) > TAGS.index(tag)
        if path != ROOT / "lamarck" / "__init__.py"  # it names the API for type checkers only
    ]
    assert too_early == []
