"""Imports run one way. Lazy ones count too."""

import ast
import re
from graphlib import TopologicalSorter
from pathlib import Path

ROOT = Path(__file__).parent.parent
FILES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): path
    for path in (ROOT / "fastnet").rglob("*.py")
}


def imported_by(path):
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, f"{path} has a relative import"
            for alias in node.names:
                inner = f"{node.module}.{alias.name}"
                yield inner if inner in FILES else node.module


IMPORTS = {module: set(imported_by(path)) & FILES.keys() for module, path in FILES.items()}


def test_no_imports_form_a_circle():
    assert "fastnet.sweep.recall" in IMPORTS["fastnet.results"]  # a lazy one
    TopologicalSorter(IMPORTS).prepare()


def test_imports_point_down_the_table_of_the_manual():
    table = (ROOT / "docs" / "code.md").read_text("utf-8").split("\n\n")[2]
    levels = {
        f"fastnet.{name.strip('/').replace('/', '.')}".removesuffix(".__init__"): number
        for number, line in enumerate(table.splitlines()[2:])
        for name in re.findall(r"`(.+?)`", line.split("|")[1])
    }

    def level(module):
        if module in levels:
            return levels[module]
        assert module.count(".") > 1, f"{module} is not in the table"
        return level(module.rpartition(".")[0])

    upward = [(a, b) for a, imports in IMPORTS.items() for b in imports if level(b) < level(a)]
    assert upward == []
