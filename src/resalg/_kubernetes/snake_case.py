"""Objects as the official Python client's `to_dict` gives them, brought back to the API's keys."""

from __future__ import annotations

import re
from functools import lru_cache
from typing import Any

import msgspec

from resalg._errors import LimitExceeded
from resalg._kubernetes.objects import json_in

_SIGNS = re.compile(rb'"(?:api_version|node_name|owner_references|init_containers)"\s*:')
# The keys inside these are the user's own.
_MAPS = {"labels", "annotations", "matchLabels", "nodeSelector", "requests", "limits", "data"}
_MAPS |= {"allocatable", "capacity", "overhead", "allocatedResources", "podFixed"}


@lru_cache(1024)
def _camel(key: str) -> str:
    first, *rest = key.strip("_").split("_")
    return first + "".join("IP" if word == "ip" else word.title() for word in rest)


def _renamed(value: Any) -> Any:
    if isinstance(value, list):
        return [_renamed(item) for item in value]
    if not isinstance(value, dict):
        return value
    pairs = ((_camel(key), item) for key, item in value.items() if item is not None)
    return {key: item if key in _MAPS else _renamed(item) for key, item in pairs}


def in_camel_case(data: bytes) -> bytes | None:
    """None if it needs no change."""
    # "nodeName" saves the slow search, but may also be a label's key or a variable's name.
    if (b'"nodeName"' in data and b'"api_version"' not in data) or not _SIGNS.search(data):
        return None
    document = json_in(data)
    try:
        renamed = _renamed(document)
    except RecursionError:
        raise LimitExceeded("the JSON is nested too deeply") from None
    return None if renamed == document else msgspec.json.encode(renamed)
