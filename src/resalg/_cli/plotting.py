"""Loads the charts only for `--plot`, since matplotlib is optional and slow to import."""

from __future__ import annotations

import importlib
from collections.abc import Iterator
from contextlib import contextmanager
from types import ModuleType

from resalg._errors import ResourceError


@contextmanager
def plotting(file: str, module: str = "plot") -> Iterator[ModuleType]:
    """Gives a module that draws charts."""
    try:
        plot = importlib.import_module(f"resalg._cli.{module}")
    except ImportError:
        raise ResourceError("--plot needs matplotlib: install the extra resalg[plot]") from None
    try:
        yield plot
    except OSError as error:
        raise ResourceError(f"--plot: {file}: {error.strerror or error}") from None
