"""`read_trace`: tells a trace's format by its content, and hands it on."""

from __future__ import annotations

from collections.abc import Collection, Mapping

from resalg._api.trace import Trace
from resalg._errors import INPUT_FAULTS, ParseError, located
from resalg._readers.notes import Notes, warn
from resalg._readers.options import Options
from resalg._readers.sources import Source, name_of
from resalg._readers.tables.tasks import TaskTable, text_of_a_table
from resalg._readers.traces import slurm, swf, table
from resalg._snapshots.read import checked_options


def trace_with_notes(
    source: Source, options: Options, own_names: Collection[str] = ()
) -> tuple[Trace, list[str]]:
    """With the warnings that are due. `own_names` are the cluster's resources."""
    name, notes = name_of(source), Notes()
    try:
        text = text_of_a_table(source)
        if swf.is_swf(text):
            if options.columns:
                raise ParseError(
                    "this is in the Standard Workload Format, which has no headings to map"
                )
            jobs = swf.read_swf(text)
        elif not options.columns and (sheet := slurm.sacct_sheet(text)):
            jobs = slurm.read_sacct(sheet, notes)
        else:
            jobs = table.read_table(
                TaskTable(text, name, options, notes, table.HEADINGS), own_names
            )
        return jobs.trace(notes), notes.messages(name)
    except INPUT_FAULTS as error:
        raise located(error, name) from None


def read_trace(source: Source, *, columns: Mapping[str, str] | None = None) -> Trace:
    """A Trace from the Standard Workload Format, `sacct -P` or a table, gzipped or not.

    A table has the columns of `read_tasks`, with `submit`, and `runtime` or `end`; and optionally
    `start`, `estimate`, `count` and `account`. `columns` maps any name to another heading.
    """
    trace, messages = trace_with_notes(source, checked_options(columns=columns))
    warn(messages)
    return trace
