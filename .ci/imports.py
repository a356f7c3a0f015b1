"""Fails if the coordinator's imports point upwards, or if any source files import each other in a cycle."""

import re
import sys
from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

# From the top down. A module may import only those after it.
COORDINATOR_LAYERS = [
    "server",
    "api",
    "launcher",
    "operations",
    "writer",
    "carry_over",
    "store",
    "growth",
    "scheduler",
    "blobs",
    "home",
    "access",
    "error",
]
TEST_FILES = {"tests.rs", "simulation.rs"}

# A module or an item, as the names that lead to it from its crate's root.
Name = tuple[str, ...]

COMMENT_OR_TEXT = re.compile(r'''//[^\n]*|r#".*?"#|'(?:\\.|[^\\'])'|"(?:\\.|[^\\"])*"''', re.DOTALL)
TEST_MODULE = re.compile(r"^#\[cfg\(test\)\]\nmod \w+ \{.*?^\}", re.DOTALL | re.MULTILINE)
USE = re.compile(r"^\s*(pub(?:\(\w+\))? )?use ([^;]+);", re.MULTILINE)
INLINE_PATH = re.compile(r"(?<![\w:])\w+(?:::\w+)+")


def paths_in(tree: str) -> Iterator[Name]:
    """The paths of a `use`: a::{b, c::d} gives a::b and a::c::d."""
    prefixes: list[Name] = [()]
    path: Name = ()
    for token in re.findall(r"[\w*]+|[{},]", re.sub(r"\bas \w+", "", tree) + ","):
        if token == "{":
            prefixes.append(prefixes[-1] + path)
        elif token not in ",}":
            path += (token,)
            continue
        elif path:
            yield prefixes[-1] + path
        if token == "}":
            prefixes.pop()
        path = ()


class Crate:
    def __init__(self, source: Path) -> None:
        self.files: dict[Name, Path] = {}
        self.code: dict[Name, str] = {}
        for file in sorted(source.rglob("*.rs")):
            if file.name in TEST_FILES:
                continue
            module = file.relative_to(source).with_suffix("").parts
            if module[-1] in {"mod", "lib", "main"}:
                module = module[:-1]
            self.files[module] = file
            self.code[module] = TEST_MODULE.sub("", COMMENT_OR_TEXT.sub("", file.read_text()))

    def absolute(self, module: Name, path: Name) -> Name | None:
        """None for a path into another crate."""
        if path[0] == "crate":
            return path[1:]
        if path[0] == "self":
            return module + path[1:]
        if path[0] == "super":
            while path[:1] == ("super",):
                module = module[:-1]
                path = path[1:]
            return module + path
        return module + path if (*module, path[0]) in self.files else None

    def definition(self, name: Name) -> Name:
        """The module that defines an item, which may be another than the one that passes it on."""
        module = name
        while module not in self.files:
            module = module[:-1]
        if module == name:
            return module
        for _, tree in USE.findall(self.code[module]):
            for path in paths_in(tree):
                origin = self.absolute(module, path)
                if origin is not None and path[-1] == name[len(module)]:
                    return self.definition(origin)
        return module

    def imports(self, module: Name) -> set[Name]:
        code = self.code[module]
        paths = [tuple(path.split("::")) for path in INLINE_PATH.findall(USE.sub("", code))]
        for visibility, tree in USE.findall(code):
            if not visibility:
                paths.extend(paths_in(tree))
        imported = set()
        for path in paths:
            name = self.absolute(module, path)
            if name is not None:
                imported.add(self.definition(name))
        return imported - {module}


def cycles(crate: Crate) -> Iterator[str]:
    graph = {module: crate.imports(module) for module in crate.files}
    while True:
        try:
            TopologicalSorter(graph).prepare()
            return
        except CycleError as error:
            # Each module in it is imported by the next.
            cycle = error.args[1]
            yield "a cycle: " + " imports ".join(str(crate.files[module]) for module in reversed(cycle))
            graph[cycle[1]].remove(cycle[0])


def upward_imports(crate: Crate) -> Iterator[str]:
    for module, file in crate.files.items():
        if not module:
            continue
        if module[0] not in COORDINATOR_LAYERS:
            yield f"{file} is in no layer"
            continue
        allowed = COORDINATOR_LAYERS[COORDINATOR_LAYERS.index(module[0]) :]
        for imported in sorted(crate.imports(module)):
            if not imported or imported[0] not in allowed:
                yield f"an upward import: {file} imports {crate.files[imported]}"


def main() -> int:
    faults = list(upward_imports(Crate(Path("coordinator/src"))))
    for manifest in sorted(Path().glob("*/Cargo.toml")):
        faults.extend(cycles(Crate(manifest.parent / "src")))
    for fault in faults:
        print(fault)
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
