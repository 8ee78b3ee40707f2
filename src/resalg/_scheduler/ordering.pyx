# What a proof may assume of resources: when it matters which of some tasks starts first.
#
# Plain amounts add up the same in any order, under any roles. But a task that is given the lowest
# port, the fullest device or some disk may be given just what a later one needed.


@cython.final
@cython.internal
cdef class Contest:
    # How some tasks want one name.

    cdef set ways  # each distinct want or share
    cdef set rights  # each distinct (role, labels)
    cdef bint is_picked  # some task is given particular members, disks or devices
    cdef bint has_shares

    def __cinit__(self):
        self.ways, self.rights = set(), set()

    cdef int add(self, Request alone, int64_t share, bint is_picked) except -1:
        self.ways.add((alone, share))
        self.rights.add((alone.role, alone.labels))
        self.is_picked |= is_picked
        self.has_shares |= share > 0
        return 0

    cdef bint depends_on_order(self, bint has_members) except -1:
        if len(self.ways) == 1:
            return False
        has_labels = any([labels is not None for _, labels in self.rights])
        return self.is_picked or len(self.rights) > 1 and (has_labels or has_members)


cdef tuple order_among(Store store, list tasks, list requests):
    """For each task, whether its place in the order matters. Then whether trying every order finds
    every packing: that isn't so where one start makes several choices, or devices differ by role.
    """
    cdef dict contests = {}
    cdef list names = [wanted_by(store, contests, task, r) for task, r in zip(tasks, requests)]
    cdef set members = store.caches().views.reservation_holders().member_names
    cdef Contest contest
    cdef Request request
    ordered = {
        name for name, contest in contests.items() if contest.depends_on_order(name in members)
    }
    is_complete = all([request.monotone for request in requests])
    is_complete &= all([len(shares_wanted(task) or ()) < 2 for task in tasks])
    is_complete &= not any([is_within_a_cell(task) for task in tasks])
    for contest in contests.values():
        is_complete &= not contest.has_shares or len(contest.rights) == 1
    return [not ordered.isdisjoint(own) for own in names], is_complete


cdef list wanted_by(Store store, dict contests, object task, Request request):
    """Add a task to the contests for its names, and return those. A part counts as its sum."""
    cdef Conventions conventions = store.conventions
    cdef list names = []
    cdef Contest contest
    cdef Share share
    cdef Want want
    cdef list entries = []
    for want in request.wants:
        is_picked = not want.simple or is_within_a_cell(task)
        entries.append((want.plain, with_wants(request, (want,)), 0, is_picked))
    for share in shares_wanted(task) or ():
        entries.append((share.plain, share.one_device, share.amount, True))
    # What a task wants of the sum alone is drawn from whichever part comes first.
    draws_on_any = conventions.sum_name is not None
    draws_on_any = draws_on_any and conventions.uncovered(request.quantities()) > 0
    for plain, alone, amount, is_picked in entries:
        names.append(conventions.sum_name if plain in conventions.parts else plain)
        contest = contests.setdefault(names[-1], Contest())
        contest.add(alone, amount, is_picked or draws_on_any and plain is conventions.sum_name)
    return names


cdef inline bint is_within_a_cell(object task) except -1:
    return needs_of(task) is not None and needs_of(task).within is not None


def is_monotone(Request request not None):
    """Whether what doesn't fit an agent fits no part of it either."""
    return request.monotone
