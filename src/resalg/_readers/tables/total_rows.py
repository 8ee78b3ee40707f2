"""Recognises a table's rows of totals and subtotals, by their label and because they add up."""

import re
from collections import Counter, defaultdict

from resalg._core import Quantities
from resalg._errors import ParseError

_SURELY = re.compile(r"(grand |sub-?)?totals?:?|.* total", re.IGNORECASE)
# Only a whole word counts: all-in-one and sum-01 are names.
_PERHAPS = re.compile(r"(totals?|totale|sum|summe|somme|gesamt|all)([\s:(].*)?", re.IGNORECASE)
# For a quick first look: a label without a space starts with one of these, in any letter case.
_STARTS = {first + second for first in "TtSsGgAa" for second in "OoUuEeLl"}
_NUMBER = re.compile(r"[\d.,\s]*")
_MAX_UNSUMMED = 1 << 14


def _sum_of(rows: list[Quantities]) -> Counter[str]:
    """In thousandths, however large."""
    try:
        return Counter(dict(Quantities.sum(rows)._pairs()))
    except OverflowError:
        return _sum_of(rows[::2]) + _sum_of(rows[1::2])


class _ColumnSums:
    """Thousandths by name. A total may or may not take the rows' counts into account."""

    def __init__(self) -> None:
        self.plain: Counter[str] = Counter()
        self.counted: Counter[str] = Counter()

    def add(self, amounts: Counter[str], count: int) -> None:
        for name, amount in amounts.items():
            self.plain[name] += amount
            self.counted[name] += amount * count

    def include(self, amounts: Quantities) -> bool:
        pairs = dict(amounts._pairs()).items()
        return bool(pairs) and any(pairs <= sums.items() for sums in (self.plain, self.counted))


class Totals:
    """The sums of the rows so far, and of those since the last subtotal."""

    def __init__(self, id_at: int, blank_id_is_a_label: bool) -> None:
        self.id_at, self.blank_id_is_a_label = id_at, blank_id_is_a_label
        self.in_all, self.in_group = _ColumnSums(), _ColumnSums()
        self.unsummed: defaultdict[int, list[Quantities]] = defaultdict(list)  # by the rows' count
        self.rows = 0

    def are_stated_by(self, number: int, cells: list[str], amounts: Quantities, count: int) -> bool:
        """If not, the row is added to the sums."""
        id_cell = None if self.id_at < 0 else cells[self.id_at]
        may_be = not id_cell or id_cell[:2] in _STARTS or " " in id_cell
        if self.id_at and not may_be:
            may_be = cells[0][:2] in _STARTS or " " in cells[0]
        if may_be and self._is_labelled(id_cell, cells[0]):
            self._sum_up()
            if self.in_all.include(amounts) or self.in_group.include(amounts):
                self.in_group = _ColumnSums()
                return True
            if id_cell and _SURELY.fullmatch(id_cell):
                raise ParseError(
                    f"row {number}: the row looks like a total, but isn't the sum of the rows above"
                )
        self.unsummed[count].append(amounts)
        self.rows += 1
        if not self.rows % _MAX_UNSUMMED:
            self._sum_up()
        return False

    def _sum_up(self) -> None:
        for count, rows in self.unsummed.items():
            self.in_all.add(amounts := _sum_of(rows), count)
            self.in_group.add(amounts, count)
        self.unsummed.clear()

    def _is_labelled(self, id_cell: str | None, first_cell: str) -> bool:
        """A row with a name of its own isn't, whatever its first cell says."""
        if id_cell and not _NUMBER.fullmatch(id_cell):
            return self._is_label(id_cell)
        is_blank = id_cell == "" and self.blank_id_is_a_label and self.rows > 1
        return is_blank or self._is_label(first_cell)

    def _is_label(self, cell: str) -> bool:
        return bool(_SURELY.fullmatch(cell) or (self.rows > 1 and _PERHAPS.fullmatch(cell)))
