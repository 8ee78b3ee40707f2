"""A peer: Mesos's divisible resources in plain Python, read from and written to messages.

A value is a dict from kind to thousandths, or to a sorted list of (first, last).
"""

from resalg.messages import Resource


def from_messages(messages):
    held = {}
    for message in messages:
        stack = tuple((info.role, info.SerializeToString()) for info in message.reservations)
        if message.type == 0:
            value = round(message.scalar.value * 1000)
        else:
            value = _merged([(span.begin, span.end) for span in message.ranges.range])
        _add_to(held, (message.name, stack), value)
    return held


def to_messages(held):
    messages = []
    for (name, stack), value in held.items():
        message = Resource(name=name, type=0 if type(value) is int else 1)
        if type(value) is int:
            message.scalar.value = value / 1000
        else:
            for first, last in value:
                message.ranges.range.add(begin=first, end=last)
        for _, wire in stack:
            message.reservations.add().MergeFromString(wire)
        messages.append(message)
    return messages


def parse(text):
    held = {}
    for entry in text.split(";"):
        name, _, value = entry.partition(":")
        if value.startswith("["):
            spans = (span.partition("-") for span in value[1:-1].split(","))
            _add_to(held, (name, ()), _merged([(int(a), int(b or a)) for a, _, b in spans]))
        elif amount := round(float(value) * 1000):
            _add_to(held, (name, ()), amount)
    return held


def _merged(spans):
    merged = []
    for first, last in sorted(spans):
        if not merged or first > merged[-1][1] + 1:
            merged.append((first, last))
        elif last > merged[-1][1]:
            merged[-1] = (merged[-1][0], last)
    return merged


def _removed(spans, holes):
    left, at = [], 0
    for first, last in spans:
        while at < len(holes) and holes[at][0] <= last:
            if holes[at][0] > first:
                left.append((first, holes[at][0] - 1))
            first = max(first, holes[at][1] + 1)
            if first > last:
                break
            at += 1
        if first <= last:
            left.append((first, last))
    return left


def _add_to(held, kind, value):
    if kind in held:
        value = held[kind] + value if type(value) is int else _merged(held[kind] + value)
    held[kind] = value


def add(a, b):
    return total([b], dict(a))


def total(values, held=None):
    held = {} if held is None else held
    for value in values:
        for kind, amount in value.items():
            _add_to(held, kind, amount)
    return held


def subtract(a, b):
    left = dict(a)
    for kind, value in b.items():
        if kind in left:
            rest = max(left[kind] - value, 0) if type(value) is int else _removed(left[kind], value)
            if rest:
                left[kind] = rest
            else:
                del left[kind]
    return left


def contains(a, b):
    for kind, value in b.items():
        if kind not in a or (a[kind] < value if type(value) is int else _removed(value, a[kind])):
            return False
    return True


def unreserved(held):
    return {kind: value for kind, value in held.items() if not kind[1]}


def allocatable_to(held, role):
    role += "/"
    return {k: v for k, v in held.items() if not k[1] or role.startswith(k[1][-1][0] + "/")}


def find(held, targets):
    """Scalars only."""
    left, found = dict(held), {}
    for (name, stack), needed in targets.items():
        for kind in ((name, stack), (name, ()), *(kind for kind in left if kind[0] == name)):
            if share := min(needed, left.get(kind, 0)):
                left[kind] -= share
                found[kind] = found.get(kind, 0) + share
                needed -= share
        if needed:
            return None
    return found
