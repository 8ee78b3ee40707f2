"""Headings that look as if they should be read, though they aren't."""

import re
from collections.abc import Collection

_RESOURCES = {
    "cpus": r"v?cpus?|n(um)?cpus?|v?cores?|millicores|processors?|n?procs",
    "mem": r"mem|memory|ram",
    "disk": r"disks?|storage|ssd",
    "gpus": r"n?(um)?gpus?|accelerators?",
    "pods": r"pods",
}
_DESCRIBES = r"model|type|id|uid|name|gen|generation|arch|vendor|class|mhz|ghz|spec|version"
_USE = r"used?|usage|alloc|allocated|allocatable|requests?|requested|reserved|free|idle|available"
_COUNTED = r"(node|machine|server|instance|task|replica)(s| count)"
COUNT = rf"(num |number of |no of )?(qty|quantity|copies|{_COUNTED})"
STOCK = (
    r"count|replicas|(in )?stock|available( count)?|inventory|qty|quantity|quota|limit"
    r"|max(imum)?( .*)?"
)
PRICE = r"(.* )?(prices?|costs?|rate|hourly|monthly|hour|hr|month|usd|eur|gbp|demand|[$€£])( .*)?"
TAINTS = r"(.* )?taints?( .*)?"
_PARTS = re.compile(
    r"v?cpus?|v?cores?|memory|mem|ram|disks?|storage|gpus?|pods|[kmgt]i?b|bytes|milli|count|num|size"
    r"|total|max|min|used|usage|requested|requests?|limits?|free|available|allocat(?:ed|able)"
    r"|replicas?|nodes?|instances?|price|cost|hourly|hour|per|usd|taints?|type|model|name"
)


def _words(heading: str) -> list[str]:
    words = re.findall(r"[a-z]+|[$€£]", heading)
    return [part for word in words for part in _parts_of(word)]


def _parts_of(word: str) -> list[str]:
    """A heading has lost its capitals, so memoryGB is one word."""
    parts = _PARTS.findall(word)
    return parts if "".join(parts) == word else [word]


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
