"""The lines of slurm.conf and of the files that it includes, and the values on them."""

import glob
import math
import os
import re
from collections.abc import Iterator
from contextlib import AbstractContextManager
from pathlib import Path
from typing import NamedTuple

from resalg._errors import LimitExceeded, ParseError, shown
from resalg._readers.sources import faults_at, load

NO_LIMIT = ("infinite", "unlimited", "-1")
_MOST_FILES, _MOST_LINES = 1000, 1_000_000
_PAIR = re.compile(r'\s*([\w.]+)\s*=(?:\s*"([^"]*)"|\s+(?![\w.]+\s*=)(\S+)|(\S*))')
_INCLUDE = re.compile(r'include\s+"?([^"]+?)"?', re.IGNORECASE)
_TIME = re.compile(r"(?:(\d{1,9})-)?(\d{1,9})(?::(\d{1,9}))?(?::(\d{1,9}))?", re.ASCII)


class Line(NamedTuple):
    place: str  # its file and number
    text: str

    def blamed(self) -> AbstractContextManager[None]:
        return faults_at(self.place)

    def pairs(self) -> list[tuple[str, str]]:
        """Each key as it is spelt, with its value."""
        found, at = [], 0
        while at < len(self.text):
            if not (match := _PAIR.match(self.text, at)):
                raise ParseError(f"expected KEY=VALUE, found {shown(self.text[at:].strip())}")
            found.append((match[1], match[2] or match[3] or match[4] or ""))
            at = match.end()
        return found


def _own_lines(name: str, text: str) -> Iterator[Line]:
    """Without comments. One that ends in a backslash goes on."""
    parts, first = list[str](), 0
    for number, line in enumerate([*text.replace("\ufeff", "").splitlines(), ""], 1):
        line = re.split(r"(?<!\\)#", line, maxsplit=1)[0].replace("\\#", "#").rstrip()
        first = first if parts else number
        parts.append(line.removesuffix("\\"))
        if not line.endswith("\\"):
            if whole := "".join(parts).strip():
                yield Line(f"{name}: line {first}", whole)
            parts = []


def _included(pattern: str, beside: Path) -> list[Path]:
    """A copy of the files may have been made elsewhere, so they are also sought in its folder."""
    named, copies = (
        sorted(map(Path, glob.glob(os.path.join(glob.escape(str(beside)), each))))
        for each in (pattern, os.path.basename(pattern))
    )
    named, copies = ([path for path in paths if path.is_file()] for paths in (named, copies))
    if os.path.basename(pattern) in ("*", "*.conf"):  # beside slurm.conf, it would match that too
        copies = []
    if not (named or copies):
        raise ParseError(f"there is no file {shown(pattern)} to include: put it beside this one")
    if not os.path.isabs(pattern):
        return named or copies
    if named and copies and list(map(Path.read_bytes, named)) != list(map(Path.read_bytes, copies)):
        raise ParseError(
            f"{shown(pattern)} differs from the copy beside this file: name the one you mean"
        )
    return copies or named


def lines_of(name: str, text: str) -> list[Line]:
    """With those of each file that is included, in its place."""
    lines, files, cluster = list[Line](), 0, ""
    reading = [(Path(name), _own_lines(name, text))]
    while reading:
        path, own = reading[-1]
        if (line := next(own, None)) is None:
            reading.pop()
        elif match := _INCLUDE.fullmatch(line.text):
            with faults_at(line.place.removeprefix(f"{name}: ")):  # the caller names this file
                for each in reversed(_included(match[1].replace("%c", cluster), path.parent)):
                    if (files := files + 1) > _MOST_FILES:
                        raise LimitExceeded(
                            f"{_MOST_FILES:,} files may be included; does one include itself?"
                        )
                    content = load(each)
                    reading.append(
                        (each, _own_lines(str(each), content.as_text() if content.data else ""))
                    )
        else:
            lines.append(line)
            if found := re.fullmatch(r"(?i)clustername\s*=\s*(\S+)", line.text):
                cluster = found[1].lower()
            if len(lines) > _MOST_LINES:
                raise LimitExceeded(f"slurm.conf may have {_MOST_LINES:,} lines")
    return lines


def whole_number(key: str, text: str, most: int = 2**31 - 1) -> int:
    """Slurm lets one end in k, for 1024."""
    if not (match := re.fullmatch(r"(\d{1,18})([kK]?)", text, re.ASCII)):
        raise ParseError(f"{key} must be a whole number, not {shown(text)}")
    if (number := int(match[1]) * (1024 if match[2] else 1)) > most:
        raise LimitExceeded(f"{key} may be at most {most:,}")
    return number


def seconds_in(key: str, text: str) -> float:
    """From minutes, minutes:seconds, hours:minutes:seconds, or days-hours and so on."""
    if text.lower() in NO_LIMIT:
        return math.inf
    if not (match := _TIME.fullmatch(text)):
        raise ParseError(f"{key} must be a time like 90, 12:00:00 or 7-0, not {shown(text)}")
    days, *parts = match.groups()
    units = (3600, 60, 1) if days or parts[2] else (60, 1, 0)
    return float(
        86_400 * int(days or 0)
        + sum(int(n or 0) * unit for n, unit in zip(parts, units, strict=True))
    )


def is_yes(key: str, text: str) -> bool:
    if text.lower() not in ("yes", "true", "up", "1", "no", "false", "down", "0"):
        raise ParseError(f"{key} must be YES or NO, not {shown(text)}")
    return text.lower() in ("yes", "true", "up", "1")
