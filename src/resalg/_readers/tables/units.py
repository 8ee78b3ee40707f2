"""Refuses a column of bare numbers that can't be meant in the unit that they would be read in."""

from __future__ import annotations

from collections.abc import Sequence

from resalg._core import Resource
from resalg._errors import ParseError, shown
from resalg._readers.tables.amounts import IMPLAUSIBLE, AmountColumn

# In MiB. The largest real machines have over 1 TiB, but under 64 GiB a cpu.
_LARGE_MEMORY, _MOST_MEMORY_A_CPU, _LEAST_MEMORY_A_CPU = 1 << 20, 256 << 10, 64
_HUGE_MEMORY, _MANY_CPUS = 2 << 20, 900
_FEW_MILLICORES = 100  # a column of millicores has some number as large


class UnitCheck:
    """Show it each distinct row, and then call `finish`."""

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
        # Pools and jobs do have thousands, and this heading says what of.
        return amount >= IMPLAUSIBLE[name].least and self._columns[name].heading != "cpus"

    def _is_in_kib(self, name: str, bare: dict[str, float]) -> bool:
        """Beside millicores, that looks like a machine a thousand times the size."""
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
