"""Slurm's associations and QOS, as `sacctmgr -P show` prints them."""

from __future__ import annotations

import csv
import io
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from graphlib import CycleError, TopologicalSorter

from resalg._errors import LimitExceeded, ParseError, shown
from resalg._helpers.wording import a_few
from resalg._readers.tables.columns import Cell
from resalg._readers.tables.numbers import plain_number
from resalg._readers.tables.rows import Sheet, open_sheet
from resalg._slurm import tres
from resalg._slurm.known import Scope, is_known
from resalg._slurm.lines import seconds_in, whole_number

ASSOCIATIONS = "sacctmgr -P show assoc tree"
_DEEPEST = 64
_SPELLINGS = {
    "par name": "parentname",
    "parent name": "parentname",
    "par id": "parentid",
    "fairshare": "share",
    "shares": "share",
    "def qos": "defaultqos",
    "descr": "description",
    "maxtresperjob": "maxtres",
    "maxwalldurationperjob": "maxwall",
    **{
        f"max{what}per{who}": f"max{what}p{who[0]}"
        for what in ("jobs", "tres")
        for who in ("user", "account")
    },
}
_ON_JOBS = ("grpjobs", "maxjobs", "maxjobspu", "maxjobspa")
_ON_TRES = ("grptres", "maxtres", "maxtrespu", "maxtrespa")
_MEASURED = ("cpu", "mem", "node", "billing", "gres/gpu")

# By the column, and by what it limits: "jobs", "wall" or a TRES.
Limits = dict[tuple[str, str], float]
Key = tuple[str, str, str]  # an account, a user and a partition; the last two may be empty


@dataclass
class Association:
    parent: Key | None  # None for the root
    shares: int | None = 1  # None for its parent's
    priority: int = 0
    limits: Limits = field(default_factory=dict)
    default_qos: str = ""


@dataclass
class Qos:
    priority: int = 0
    usage_factor: float = 1
    limits: Limits = field(default_factory=dict)
    preempts: tuple[str, ...] = ()
    preempt_mode: str = ""  # "" for the cluster's
    flags: frozenset[str] = frozenset()


ROOT: Key = ("root", "", "")


def sheet_of(text: str) -> Sheet:
    return open_sheet(text, {"account", "share", "fairshare", "name", "priority"}.__contains__)


def kind_of(header: list[str]) -> Scope | None:
    names = {_SPELLINGS.get(heading, heading) for heading in header}
    if {"account", "user"} <= names and names & {"share", "grptres", "maxjobs"}:
        return "association"
    return (
        "qos"
        if "name" in names and names & {"gracetime", "usagefactor", "maxtrespu", "preempt"}
        else None
    )


def _rows(
    sheet: Sheet, scope: Scope, unmodelled: list[tuple[str, str]]
) -> Iterator[tuple[int, dict[str, str]]]:
    """Each row's number, and its cells that aren't empty, by their usual heading."""
    headings = [_SPELLINGS.get(heading, heading) for heading in sheet.header]
    for row, cells in sheet.rows():
        if len(cells) < len(headings):
            raise ParseError(
                f"row {row} has {len(cells)} of {len(headings)} cells; is the file truncated?"
            )
        own = {
            name: cell.lower() for name, cell in zip(headings, cells, strict=True) if name and cell
        }
        own |= {name: cells[headings.index(name)] for name in own.keys() & {"user", "partition"}}
        who = own.get("name") or own.get("user") or own.get("account", "")
        unmodelled += [
            (f"the {scope}'s {name}", who) for name in own if not is_known(scope, name, own[name])
        ]
        yield row, own


def _number(cells: Mapping[str, str], heading: str, default: int, separator: str) -> int:
    text = plain_number(cells.get(heading, str(default)), separator, is_large=True)
    return whole_number(heading, text.removesuffix(".0"), 2**32)


def _limits(cells: Mapping[str, str], separator: str, unknown: list[str]) -> Limits:
    limits: Limits = {
        (name, "jobs"): _number(cells, name, 0, separator) for name in _ON_JOBS if name in cells
    }
    if "maxwall" in cells:
        limits["maxwall", "wall"] = seconds_in("maxwall", cells["maxwall"])
    for heading in _ON_TRES:
        for name, text in tres.listed_in(cells.get(heading, "")).items():
            if name.partition(":")[0] in _MEASURED:
                limits[heading, name] = min(
                    int(tres.amount_in(text.upper(), "M" if name == "mem" else " ")[0]), 2**60
                )
            else:
                unknown.append(f"a limit on {name}")
    return limits


def qos_in(sheet: Sheet, unmodelled: list[tuple[str, str]]) -> dict[str, Qos]:
    found = {}
    for row, cells in _rows(sheet, "qos", unmodelled):
        with Cell(row):
            if (name := cells.get("name")) is None or name in found:
                raise ParseError("the QOS has no name, or is listed twice")
            factor = plain_number(
                cells.get("usagefactor", "1"),
                "," if "." in cells.get("usagefactor", "") else sheet.separator,
                False,
            )
            flags = frozenset(filter(None, cells.get("flags", "").split(",")))
            unknown = [
                f"the QOS flag {flag}" for flag in sorted(flags) if not is_known("flag", flag)
            ]
            found[name] = Qos(
                _number(cells, "priority", 0, sheet.separator),
                float(tres.amount_in(factor)[0]),
                _limits(cells, sheet.separator, unknown),
                tuple(filter(None, cells.get("preempt", "").split(","))),
                cells.get("preemptmode", "").replace("cluster", ""),
                flags,
            )
        unmodelled += [(what, name) for what in unknown]
    try:  # Slurm refuses a loop too, whose jobs would preempt each other for ever
        TopologicalSorter({name: {*qos.preempts} - {name} for name, qos in found.items()}).prepare()
    except CycleError as error:
        raise ParseError(f"the QOS {shown(error.args[1][0])} is in a loop of Preempt") from None
    return found


def _indents(sheet: Sheet) -> dict[int, int]:
    """By row, the spaces before the account, with which `tree` shows its depth."""
    at, rows = (
        sheet.header.index("account"),
        csv.reader(io.StringIO(sheet.text, newline=""), delimiter=sheet.separator),
    )
    try:
        return {
            n: len(row[at]) - len(row[at].lstrip(" "))
            for n, row in enumerate(rows, 1)
            if len(row) > at
        }
    except csv.Error as error:
        raise ParseError(str(error)) from None


def _own_cluster(
    rows: list[tuple[int, dict[str, str]]], cluster: str
) -> list[tuple[int, dict[str, str]]]:
    clusters = {cells.get("cluster", "") for _, cells in rows}
    if len(clusters) > 1 and cluster not in clusters:
        listed = a_few(list(map(shown, sorted(clusters))))
        raise ParseError(f"it has several clusters ({listed}), and ClusterName is none of them")
    return [each for each in rows if len(clusters) == 1 or each[1].get("cluster", "") == cluster]


def associations_in(
    sheet: Sheet, cluster: str, unmodelled: list[tuple[str, str]]
) -> tuple[dict[Key, Association], bool]:
    """Parents come first. Also gives whether accounts may be nested without its showing."""
    rows, indents = (
        _own_cluster(list(_rows(sheet, "association", unmodelled)), cluster),
        _indents(sheet),
    )
    is_a_tree = len({indents.get(row) for row, _ in rows}) > 1
    found = {ROOT: Association(None)}
    above: list[tuple[int, str]] = []  # the last account and its ancestors, with their indents
    for row, cells in rows:
        with Cell(row):
            key: Key = cells.get("account", ""), cells.get("user", ""), cells.get("partition", "")
            if not key[0] or (key in found and key != ROOT):
                raise ParseError("the association has no account, or is listed twice")
            parent = key[0]  # of a user
            if not key[1]:
                indent = indents.get(row, 0)
                above = [each for each in above if each[0] < indent]
                parent = cells.get("parentname", above[-1][1] if is_a_tree and above else "root")
                above.append((indent, key[0]))
            is_inherited = cells.get("share") in ("parent", "2147483647")
            unknown: list[str] = []
            found[key] = Association(
                None if key == ROOT else (parent, "", ""),
                None if is_inherited else _number(cells, "share", 1, sheet.separator),
                _number(cells, "priority", 0, sheet.separator),
                _limits(cells, sheet.separator, unknown),
                cells.get("defaultqos", ""),
            )
        unmodelled += [(what, key[1] or key[0]) for what in unknown]
    shows_parents = is_a_tree or any("parentname" in cells for _, cells in rows)
    return _parents_first(found), not shows_parents and _seem_nested(found)


def _seem_nested(found: Mapping[Key, Association]) -> bool:
    """sacctmgr lists siblings in order of name, and an account's children right after it."""
    accounts = [account for account, user, _ in found if not user and account != ROOT[0]]
    with_users = {account for account, user, _ in found if user}
    return accounts != sorted(accounts) or not with_users.issuperset(accounts[:-1])


def _parents_first(found: dict[Key, Association]) -> dict[Key, Association]:
    def depth(key: Key) -> int:
        first = key
        for steps in range(_DEEPEST):
            if (parent := found[key].parent) is None:
                return steps
            if parent not in found:
                raise ParseError(
                    f"the account {shown(parent[0])} has no row of its own: run {ASSOCIATIONS}"
                )
            if (key := parent) == first:
                raise ParseError(f"the account {shown(key[0])} is below itself")
        raise LimitExceeded(f"accounts may be nested {_DEEPEST} deep")

    return {key: found[key] for key in sorted(found, key=depth)}
