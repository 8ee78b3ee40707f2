# Outlook: how much of one resource, the *prize*, an expected mix of tasks could use on an agent.
# Pack chooses the agent whose worth falls least. docs/allocators.md explains the terms.
#
# The first term follows fragmentation gradient descent (Weng et al., USENIX ATC 2023).

from resalg._ledger cimport WHOLE

cdef enum:
    PACK_NAMES = 4  # that count beside the prize: the scarcest
    MAX_SHAPES = 128  # that count on one agent: the commonest

cdef struct Shape:
    double weight  # its part of the mix
    double prize
    bint is_share
    double others[PACK_NAMES]

cdef struct Holding:
    # What is free on an agent, with the prize in millionths and the rest in thousandths.
    double unshared  # of the prize, outside the open devices
    double others[PACK_NAMES]
    const int32_t* rooms  # on each open device
    Py_ssize_t room_count

# The terms' weights, beside 1 for the prize that a task could take any part of.
cdef double FILL = 0.15  # what copies of one task would take
cdef double STARVED = 0.4  # the prize without the usual amounts of the other names
cdef double SCARCITY = 0.25  # the prize on agents that some tasks insist on
cdef double SLACK = 1e-4  # so that ties go to the fuller agent


@cython.final
@cython.no_gc
cdef class Outlook:
    # For the agents that admit the same part of the mix.

    cdef Shape shapes[MAX_SHAPES]  # in order of prize
    cdef double inverses[MAX_SHAPES][PACK_NAMES]  # of each shape's `others`; 0 for none
    cdef Py_ssize_t count
    cdef double usual[PACK_NAMES]  # of each other name, for one of the prize
    cdef double price

    cdef int prepare(self, dict weights, double price) except -1:
        """`weights` is by (prize, is_share, others)."""
        cdef Shape* shape
        cdef double demand = 0
        cdef int k
        commonest = sorted([(-weight, key) for key, weight in weights.items() if key[0]])
        for key in sorted([key for _, key in commonest[:MAX_SHAPES]]):
            shape = self.shapes + self.count
            shape.weight, shape.prize, shape.is_share = weights[key], key[0], key[1]
            demand += shape.weight * shape.prize
            for k in range(PACK_NAMES):
                shape.others[k] = key[2][k]
                self.inverses[self.count][k] = 1 / shape.others[k] if shape.others[k] else 0
                self.usual[k] += shape.weight * shape.others[k]
            self.count += 1
        if demand:
            for k in range(PACK_NAMES):
                self.usual[k] /= demand
        self.price = price
        return 0

    cdef double worth(self, const Holding* free) noexcept:
        cdef double total = free.unshared, worth = 0, reach = 0, places = 0, copies, fed
        cdef const Shape* shape
        cdef Py_ssize_t i, j
        cdef int k
        for j in range(free.room_count):
            total += free.rooms[j]
        fed = total
        for k in range(PACK_NAMES):
            if self.usual[k]:
                fed = min(fed, free.others[k] / self.usual[k])
        worth += self.price * SCARCITY * total - STARVED * (total - fed)
        for i in range(self.count):
            shape = self.shapes + i
            if i == 0 or shape.prize != shape[-1].prize or shape.is_share != shape[-1].is_share:
                if shape.is_share:
                    reach, places = free.unshared, whole_times(free.unshared, WHOLE)
                    places *= whole_times(WHOLE, shape.prize)
                    for j in range(free.room_count):
                        if free.rooms[j] >= shape.prize:
                            reach += free.rooms[j]
                            places += whole_times(free.rooms[j], shape.prize)
                else:
                    reach, places = free.unshared, whole_times(free.unshared, shape.prize)
            copies = places
            for k in range(PACK_NAMES):
                if shape.others[k]:
                    copies = min(copies, (free.others[k] + 0.5) * self.inverses[i][k])
            if copies >= 1:
                worth += shape.weight * (reach + FILL * <int64_t>copies * shape.prize)
        return worth


cdef inline double whole_times(double amount, double part) noexcept:
    return <int64_t>min(amount / part, 1e18)
