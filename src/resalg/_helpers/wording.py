"""Amounts and counts, as people read them."""

from collections.abc import Iterable, Mapping, Sequence

_BYTE_UNITS = ("MiB", "GiB", "TiB", "PiB", "EiB")
_TIME_UNITS = (("days", 86_400), ("h", 3600), ("min", 60), ("s", 1))


def readable(name: str, amount: float) -> str:
    """Memory and disk in a fitting unit, and the rest in full."""
    if name.startswith("hugepages-"):
        name, amount = "mem", amount / 2**20
    if name not in ("mem", "disk") or not amount:
        return f"{amount:,.3f}".rstrip("0").rstrip(".")
    power = next((p for p in range(len(_BYTE_UNITS)) if amount < 1024 ** (p + 1)), -1)
    number = amount / 1024 ** (power % len(_BYTE_UNITS))
    return f"{number:,.{2 if power else 3}f}".rstrip("0").rstrip(".") + f" {_BYTE_UNITS[power]}"


def amounts_in(amounts: Mapping[str, float]) -> str:
    return "; ".join(f"{name}:{readable(name, amount)}" for name, amount in amounts.items())


def duration(seconds: float) -> str:
    unit, size = next(pair for pair in _TIME_UNITS if seconds >= 2 * pair[1] or pair[1] == 1)
    return f"{seconds / size:,.1f}".removesuffix(".0") + f" {unit}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def a_few(names: Sequence[str], most: int = 3) -> str:
    return ", ".join(names[:most]) + f" and {len(names) - most:,} more" * (len(names) > most)


def grouped(notes: Iterable[tuple[str, str]]) -> list[str]:
    """From (note, the object that it is about): each note once, with all its objects."""
    objects: dict[str, dict[str, None]] = {}
    for note, name in notes:
        objects.setdefault(note, {})[name] = None
    return [f"{note}: {a_few(list(names), 10)}" for note, names in objects.items()]


def merged(notes: Iterable[str]) -> list[str]:
    """Of notes from several `grouped` lists, those that differ only in their objects become one."""
    alike: dict[str, dict[str, None]] = {}
    for note in notes:
        alike.setdefault(note.rpartition(": ")[0] or note, {})[note] = None
    return [_as_one(text, list(each)) for text, each in alike.items()]


def _as_one(text: str, notes: list[str]) -> str:
    if len(notes) == 1:
        return notes[0]
    lists = [note.rpartition(": ")[2].partition(" and ") for note in notes]
    names = list(dict.fromkeys(name for listed, _, _ in lists for name in listed.split(", ")))
    is_cut = len(names) > 10 or any(more for _, _, more in lists)
    return f"{text}: {', '.join(names[:10])}" + " and more" * is_cut
