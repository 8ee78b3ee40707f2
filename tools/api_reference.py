"""Write docs/reference/api.md from the public names' stubs and docstrings."""

import inspect
from pathlib import Path

from promises import members_of, public_names, signature_of

PAGE = Path(__file__).parent.parent / "docs/reference/api.md"
HEADER = """# API reference

Every public name, from its docstring. Anything that starts with an underscore may change.
`resalg.messages` also has the protobuf classes `Resource` and `Offer`.
"""


def first_paragraph(value: object) -> str:
    return " ".join(inspect.cleandoc(value.__doc__ or "").split("\n\n")[0].split())


def page() -> str:
    lines = [HEADER]
    for name, value in public_names().items():
        signature = signature_of(name, value)
        lines.append(f"## {name}\n")
        lines += [f"```python\n{name}({', '.join(signature)})\n```\n"] if signature else []
        lines.append(inspect.cleandoc(value.__doc__ or "") + "\n")
        rows, fields = [], []
        for member, attribute in members_of(value).items():
            parameters = signature_of(f"{name}.{member}", attribute)
            call = "" if parameters is None else f"({', '.join(parameters)})"
            if member.startswith("_"):
                continue
            if text := first_paragraph(attribute):
                rows.append(f"| `{member}{call}` | {text} |")
            else:
                fields.append(f"`{member}`")
        lines += [f"Attributes: {', '.join(fields)}.\n"] if fields else []
        lines += ["| member | |\n| --- | --- |", *rows, ""] if rows else []
    return "\n".join(lines)


if __name__ == "__main__":
    PAGE.write_text(page())
