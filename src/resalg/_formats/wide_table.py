"""An array as an Arrow table with a column for each heading, which `from_columns` reads back."""

import numpy as np

from resalg import _core
from resalg._arrays.rows import Rows
from resalg._arrays.values import SCALAR
from resalg._core import Kind
from resalg._formats import arrow_out, entries

# With a role for each row, a column for each heading would take rows times rows cells.
MAX_COLUMNS, CELLS_AN_ENTRY, FEW_CELLS = 1024, 16, 1 << 22


def _commonest_first(rows: Rows, most: int) -> list[Kind]:
    counts = {kind: int(np.count_nonzero(lane.cells)) for kind, lane in rows.lanes.items()}
    for part in rows.scattered.values():
        own = np.bincount(part.codes())
        counts |= {part.kinds[code]: own[code] for code in np.argsort(-own, kind="stable")[:most]}
    # A lane keeps its column when it is empty, so that the parts of one table have the same ones.
    kinds = _core.in_canonical_order(tuple(k for k in counts if counts[k] or k in rows.lanes))[0]
    return sorted(kinds, key=counts.__getitem__, reverse=True)[:most]


def as_stream(rows: Rows) -> object:
    """A capsule of Arrow's stream interface. What has no column of its own goes into a last one."""
    cells = max(CELLS_AN_ENTRY * rows.entry_count(), FEW_CELLS)
    spelt, kinds = rows.spelt_kinds(), dict[str, Kind]()
    for kind in _commonest_first(rows, min(cells // max(rows.size, 1), MAX_COLUMNS)):
        is_divisible = not _core.kind_parts(kind)[3]
        if is_divisible and kind not in spelt and (heading := entries.heading_of(kind)):
            kinds.setdefault(heading, kind)  # it may have another type in other rows
    headings = {kind: heading for heading, kind in kinds.items()}
    rows, fields = rows.with_lanes(headings), {}
    for kind in _core.in_canonical_order(tuple(headings))[0]:
        lane = rows.lanes[kind]
        fields[headings[kind]] = (arrow_out.amounts if lane.type == SCALAR else arrow_out.members)(
            lane
        )
    lanes = {kind: lane for kind, lane in rows.lanes.items() if kind not in headings}
    rest = Rows(rows.size, lanes, rows.scattered)
    if rest.entry_count() or not fields:  # a table with no column has no length
        fields[entries.OTHERS] = entries.as_arrow(rest)
    return arrow_out.stream(arrow_out.structs(fields, rows.size))
