"""Tells Slurm's files apart, and from any others."""

from __future__ import annotations

import re
from dataclasses import dataclass, field

from resalg._errors import ParseError
from resalg._readers.sources import Content
from resalg._readers.tables.rows import Sheet, open_sheet
from resalg._slurm import sacctmgr
from resalg._slurm.lines import Line, lines_of
from resalg._slurm.nodes import SCONTROL

_SEEN = 1 << 16  # bytes; the comments at the top of slurm.conf may be long
_CONF = re.compile(
    r"(?im)^[ \t\ufeff]*(Include[ \t]+\S+[ \t\r]*$|(NodeName|PartitionName|ClusterName"
    r"|SlurmctldHost|ControlMachine|SelectType|SchedulerType)[ \t]*=)"
)
_GRES_CONF = re.compile(r"(?im)^[ \t]*NodeName=\S+[ \t]+(Name|AutoDetect)=")
_SHOWN = re.compile(r"(?is)(?:^|\n)[ \t\ufeff]*NodeName=.{0,2000}?\bCPUTot=")
_SHOWN_OTHER = re.compile(r"Configuration data as of|\bTotalCPUs=\d+ TotalNodes=")
_FOR_PEOPLE = re.compile(r"\s*(Cluster +Account +User|Name +Priority +GraceTime)\b[^|,;\t\n]*\n-+ ")
_SINFO = re.compile(r"(?m)^[^\n]*\b(NODELIST|HOSTNAMES)\b[^\n]*")
_SINFO_COLUMNS = re.compile(r"\b(PARTITION|STATE|CPUS|MEMORY|GRES|NODES)\b")


@dataclass
class SiteFiles:
    """Their text, with each Include followed."""

    conf: list[Line] = field(default_factory=list)
    shown: list[tuple[str, str]] = field(default_factory=list)  # each one's name and text
    tables: list[tuple[str, str]] = field(default_factory=list)  # sacctmgr's

    def __bool__(self) -> bool:
        return bool(self.conf or self.shown or self.tables)

    def take(self, content: Content) -> bool:
        """False if it isn't one of Slurm's, or is sinfo's and reads rightly as a plain table."""
        start = content.start(_SEEN)
        if _SHOWN_OTHER.search(start):
            raise ParseError(
                f"this is scontrol's view of the settings: give slurm.conf, or run {SCONTROL}"
            )
        if _GRES_CONF.search(start):
            raise ParseError("this is gres.conf, which isn't needed: slurm.conf counts the GPUs")
        if _FOR_PEOPLE.match(start):
            raise ParseError("this is sacctmgr's output for people, which cuts cells short: add -P")
        if _SHOWN.search(start):
            self.shown.append((content.name, content.as_text()))
        elif _CONF.search(start):
            self.conf += lines_of(content.name, content.as_text())
        elif _is_sacctmgrs(start):
            self.tables.append((content.name, content.as_text()))
        else:
            if (header := _SINFO.search(start[:2000])) and _SINFO_COLUMNS.search(header[0]):
                _check_sinfo(header[0], content)
            return False
        return True


def _is_sacctmgrs(start: str) -> bool:
    lines = start[:4096].lower().replace('"', "").splitlines()[:20]
    return any(
        sacctmgr.kind_of([cell.strip(" \ufeff") for cell in re.split(r"[|,;\t]", line)])
        for line in lines
    )


def _why_not_plain(sheet: Sheet) -> str | None:
    names = set()
    for _, cells in sheet.rows():
        row = dict(zip(sheet.header, cells, strict=False))
        name = row.get("nodelist") or row.get("hostnames") or ""
        if "gpu" in row.get("gres", "").lower():
            return "doesn't show which GPUs are in use"
        has_counts_in_use = any("(a/i" in heading for heading in row)
        if has_counts_in_use or row.get("state", "idle").lower() not in ("idle", "idle~"):
            return "doesn't show all that is in use"
        is_a_group = "[" in name or "," in name or any(cell.endswith("+") for cell in cells)
        if name in names or (is_a_group and ("nodes" not in row or "+" in "".join(cells))):
            return "lists nodes in groups, or more than once"
        names.add(name)
    return None


def _check_sinfo(header: str, content: Content) -> None:
    why: str | None = "cuts cells short"
    if re.search(r"[|,;\t]", header):
        why = _why_not_plain(open_sheet(content.as_text(), "cpus".__eq__))
    if why:
        raise ParseError(f"this is sinfo's output, which {why}: save the nodes with {SCONTROL}")
