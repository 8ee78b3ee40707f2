"""How sources are to be read: the user's options, and the other spellings that a table may use."""

import shlex
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass

from resalg._core import Resources


@dataclass(frozen=True)
class Spellings:
    """Another system's names and units for resources, which people also type in tables."""

    aliases: Mapping[str, str]  # its name to ours
    knows: Callable[[str], bool]  # whether a name is one of its own
    # Each of these three turns its spelling into ours. The collection is the cluster's names.
    our_name: Callable[[str, Collection[str]], str]
    our_spec: Callable[[str, Collection[str]], str]
    our_text: Callable[[str, str], str]  # from a name and the text of an amount
    gpu_makers: tuple[str, ...]
    with_gpus_summed: Callable[[Resources], Resources]


@dataclass(frozen=True)
class Options:
    """`read_cluster`'s keyword arguments, checked."""

    tolerate: tuple[str, ...]
    columns: Mapping[str, str]
    assume_empty: bool
    spellings: Spellings
    ignored_kinds: frozenset[str] = frozenset()  # in lower case
    columns_flag: str | None = None  # that gave `columns`, on the command line

    def spelt(self, mapping: Mapping[str, str]) -> str:
        """Some columns' mapping, as this user would write it."""
        if self.columns_flag is None:
            return f"columns={dict(mapping)!r}"
        pairs = (shlex.quote(f"{name}={heading}") for name, heading in mapping.items())
        return " ".join(f"{self.columns_flag} {pair}" for pair in pairs)
