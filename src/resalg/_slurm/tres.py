"""What a job took, from Slurm's columns of trackable resources and their older forms."""

import re
from collections.abc import Mapping
from fractions import Fraction
from functools import lru_cache

from resalg._core import Request
from resalg._errors import ParseError, shown
from resalg._helpers.notation import amount_text
from resalg._readers.tables.numbers import MISSING

# Slurm's units go by 1024. Before 21.08, ReqMem ended in c or n: for each cpu or each node.
_AMOUNT = re.compile(r"(\d{1,18}(?:\.\d{1,9})?)([KMGTP]?)([cn?]?)", re.ASCII)
# Accounting before 20.11 may give a GRES by a number made of its name's bytes.
_GPU_GRES = re.compile(
    r"(?:PER_(\w+):)?(?:gres[:/])?(?:gpu|7696487)(?::([^:=]*[^\d:=][^:=]*))?(?:[:=](\d+))?"
)
# What was allocated comes before what was asked for.
CPUS = ("alloctres", "alloccpus", "ncpus", "reqtres", "reqcpus")
_NODES = ("alloctres", "allocnodes", "nnodes", "reqtres", "reqnodes")
_MEMORY = ("alloctres", "reqmem", "reqtres")
HEADINGS = tuple(dict.fromkeys((*CPUS, *_NODES, *_MEMORY, "allocgres", "reqgres")))

Amount = int | Fraction  # an int wherever it can be, which is many times as quick
Amounts = dict[str, Amount]


@lru_cache(1 << 12)
def amount_in(text: str, bare_unit: str = " ") -> tuple[Amount, str]:
    """With its last letter, if that is no unit. A bare unit of M gives MiB."""
    if not (match := _AMOUNT.fullmatch(text)):
        raise ParseError(f"expected an amount like 4 or 16G, found {shown(text)}")
    power = " KMGTP".index(match[2] or bare_unit) - " KMGTP".index(bare_unit)
    if power >= 0 and match[1].isdigit():
        return int(match[1]) << 10 * power, match[3]
    return Fraction(match[1]) * Fraction(1024) ** power, match[3]


def listed_in(tres: str) -> dict[str, str]:
    """From text like cpu=4,mem=8G."""
    listed = [] if tres in MISSING else tres.split(",")
    items = [item.strip().partition("=") for item in listed if item.strip()]
    if not all(sign for _, sign, _ in items):
        raise ParseError(f"expected resources like cpu=4,mem=8G, found {shown(tres)}")
    return {name.lower(): amount for name, _, amount in items}


def gpus_in_tres(listed: Mapping[str, str]) -> Amount:
    typed = [text for key, text in listed.items() if key.startswith("gres/gpu:")]
    gpus = [listed["gres/gpu"]] if "gres/gpu" in listed else typed
    return sum(amount_in(text)[0] for text in gpus)


def _gpus_in_gres(gres: str, nodes: int) -> Amount:
    """From text like gpu:v100:2. `nodes` is 1 for a column of totals."""
    by_type = dict[str | None, int]()
    for item in re.sub(r"\([^()]*\)", "", gres).split(",") if gres else ():
        if match := _GPU_GRES.fullmatch(item.strip()):
            times = {None: nodes, "NODE": nodes, "JOB": 1}.get(match[1])
            if times is None:
                raise ParseError(f"{shown(item)} doesn't give the job's GPUs: add AllocTRES")
            by_type[match[2]] = by_type.get(match[2], 0) + int(match[3] or 1) * times
    return by_type.get(None) or sum(by_type.values())


def totals_of(cells: Mapping[str, str], mapped: Amounts) -> tuple[Amounts, int]:
    """A job's amounts and its nodes. `cells` are by heading, and `mapped` overrides them."""
    tres = {heading: listed_in(cells.get(heading, "")) for heading in ("alloctres", "reqtres")}

    def first(headings: tuple[str, ...], key: str) -> tuple[Amount, str]:
        texts = (tres[h].get(key) if h in tres else cells.get(h) for h in headings)
        amounts = (amount_in(text, "M" if key == "mem" else " ") for text in texts if text)
        return next((amount for amount in amounts if amount[0]), (0, ""))

    nodes = max(int(mapped["count"] if "count" in mapped else first(_NODES, "node")[0]), 1)
    cpus = mapped["cpus"] if "cpus" in mapped else first(CPUS, "cpu")[0]
    memory, each = first(_MEMORY, "mem")
    gpus = gpus_in_tres(tres["alloctres"]) or _gpus_in_gres(cells.get("allocgres", ""), 1)
    if not (gpus or tres["alloctres"]):
        gpus = gpus_in_tres(tres["reqtres"])
    if not (gpus or "allocgres" in cells):
        gpus = _gpus_in_gres(cells.get("reqgres", ""), nodes)
    memory *= cpus if each == "c" else nodes if each == "n" else 1
    totals = {"cpus": cpus, "mem": memory, "gpus": gpus}
    return totals | {name: amount for name, amount in mapped.items() if name != "count"}, nodes


def amount_of(name: str, heading: str, cells: Mapping[str, str]) -> Amount:
    """A job's total of a resource, by one column of TRES or GRES alone."""
    if heading.endswith("gres"):
        if name != "gpus":
            raise ParseError(f"only gpus can be read from {shown(heading)}: map AllocTRES")
        return _gpus_in_gres(cells[heading], totals_of(cells, {})[1] if heading == "reqgres" else 1)
    listed = listed_in(cells[heading])
    if name == "gpus":
        return gpus_in_tres(listed)
    key = {"cpus": "cpu", "count": "node"}.get(name, name.lower())
    text = listed.get(key) or listed.get(f"gres/{key}") or "0"
    return amount_in(text, "M" if name == "mem" else " ")[0]


def on_each_node(totals: Amounts, nodes: int) -> Request:
    """An equal part, with GPUs rounded up."""
    parts = {name: amount * 1000 // nodes for name, amount in totals.items()}
    parts["gpus"] = -1000 * (-totals["gpus"] // nodes)
    return Request({name: amount_text(part) for name, part in parts.items()})
