"""Headings that look as if they should be read, though they aren't."""

from __future__ import annotations

import re
from collections.abc import Collection

_RESOURCES = {
    "cpus": r"v?cpus?|n(um)?cpus?|v?cores?|millicores|processors?|n?procs",
    "mem": r"mem|memory|ram",
    "disk": r"disks?|storage|ssd",
    "gpus": r"n?(um)?gpus?|accelerators?",
}
_DESCRIBES = r"model|type|id|uid|name|gen|generation|arch|vendor|class|mhz|ghz|spec|version"
_USE = r"used?|usage|alloc|allocated|allocatable|requests?|requested|reserved|free|idle|available"
COUNT = r"(num |number of |no of )?(qty|quantity|nodes|machines|servers|instances|copies|tasks)"
STOCK = r"count|replicas|(in )?stock|available|inventory|qty|quantity|quota|limit|max(imum)?( .*)?"
PRICE = r"(.* )?(prices?|costs?|rate|hourly|monthly|hour|hr|month|usd|eur|gbp|demand|[$€£])( .*)?"


def _words(heading: str) -> list[str]:
    return re.findall(r"[a-z]+|[$€£]", heading)


def _has(pattern: str, heading: str) -> bool:
    return any(re.fullmatch(pattern, word) for word in _words(heading))


def looks_like(pattern: str, heading: str) -> bool:
    """`pattern` is one of those above."""
    return re.fullmatch(pattern, " ".join(_words(heading))) is not None


def unread_resource(heading: str, read: Collection[str], of_agents: bool) -> str | None:
    """The resource that it seems to give an amount of.

    A second column about one that is `read` is a detail, like `gpu_memory` or a task's `cpu_limit`.
    But an agent's `cpus_used` says that less is free than its `cpus`.
    """
    if _has(_DESCRIBES, heading):
        return None
    is_about_use = of_agents and _has(_USE, heading)
    named = (name for name, pattern in _RESOURCES.items() if _has(pattern, heading))
    return next((name for name in named if is_about_use or name not in read), None)
