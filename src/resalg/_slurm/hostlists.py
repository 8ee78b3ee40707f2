"""Lists of nodes' names, such as c[01-04,07],gpu[1-2]x[0-1]."""

import math
import re
from itertools import product

from resalg._errors import LimitExceeded, ParseError, shown

MAX_NODES = 200_000
_LONGEST_NAME = 255
_ITEM = re.compile(r"(?:[^\s,\[\]]|\[[^\[\]]*\])+")
_RANGE = re.compile(r"(\d{1,18})(?:-(\d{1,18}))?", re.ASCII)
_TOO_MANY = f"a site may have {MAX_NODES:,} nodes"


def check_count(nodes: int) -> None:
    if nodes > MAX_NODES:
        raise LimitExceeded(_TOO_MANY)


def _ranges(text: str) -> list[tuple[range, int]]:
    """Each with the digits that its numbers are padded to."""
    found = []
    for part in text.split(","):
        if not (match := _RANGE.fullmatch(part.strip())) or int(match[1]) > int(
            match[2] or match[1]
        ):
            raise ParseError(
                f"expected numbers like [01-04,07] in a list of nodes, found {shown(part)}"
            )
        found.append((range(int(match[1]), int(match[2] or match[1]) + 1), len(match[1])))
    return found


def expanded(text: str) -> list[str]:
    if _ITEM.sub("", text).strip(", \t"):
        raise ParseError(f"the brackets of {shown(text)} don't match")
    names: list[str] = []
    for item in _ITEM.findall(text):
        parts = re.split(r"[\[\]]", item)
        ranges = [_ranges(part) for part in parts[1::2]]
        if sum(map(len, parts[::2])) + len(ranges) > _LONGEST_NAME:
            raise LimitExceeded(f"a node's name may have {_LONGEST_NAME} characters")
        check_count(len(names) + math.prod(sum(len(r) for r, _ in each) for each in ranges))
        choices = [[part] for part in parts]
        choices[1::2] = [
            [f"{n:0{width}}" for numbers, width in each for n in numbers] for each in ranges
        ]
        names += map("".join, product(*choices))
    return names


def in_slurms_order(name: str) -> list[tuple[str, int]]:
    """A key that sorts c9 before c10."""
    return [(text, int(digits or -1)) for text, digits in re.findall(r"([^0-9]*)([0-9]*)", name)]


def names_after(name: str, taken: set[str], count: int) -> list[str]:
    """For more nodes like one: they go on from the last that is numbered as it is."""
    stem = name.rstrip("0123456789")
    numbers = [each[len(stem) :] for each in taken if each.rstrip("0123456789") == stem]
    last = max(int(number or 1) for number in numbers)
    return [f"{stem}{last + n:0{len(name) - len(stem)}}" for n in range(1, count + 1)]
