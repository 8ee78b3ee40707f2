"""Everything that is written out passes through here, so that users' text stays text."""

from __future__ import annotations

import csv
import json
import os
import re
import sys
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from itertools import islice
from json.encoder import encode_basestring_ascii as quoted

from rich.console import Console
from rich.progress import Progress

from resalg._helpers.notation import amount_text

_FORMULA_STARTS = ("=", "+", "-", "@")
_PAIRS_AT_ONCE = 4096
_PLAIN_PAIRS = re.compile(r"(?:\w[\w./-]*,(?:\w[\w./-]*)?\n)*", re.ASCII)  # need no quoting

complaints = Counter[str]()  # of this command, by severity


def plain(text: str) -> str:
    """Text with its control characters spelled out."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def complain(severity: str, message: object) -> None:
    complaints[severity] += 1
    with suppress(OSError, ValueError):  # the answer and the status don't depend on this
        if sys.stderr is not None:
            print(f"resalg: {severity}: {plain(str(message))}", file=sys.stderr)


class PlainConsole(Console):
    def __init__(self, *, stderr: bool = False) -> None:
        super().__init__(
            stderr=stderr,
            color_system=None if os.environ.get("NO_COLOR") else "auto",
            markup=False,
            emoji=False,
            highlight=False,
        )

    def on_broken_pipe(self) -> None:
        raise BrokenPipeError  # rich would exit with 1, which means something else here


def write_json(document: object) -> None:
    print(json.dumps(document, indent=2))


def write_json_with_pairs(
    document: Mapping[str, object],
    key: str,
    names: tuple[str, str],
    pairs: Iterable[tuple[str, str | None]],
) -> None:
    """What `write_json` would with a last key that lists the pairs, without holding them all."""
    start, _, end = json.dumps({**document, key: []}, indent=2).rpartition("]")
    before, between = f'\n    {{\n      "{names[0]}": ', f',\n      "{names[1]}": '
    texts = (
        f"{before}{quoted(first)}{between}{'null' if second is None else quoted(second)}\n    }}"
        for first, second in pairs
    )
    sys.stdout.write(start)
    separator = ""
    while some := ",".join(islice(texts, _PAIRS_AT_ONCE)):
        sys.stdout.write(separator + some)
        separator = ","
    print("\n  " * len(separator) + "]" + end)


def _text_cell(text: str | None) -> str | None:
    if text is None or (text.isprintable() and text[:1].isalnum()):
        return text
    text = plain(text)
    # A spreadsheet would run such a cell as a formula.
    return f"'{text}" if text.lstrip().startswith(_FORMULA_STARTS) else text


def _csv_cell(value: object) -> object:
    if isinstance(value, float):
        return amount_text(round(value * 1000)) if value < 1e12 else f"{value:.0f}"
    if isinstance(value, dict):
        value = [f"{key}:{_csv_cell(item)}" for key, item in value.items()]
    if isinstance(value, (list, tuple)):
        value = "; ".join(value)
    return _text_cell(value) if isinstance(value, str) else value


def write_text_pairs(headings: Sequence[str], pairs: Iterable[tuple[str, str | None]]) -> None:
    """`write_csv`, for millions of rows of two texts."""
    writer = csv.writer(sys.stdout, lineterminator="\n")
    writer.writerow(headings)
    pairs = iter(pairs)
    while some := list(islice(pairs, _PAIRS_AT_ONCE)):
        lines = "".join([f"{first},{second or ''}\n" for first, second in some])
        if _PLAIN_PAIRS.fullmatch(lines) and lines.count("\n") == len(some):
            sys.stdout.write(lines)
        else:
            writer.writerows((_text_cell(first), _text_cell(second)) for first, second in some)


def write_csv(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    writer = csv.writer(sys.stdout, lineterminator="\n")
    writer.writerow(map(_csv_cell, headings))
    writer.writerows(map(_csv_cell, row) for row in rows)


@contextmanager
def progress(what: str, total: int | None = None) -> Iterator[Callable[[int], None]]:
    """A bar on standard error, if that is a terminal. Gives the function that advances it."""
    if sys.stderr is None or not sys.stderr.isatty():
        yield lambda _: None
        return
    bar = _bars()
    with ExitStack() as stack:
        if not bar.task_ids:  # else it is shown already, and this one goes under the others
            stack.enter_context(bar)
        task = bar.add_task(what, total=total)
        try:
            yield lambda steps: bar.advance(task, steps)
        finally:
            bar.remove_task(task)


@cache
def _bars() -> Progress:
    return Progress(console=PlainConsole(stderr=True), transient=True, redirect_stdout=False)
