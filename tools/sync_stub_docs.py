"""Copy the compiled modules' docstrings into their stubs, which is where editors read them."""

import ast
import importlib
import inspect
from collections.abc import Iterator
from pathlib import Path

SOURCE = Path(__file__).parent.parent / "src"
ENGINE = ("resalg._ledger", "resalg._scheduler")
MODULES = ("resalg._core", *ENGINE, "resalg._formats.dicts", "resalg._formats.proto")
# Of the engine, users meet only these.
ENGINE_CLASSES = ("AccountsBase", "ClusterBase", "Running", "Trial")

Definition = ast.ClassDef | ast.FunctionDef


def stub_path(module: str) -> Path:
    return SOURCE / f"{module.replace('.', '/')}.pyi"


def documented(tree: ast.Module | ast.ClassDef, owner: object) -> Iterator[tuple[Definition, str]]:
    """Each public definition in a stub, with the docstring that it has at run time."""
    for node in tree.body:
        if isinstance(node, Definition) and not node.name.startswith("_"):
            if getattr(owner, "__name__", "") in ENGINE and node.name not in ENGINE_CLASSES:
                continue
            runtime = getattr(owner, node.name)
            if text := inspect.cleandoc(runtime.__doc__ or ""):
                yield node, text
            if isinstance(node, ast.ClassDef):
                yield from documented(node, runtime)


def main() -> None:
    for module in MODULES:
        tree = ast.parse(stub_path(module).read_text())
        for node, text in list(documented(tree, importlib.import_module(module))):
            indent = "\n" + " " * (node.col_offset + 4)
            text = text.replace("\n", indent) + indent * ("\n" in text)
            kept = [part for part in node.body if not isinstance(part, ast.Expr)]
            node.body = [ast.Expr(ast.Constant(text)), *kept]
        stub_path(module).write_text(ast.unparse(tree) + "\n")


if __name__ == "__main__":
    main()
