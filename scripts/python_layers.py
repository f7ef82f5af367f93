"""Checks that the imports of the `abel` package point one way: none names a higher layer."""

import ast
import sys
from collections.abc import Iterator
from importlib.util import resolve_name
from pathlib import Path

PACKAGE = Path(__file__).resolve().parents[1] / "tools/abel"

# The package's children, from the bottom up. Each may import only itself and those before it.
LAYERS = [
    "__init__",
    "base",
    "debian",
    "guest",
    "qemu",
    "qemu10",
    "report",
    "release",
    "bochs",
    "debug",
    "mtrace",
    "bench",
    "scale",
    "calibrate",
    "apps",
    "suites",
    "fuzz",
    "crash",
    "commuter",
    "figures",
    "cli",
    "__main__",
]


def imports(source: bytes, package: str) -> Iterator[tuple[int, str]]:
    """The line and the absolute name of all that a module of `package` imports, at any depth."""
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            yield from ((node.lineno, alias.name) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            yield from ((node.lineno, f"{module}.{alias.name}") for alias in node.names)


def complaints(root: Path) -> Iterator[str]:
    for path in sorted(root.rglob("*.py")):
        parts = path.relative_to(root).with_suffix("").parts
        if parts[0] not in LAYERS:
            yield f"{path} is in no layer: add {parts[0]} to {Path(__file__).name}"
            continue
        allowed = LAYERS[: LAYERS.index(parts[0]) + 1]
        for line, name in sorted(imports(path.read_bytes(), ".".join(["abel", *parts[:-1]]))):
            top, *inside = name.split(".")
            if top == "abel" and inside and inside[0] not in allowed:
                yield f"{path}:{line}: {parts[0]} imports {name}, which is not below it"


if __name__ == "__main__":
    sys.exit("\n".join(complaints(Path(sys.argv[1]) if sys.argv[1:] else PACKAGE)) or 0)
