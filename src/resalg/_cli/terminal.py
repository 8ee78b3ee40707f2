"""Everything that is written out passes through here, so that users' text stays text."""

import csv
import importlib
import io
import json
import os
import sys
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from itertools import chain, islice
from types import ModuleType

import msgspec
from rich.console import Console
from rich.progress import Progress

from resalg._errors import ResourceError
from resalg._helpers.notation import amount_text

_FORMULA_STARTS = ("=", "+", "-", "@")
_ITEMS_AT_ONCE = 4096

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


def write_json_with_list(document: Mapping[str, object], key: str, items: Iterator[object]) -> None:
    """What `write_json` would with a last key that lists the items, without holding them all."""
    start, _, end = json.dumps({**document, key: []}, indent=2).rpartition("]")
    sys.stdout.write(start)
    separator = ""
    while some := list(islice(items, _ITEMS_AT_ONCE)):
        nested = json.dumps([some], check_circular=False)  # as deep as it is in the document
        text = msgspec.json.format(nested)
        sys.stdout.write(separator + text.removeprefix("[\n  [").removesuffix("\n  ]\n]"))
        separator = ","
    print("\n  " * len(separator) + "]" + end)


def csv_cell(value: object) -> object:
    if isinstance(value, str):
        if value.isprintable() and value[:1].isalnum():
            return value
        text = plain(value)
        # A spreadsheet would run such a cell as a formula.
        return f"'{text}" if text.lstrip().startswith(_FORMULA_STARTS) else text
    if isinstance(value, float):
        return amount_text(round(value * 1000)) if value < 1e12 else f"{value:.0f}"
    if isinstance(value, dict):
        value = [f"{key}:{csv_cell(item)}" for key, item in value.items()]
    return csv_cell("; ".join(value)) if isinstance(value, (list, tuple)) else value


def write_csv(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    write_cells(chain([map(csv_cell, headings)], (map(csv_cell, row) for row in rows)))


def write_cells(rows: Iterator[Iterable[object]]) -> None:
    """Of what `csv_cell` gives. A write for each row would be slow if the output is unbuffered."""
    while some := list(islice(rows, _ITEMS_AT_ONCE)):
        csv.writer(text := io.StringIO(), lineterminator="\n").writerows(some)
        sys.stdout.write(text.getvalue())


def charts() -> ModuleType:
    """Loaded only for `--plot`, since matplotlib is optional and slow to import."""
    try:
        return importlib.import_module("resalg._cli.plot")
    except ImportError:
        raise ResourceError("--plot needs matplotlib: install the extra resalg[plot]") from None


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
