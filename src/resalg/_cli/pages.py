"""Reports for people: on a terminal, through a pipe, or as Markdown."""

import re
import textwrap
from collections.abc import Iterable, Sequence

from rich import box
from rich.console import JustifyMethod
from rich.table import Table
from rich.text import Text

from resalg._cli.terminal import PlainConsole, plain

WIDTH = 80
_UNBOUNDED = 1 << 20
_SPACE_BEFORE_A_UNIT = re.compile(r"(?<=\d) (?=[KMGTPE]iB\b)")
_GLUE = "\0"  # no space to `textwrap`, and `plain` text has none
# What Markdown or GitHub would act on: marks, links, mentions, emoji, and the start of a list.
_MARKUP = re.compile(r"[\\`*_\[\]<>|~#&$@]|:(?=//|[\w+-]+:)|(?<=www)\.|^[-+=]|(?<=\d)[.)](?= |$)")


class Page:
    """A line is only ever broken at a space, and a table's row never."""

    def __init__(self, is_blank: bool = True) -> None:
        self._console = PlainConsole()
        self._width = max(min(self._console.width, WIDTH), 20)
        self._console.width = _UNBOUNDED
        self._is_blank = is_blank

    def _wrapped(self, text: str, indent: str) -> str:
        lines = textwrap.fill(
            _SPACE_BEFORE_A_UNIT.sub(_GLUE, plain(text)),
            self._width,
            initial_indent=indent,
            subsequent_indent=indent,
            break_long_words=False,
            break_on_hyphens=False,
        )
        return lines.replace(_GLUE, " ")

    def _separate(self) -> None:
        if not self._is_blank:
            print()
        self._is_blank = False

    def heading(self, text: str) -> None:
        self._separate()
        self._console.print(Text(self._wrapped(text, ""), style="bold"))

    def line(self, text: str) -> None:
        print(self._wrapped(text, "  "))

    def detail(self, text: str) -> None:
        """A point under the last line."""
        print(self._wrapped(text, "      ").replace("      ", "    - ", 1))

    def first_lines(self, lines: Sequence[str]) -> None:
        for line in lines[:10]:
            self.line(line)
        if len(lines) > 10:
            self.line(f"and {len(lines) - 10:,} more, which --format json lists")

    def table(self, headings: Sequence[str], rows: Iterable[Sequence[str]], texts: int = 1) -> None:
        """The first `texts` columns are words, and the others numbers. Empty ones are dropped."""
        rows = list(rows)
        kept = [at for at in range(len(headings)) if any(row[at] for row in rows)]
        cells = [[plain(row[at]) for at in kept] for row in (headings, *rows)]
        self._write_table(cells, ["left" if at < texts else "right" for at in kept])

    def _write_table(self, cells: list[list[str]], sides: list[JustifyMethod]) -> None:
        table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, header_style="none")
        for heading, side in zip(cells[0], sides, strict=True):
            table.add_column(Text(heading), justify=side, no_wrap=True)
        for row in cells[1:]:
            table.add_row(*map(Text, row))
        for segments in self._console.render_lines(table, pad=False):
            print(f"  {''.join(segment.text for segment in segments)}".rstrip())


def escaped(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", plain(text).strip())


class MarkdownPage(Page):
    _is_in_a_list = False

    def _separate(self) -> None:
        super()._separate()
        self._is_in_a_list = False

    def heading(self, text: str) -> None:
        self._separate()
        print(f"### {escaped(text)}")

    def line(self, text: str) -> None:
        if not self._is_in_a_list:
            self._separate()
        self._is_in_a_list = True
        print(f"- {escaped(text)}")

    def detail(self, text: str) -> None:
        print(f"  - {escaped(text)}")

    def _write_table(self, cells: list[list[str]], sides: list[JustifyMethod]) -> None:
        self._separate()
        headings, *rows = ([escaped(cell) for cell in row] for row in cells)
        for row in (headings, ["---" if side == "left" else "---:" for side in sides], *rows):
            print(f"| {' | '.join(row)} |")


def page_for(form: str, is_blank: bool = True) -> Page:
    """Unless it `is_blank`, it goes on from what has been written."""
    return (MarkdownPage if form == "markdown" else Page)(is_blank)
