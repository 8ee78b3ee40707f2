"""Report line coverage after `make coverage`'s run, from inside its copy of the tree.

Cython's plugin records included files but can't report on them, so this compares what it recorded
with the lines for which the generated C has a trace call.
"""

import re
from collections import defaultdict
from pathlib import Path

from coverage import Coverage

_MARKER = re.compile(r'^\s*/\* "(.+?)":\d+$|__Pyx_TraceLine\((\d+),', re.MULTILINE)


def short_name(path: str) -> str:
    return "/".join(Path(path).parts[-2:])


def main() -> None:
    traceable: dict[str, set[int]] = defaultdict(set)
    for generated in Path("src").rglob("*.c"):
        file = ""
        for name, line in _MARKER.findall(generated.read_text()):
            file = name or file
            if line and file.endswith((".pyx", ".pxi")):
                traceable[short_name(file)].add(int(line))
    measured = Coverage(config_file=False)
    measured.load()
    measured.report(sorted(map(str, Path("src").rglob("*.py"))), show_missing=True)
    data = measured.get_data()
    ran = {short_name(file): set(data.lines(file) or ()) for file in data.measured_files()}
    total = missed_in_all = 0
    for file, lines in sorted(traceable.items()):
        (source,) = Path("src").rglob(file)
        text = source.read_text().splitlines()
        # Definitions and module-level statements run at import, or are never traced as lines.
        lines = {n for n in lines if re.match(r"\s+(?!c?p?def |@)\S", text[n - 1])}
        missed = sorted(lines - ran.get(file, set()))
        total, missed_in_all = total + len(lines), missed_in_all + len(missed)
        print(f"{file:28}{len(lines):5}  missed:", *missed)
    print(f"Cython: {1 - missed_in_all / total:.1%} of {total} lines")


if __name__ == "__main__":
    main()
