"""Kubernetes quantities, such as "500m", "16Gi" and "1e9"."""

import re
from fractions import Fraction

from resalg._errors import InvalidInput, OutOfRangeInput, ParseError, shown

_QUANTITY = re.compile(r"([+-]?(?:\d+\.?\d*|\.\d+))(?:[eE]([+-]?\d+)|([a-zA-Z]*))", re.ASCII)
_MAX_LENGTH = 64
_MAX_EXPONENT = 100
_SUFFIXES = {
    suffix: Fraction(1000) ** power
    for power, suffix in enumerate(["n", "u", "m", "", "k", "M", "G", "T", "P", "E"], -3)
} | {f"{letter}i": Fraction(1024**power) for power, letter in enumerate("KMGTPE", 1)}

NANO = 10**9


def billionths(quantity: str | float | None) -> int:
    """A quantity exactly, in the smallest unit that Kubernetes has, to which it rounds up."""
    text = "0" if quantity is None else str(quantity).strip()
    match = _QUANTITY.fullmatch(text) if len(text) <= _MAX_LENGTH else None
    if not match or (match[2] is None and match[3] not in _SUFFIXES):
        raise ParseError(f"{shown(quantity)} is not a Kubernetes quantity")
    number, exponent, suffix = match.groups()
    if exponent and abs(int(exponent)) > _MAX_EXPONENT:
        raise OutOfRangeInput(f"the exponent of {shown(quantity)} is out of range")
    whole, _, decimals = number.partition(".")
    scale = Fraction(10) ** int(exponent) if exponent else _SUFFIXES[suffix]
    numerator = int(whole + decimals) * scale.numerator * NANO
    if numerator < 0:
        raise InvalidInput(f"a quantity can't be negative: {shown(quantity)}")
    return -(-numerator // (scale.denominator * int(10 ** len(decimals))))
