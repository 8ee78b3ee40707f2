"""YAML that a program saved, to JSON. rapidyaml is many times faster than libyaml through Python.

It differs from kubectl only on what people write: merges, odd indents and bare scalars.
"""

from __future__ import annotations

import re

import ryml  # type: ignore[import-untyped]

LEAST_BYTES = 1 << 18  # anything smaller is quick to read exactly

# Anchors, merges, lone carriage returns, and nesting that takes rapidyaml quadratic time.
_SIGNS = rb"&(?<=[\s\[{,]&)[\w-]+\s", rb"<<:", rb"\r(?!\n)", rb"[-?] +(?:[-?] +){64}"
_UNLIKE_A_DUMP = [re.compile(sign) for sign in _SIGNS]
_CONTROLS = bytes.maketrans(bytes(range(32)), b" " * 32)  # rapidyaml writes some unescaped


def dumped_documents(text: bytes) -> list[bytes] | None:
    """Each document of some UTF-8, or None if it must be read as what a person wrote."""
    if len(text) < LEAST_BYTES or any(pattern.search(text) for pattern in _UNLIKE_A_DUMP):
        return None
    try:
        tree = ryml.parse_in_arena(text)
        root = tree.root_id()
        nodes = ryml.children(tree, root) if tree.is_stream(root) else [root]
        texts = [(ryml.emit_json(tree, node) or "null").encode(errors="replace") for node in nodes]
    except (ryml.ExceptionParse, ryml.ExceptionBasic):  # libyaml words the error, if there is one
        return None
    return [each.translate(_CONTROLS).replace(b': "~"', b": null") for each in texts]
