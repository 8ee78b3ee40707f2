"""The rules again, as plainly as they can be written: a dict of kind to an int or a set."""

from collections import namedtuple

from resalg import Block, ExistingVolume, PathDisk, WholeDisk

Kind = namedtuple("Kind", "name allocation reservations source volume revocable shared size")


def thousandths(number):
    return round(number * 1000)


def of(items):
    """The model of any iterable of Resource. It keeps the order in which kinds first appear."""
    held = {}
    for item in items:
        source = item.source
        is_whole = item.volume or (source and (source.type in ("MOUNT", "BLOCK") or source.id))
        size = thousandths(item.value) if is_whole else None
        kind = Kind(
            item.name,
            item.allocation_role,
            item.reservations,
            source,
            item.volume and item.volume.id,
            item.is_revocable,
            item.is_shared,
            size,
        )
        if isinstance(item.value, float):
            held = add(held, {kind: 1 if is_whole else thousandths(item.value)})
        else:
            held = add(held, {kind: set(item.value)})
    return held


def tidy(held):
    return {kind: value for kind, value in held.items() if value}


def add(a, b):
    total = dict(a)
    for kind, value in b.items():
        if isinstance(value, set):
            total[kind] = total.get(kind, set()) | value
        else:
            total[kind] = total.get(kind, 0) + value
    return total


def subtract(a, b):
    left = {kind: value - b[kind] if kind in b else value for kind, value in a.items()}
    return tidy({k: v if isinstance(v, set) else max(v, 0) for k, v in left.items()})


def intersect(a, b):
    return subtract(a, subtract(a, b))


def contains(a, b):
    return not subtract(b, a)


def quantity(kind, value):
    if isinstance(value, set):
        return 1000 * len(value)
    return value if kind.size is None else kind.size * (1 if kind.shared else value)


def quantities(held):
    totals = {}
    for kind, value in held.items():
        totals[kind.name] = totals.get(kind.name, 0) + quantity(kind, value)
    return {name: total / 1000 for name, total in totals.items()}


def role_of(kind):
    return kind.reservations[-1].role if kind.reservations else "*"


def within(role, ancestor):
    return role == ancestor or role.startswith(ancestor + "/")


def without_members(held, name, members):
    return {k: v - members if k.name == name else v for k, v in held.items()}


def free(total, used):
    left = subtract(total, {kind: value for kind, value in used.items() if not kind.shared})
    for kind, value in used.items():
        if isinstance(value, set):
            left = without_members(left, kind.name, value)
    return tidy(left)


class Taking:
    """One `take`. The offer's kinds must be in canonical order."""

    def __init__(self, offer, wants, role="*", revocable=(), labels=None):
        self.rest, self.taken, self.missing = dict(offer), {}, {}
        self.role, self.revocable, self.labels = role, revocable, labels
        members, amounts = {}, {}
        for want in wants:
            for name, value in want.items() if isinstance(want, dict) else ():
                if isinstance(value, (list, set)):
                    members.setdefault(name, set()).update(value)
                else:
                    amounts[name] = amounts.get(name, 0) + thousandths(value)

        def of_type(cls):
            return [want for want in wants if isinstance(want, cls)]

        for volume in of_type(ExistingVolume):
            self.volume(volume)
        for disk in sorted(of_type((WholeDisk, PathDisk)), key=lambda disk: -disk.size):
            self.disk(disk)
        for name, wanted in members.items():
            self.members(name, wanted)
        for block in sorted(of_type(Block), key=lambda block: (-block.size, -block.align)):
            self.block(block)
        for name, amount in amounts.items():
            self.amount(name, amount)
        self.rest = tidy(self.rest)

    def eligible(self, name, heed_labels=True):
        ranked = []
        for kind, value in self.rest.items():
            role = role_of(kind)
            labels = kind.reservations[-1].labels if kind.reservations and heed_labels else None
            if kind.name != name or not value or kind.revocable != (name in self.revocable):
                continue
            if role != "*" and not within(self.role, role):
                continue
            if labels and not (self.labels and self.labels.items() <= dict(labels).items()):
                continue
            ranked.append((not labels, 1 if role == "*" else -role.count("/"), len(ranked), kind))
        return [rank[-1] for rank in sorted(ranked)]

    def give(self, kind, value):
        self.taken = tidy(add(self.taken, {kind: value}))
        if isinstance(value, set):
            self.rest = without_members(self.rest, kind.name, value)
        elif not kind.shared:
            self.rest[kind] -= value

    def lack(self, name, amount):
        if amount:
            self.missing[name] = self.missing.get(name, 0) + amount

    def volume(self, want):
        for kind in self.eligible("disk", heed_labels=False):
            if kind.volume == want.id:
                return self.give(kind, 1)
        return self.lack("disk", 1000)

    def disk(self, want):
        size, source_type = thousandths(want.size), getattr(want, "type", "PATH")
        rooms = {
            kind: kind.size or self.rest[kind]
            for kind in self.eligible("disk")
            if kind.source and not kind.volume
            if (kind.source.type, kind.source.profile) == (source_type, want.profile)
        }
        kind = min((k for k in rooms if rooms[k] >= size), key=rooms.get, default=None)
        if kind is None:
            return self.lack("disk", size)
        return self.give(kind, size if source_type == "PATH" else 1 if kind.size else rooms[kind])

    def members(self, name, wanted):
        for kind in self.eligible(name):
            common = wanted & self.rest[kind]
            self.give(kind, common)
            wanted = wanted - common
        self.lack(name, 1000 * len(wanted))

    def block(self, want):
        for kind in self.eligible(want.name):
            for first in sorted(self.rest[kind]):
                run = set(range(first, first + want.size))
                if first % want.align == 0 and run <= self.rest[kind]:
                    return self.give(kind, run)
        return self.lack(want.name, 1000 * want.size)

    def amount(self, name, needed):
        for kind in self.eligible(name):
            value = self.rest[kind]
            if not kind.source and not kind.volume:
                is_members = isinstance(value, set)
                share = set(sorted(value)[: needed // 1000]) if is_members else min(value, needed)
                self.give(kind, share)
                needed -= quantity(kind, share)
        self.lack(name, needed)
