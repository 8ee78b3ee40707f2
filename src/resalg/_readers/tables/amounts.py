"""A column of one resource's values, with the unit that its heading or its mapping gives."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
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
_TIME_UNITS = {
    word: Fraction(seconds)
    for words, seconds in [
        ("ns nanos nanoseconds", "1e-9"),
        ("us usec usecs micros microseconds", "1e-6"),
        ("ms msec msecs millis milliseconds", "1e-3"),
        ("s sec secs second seconds", "1"),
        ("m min mins minute minutes", "60"),
        ("h hr hrs hour hours", "3600"),
        ("d day days", "86400"),
    ]
    for word in words.split()
}
TIME_NAMES = ("submit", "eligible", "start", "end", "runtime", "estimate")
_UNITS = {"mem": _BYTE_UNITS, "disk": _BYTE_UNITS, "cpus": _CPU_UNITS}
_UNITS |= dict.fromkeys(TIME_NAMES, _TIME_UNITS)
_IN_BRACKETS = re.compile(r"(.*?) ?[(\[] ?(?:in )?(\w+) ?[)\]]")
_LAST_WORD = re.compile(r"(?<![a-z])([a-z]+) ?[)\]]?\Z")
_SCALED = re.compile(r"(.*)([/*])\s*(\d{1,20}(?:\.\d{1,20})?)", re.ASCII)
_GLUED_TIME_UNIT = re.compile(r"(milli|micro|nano)?(seconds|secs?)\Z|minutes\Z|(hours|hrs|days)\Z")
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
    per: str = ""  # the heading of a column that each cell is to be divided by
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

    def divided(self, whole: Resource, by: str, separator: str) -> Resource:
        """`by` is the cell of `per`. A part of a GPU is a whole one, and any other rounds down."""
        divisor = Resource(self.per, plain_number(by or "0", separator, is_large=True))._exact
        if not (isinstance(whole._exact, int) and isinstance(divisor, int) and divisor):
            raise ParseError(f"{whole} can't be divided by {shown(by)} in {shown(self.per)}")
        part = Fraction(whole._exact, divisor)
        is_whole = self.name == "gpus" and not whole._exact % 1000
        return Resource(
            self.name, amount_text(1000 * math.ceil(part) if is_whole else int(part * 1000))
        )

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


def with_a_unit(name: str, header: Sequence[str]) -> AmountColumn | None:
    """The column of a time whose heading gives its unit, as in `runtime (h)` or `runtime_h`."""
    for heading in header if name in TIME_NAMES else ():
        unit = re.fullmatch(rf"{name}(?:[ _]| ?[(\[] ?(?:in )?)([a-z]+) ?[)\]]?", heading)
        if unit and unit[1] in _TIME_UNITS:
            return AmountColumn(name, heading, unit=_TIME_UNITS[unit[1]])
    return None


def _unit_in(name: str, heading: str) -> Fraction | None:
    units, last = _UNITS.get(name, {}), _LAST_WORD.search(heading[-30:])
    if last and last[1] in units:
        return units[last[1]]
    glued = _GLUED_TIME_UNIT.search(heading[-30:]) if name in TIME_NAMES else None
    return units.get(glued[0]) if glued else None


def mapped_columns(name: str, spec: str, spellings: Spellings) -> list[AmountColumn]:
    """The ways to read COLUMN, COLUMN/N, COLUMN*N or COLUMN/OTHER, since a heading may itself hold
    a slash."""
    if not isinstance(spec, str) or not isinstance(name, str):
        wrong = name if isinstance(spec, str) else spec
        raise wrong_type("columns", "a mapping of str to str", wrong)
    spec = spec.strip().lower()
    word = name if spellings.knows(name) and name not in spellings.aliases else ""
    word = spec if spellings.aliases.get(spec) == name else word
    readings = [AmountColumn(name, spec, unit=_unit_in(name, spec), word=word)]
    if match := _SCALED.fullmatch(spec):
        if not (factor := Fraction(match[3])):
            raise ResourceError(f"the column mapping {shown(spec)} scales by zero")
        scale = factor if match[2] == "*" else 1 / factor
        readings.append(AmountColumn(name, match[1].strip(), scale))
    elif "/" in spec[1:-1]:
        whole, _, per = map(str.strip, spec.rpartition("/"))
        ways = mapped_columns(name, whole, spellings) if whole.count("/") < 3 else []
        readings += [replace(column, per=per) for column in ways if not column.per]
    return readings


# In MiB. The largest real machines have over 1 TiB, but under 64 GiB a cpu.
_LARGE_MEMORY, _MOST_MEMORY_A_CPU, _LEAST_MEMORY_A_CPU = 1 << 20, 256 << 10, 64
_HUGE_MEMORY, _MANY_CPUS = 2 << 20, 900
_FEW_MILLICORES = 100  # a column of millicores has some number as large


class UnitCheck:
    """Refuses a column of bare numbers that can't be meant in the unit that they would be read in.
    Show it each distinct row, and then call `finish`."""

    def __init__(self, columns: Sequence[AmountColumn], are_mapped: bool) -> None:
        self._are_mapped = are_mapped
        self._columns = {column.name: column for column in columns}
        self._has_a_roomy_row = self._has_bare_memory = self._has_many_bare_cpus = False

    def look_at(self, number: int, cells: Sequence[str], values: Sequence[Resource]) -> None:
        """`cells` has one for each column, and `values` one for each cell that isn't blank."""
        amounts = {item.name: item.value for item in values if isinstance(item.value, float)}
        bare = {
            name: amounts[name]
            for (name, column), cell in zip(self._columns.items(), cells, strict=False)
            if name in IMPLAUSIBLE and name in amounts and column.is_bare(cell)
        }
        cpus, memory = amounts.get("cpus", 0), amounts.get("mem", 0)
        if cpus and memory:
            self._has_a_roomy_row |= memory >= _LEAST_MEMORY_A_CPU * max(cpus, "mem" in bare)
            self._has_bare_memory |= "mem" in bare
            self._has_many_bare_cpus |= bare.get("cpus", 0) >= _FEW_MILLICORES
        for name, amount in bare.items():
            if self._is_too_large(name, amount, cpus) or self._is_in_kib(name, bare):
                raise ParseError(f"row {number}: {self._cause(name, amount)}")

    def _is_too_large(self, name: str, amount: float, cpus: float) -> bool:
        if name == "mem" and cpus:
            return amount > max(_LARGE_MEMORY, _MOST_MEMORY_A_CPU * cpus)
        # Pools and jobs do have thousands of cpus, so a column headed "cpus" is believed.
        return amount >= IMPLAUSIBLE[name].least and self._columns[name].heading != "cpus"

    def _is_in_kib(self, name: str, bare: dict[str, float]) -> bool:
        """Memory in KiB beside cpus in millicores looks like a machine 1,000 times the size."""
        is_huge = name == "mem" and bare[name] > _HUGE_MEMORY and bare.get("cpus", 0) >= _MANY_CPUS
        return is_huge and self._columns["cpus"].heading != "cpus"

    def _cause(self, name: str, amount: float) -> str:
        _, unit, likely = IMPLAUSIBLE[name]
        advice = self._advice(name, *([likely] if name == "cpus" else [likely, "KiB"]))
        return f"{amount:.0f} would be read as {unit}, which is too much: {advice}"

    def _advice(self, name: str, *units: str) -> str:
        heading, own_unit = self._columns[name].heading, "cores" if name == "cpus" else "MiB"
        choices = " or ".join(shown(f"{heading} ({unit})") for unit in units)
        meant = shown(f"{heading} ({own_unit})")
        advice = f"rename the column {shown(heading)} to {choices}, or to {meant} if that is meant"
        return advice + " (or map it with a factor, such as *1024 or *1)" * self._are_mapped

    def finish(self) -> None:
        advice = [self._advice("mem", "GiB")] if self._has_bare_memory else []
        advice += [self._advice("cpus", "millicores")] if self._has_many_bare_cpus else []
        if advice and not self._has_a_roomy_row:
            cause = f"every row would have under {_LEAST_MEMORY_A_CPU} MiB a cpu"
            raise ParseError(f"{cause}: {'; or '.join(advice)}")
