"""A column of one resource's values, with the unit that its heading or its mapping gives."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from fractions import Fraction
from typing import NamedTuple

from resalg._core import Resource
from resalg._errors import InvalidResource, ParseError, ResourceError, shown, wrong_type
from resalg._helpers.notation import amount_text
from resalg._readers.notes import Notes
from resalg._readers.options import Spellings
from resalg._readers.tables.numbers import plain_number

_NAMES = {name: name for name in ("cpus", "mem", "disk", "gpus", "ports", "pods")} | {"gpu": "gpus"}
_BYTE_UNITS = {"b": Fraction(1, 2**20), "bytes": Fraction(1, 2**20)} | {
    letter + suffix: Fraction(1024) ** power
    for power, letter in enumerate("kmgt", -1)
    for suffix in ("b", "i", "ib")
}
_CPU_UNITS = {"cores": Fraction(1)} | dict.fromkeys(("m", "milli", "millicores"), Fraction(1, 1000))
_UNITS = {"mem": _BYTE_UNITS, "disk": _BYTE_UNITS, "cpus": _CPU_UNITS}
_IN_BRACKETS = re.compile(r"(.*?) ?[(\[] ?(?:in )?(\w+) ?[)\]]")
_LAST_WORD = re.compile(r"(?<![a-z])([a-z]+) ?[)\]]?\Z")
_SCALED = re.compile(r"(.*)([/*])\s*(\d{1,20}(?:\.\d{1,20})?)", re.ASCII)
_HUGE_PAGES = re.compile(r"hugepages-(\d+)([kmg])i")
_MAX_KNOWN = 1 << 16


class Implausible(NamedTuple):
    least: int  # a bare number from here up was probably meant in a smaller unit
    unit: str
    likely_unit: str


IMPLAUSIBLE = {
    "cpus": Implausible(4000, "cpus", "millicores"),
    "mem": Implausible(2**25, "MiB", "bytes"),
    "disk": Implausible(2**31, "MiB", "bytes"),
}


def note_if_implausible(name: str, text: str, notes: Notes) -> None:
    if name in IMPLAUSIBLE and re.fullmatch(r"\d+(\.\d*)?([eE]\+?\d{1,2})?", text, re.ASCII):
        least, unit, likely = IMPLAUSIBLE[name]
        if float(text) >= least:
            notes.add(
                f"a bare number for {name} is read as {unit}, but looks like {likely}", text[:30]
            )


@dataclass
class AmountColumn:
    name: str
    heading: str
    scale: Fraction | None = None  # for every cell
    unit: Fraction | None = None  # for those that have none of their own
    word: str = ""  # the name in the other system's spelling, if the heading uses that
    known: dict[str, Resource] = field(default_factory=dict)

    def read(self, cell: str, separator: str, spellings: Spellings) -> Resource:
        if cell not in self.known:
            if self.name == "ports" and cell[0].isdigit() and ("," in cell or "-" in cell):
                raise ParseError(f"write ports in brackets, as in [80, 90-99], not {shown(cell)}")
            is_large = self.name in ("mem", "disk") or (self.scale or self.unit or 1) < 1
            text = plain_number(cell, separator, is_large)
            scale = self.scale or (self.unit if text[-1].isdigit() else None)
            if scale is None and self.word:
                text = spellings.our_text(self.word, text)
            if len(self.known) > _MAX_KNOWN:
                self.known.clear()
            self.known[cell] = Resource(self.name, text if scale is None else _scaled(text, scale))
        return self.known[cell]

    def is_bare(self, cell: str) -> bool:
        """Whether nothing says what unit it is in."""
        return not (self.scale or self.unit or cell[-1].isalpha())

    def scaled(self, cell: str, separator: str) -> str:
        """For a column that is no resource."""
        scale = self.scale or Fraction(1)
        return _scaled(plain_number(cell, separator, is_large=scale < 1), scale)


def _scaled(text: str, scale: Fraction) -> str:
    amount = Resource("the number to scale", text)._exact
    if not isinstance(amount, int):
        raise ParseError(f"expected a number, found {shown(text)}")
    scaled = int(amount * scale + Fraction(1, 2))
    if amount and not scaled:
        raise InvalidResource(f"{shown(text)} rounds to zero: the smallest amount is 0.001")
    return amount_text(scaled)


def standard_column(heading: str, spellings: Spellings) -> AmountColumn | None:
    """The resource that a lower-cased heading names, if any."""
    match = _IN_BRACKETS.fullmatch(heading) if len(heading) < 100 else None
    word, unit = match.groups() if match else (heading, None)
    if pages := _HUGE_PAGES.fullmatch(word):
        word = f"hugepages-{pages[1]}{pages[2].upper()}i"
    name = spellings.aliases.get(word, word) if spellings.knows(word) else _NAMES.get(word)
    if name is None or (unit and unit not in _UNITS.get(name, ())):
        return None
    factor = _UNITS[name][unit] if unit else None
    return AmountColumn(name, heading, unit=factor, word=word if spellings.knows(word) else "")


def mapped_columns(name: str, spec: str, spellings: Spellings) -> list[AmountColumn]:
    """The ways to read COLUMN, COLUMN/N or COLUMN*N, since a heading may itself hold a slash."""
    if not isinstance(spec, str) or not isinstance(name, str):
        wrong = name if isinstance(spec, str) else spec
        raise wrong_type("columns", "a mapping of str to str", wrong)
    spec = spec.strip().lower()
    last = _LAST_WORD.search(spec[-30:])
    unit = _UNITS.get(name, {}).get(last[1]) if last else None
    word = name if spellings.knows(name) and name not in spellings.aliases else ""
    readings = [
        AmountColumn(
            name, spec, unit=unit, word=spec if spellings.aliases.get(spec) == name else word
        )
    ]
    if match := _SCALED.fullmatch(spec):
        if not (factor := Fraction(match[3])):
            raise ResourceError(f"the column mapping {shown(spec)} scales by zero")
        readings.append(
            AmountColumn(name, match[1].strip(), factor if match[2] == "*" else 1 / factor)
        )
    return readings
