# How much of the scarcest resource an expected mix of tasks could use on an agent. Pack chooses the
# agent whose worth falls least. docs/reference/scheduling.md explains the terms.
#
# The first term follows fragmentation gradient descent (Weng et al., USENIX ATC 2023).

from resalg._ledger cimport WHOLE

cdef enum:
    PACK_NAMES = 4  # that count beside the scarce resource: the next scarcest
    MAX_SHAPES = 128  # that count on one agent: the commonest

cdef struct TaskShape:
    double weight  # its part of the mix
    double scarce
    bint is_share
    double others[PACK_NAMES]

cdef struct FreeAmounts:
    # What is free on an agent, with the scarce resource in millionths and the rest in thousandths.
    double unshared  # of the scarce resource, outside the open devices
    double others[PACK_NAMES]
    const int32_t* rooms  # on each open device
    Py_ssize_t room_count

# The terms' weights, beside 1 for what a task could take any part of. They are empirical, so
# pack a real trace of GPU tasks before and after changing one.
cdef double FILL = 0.15  # what copies of one task would take
cdef double STARVED = 0.4  # the scarce resource without the usual amounts of the other names
cdef double SCARCITY = 0.25  # the scarce resource on agents that some tasks insist on
cdef double SLACK = 1e-4  # so that ties go to the fuller agent


@cython.final
@cython.no_gc
cdef class FragmentationModel:
    # For the agents that admit the same part of the mix.

    cdef TaskShape shapes[MAX_SHAPES]  # in order of `scarce`
    cdef double inverses[MAX_SHAPES][PACK_NAMES]  # of each shape's `others`; 0 for none
    cdef Py_ssize_t count
    cdef double usual[PACK_NAMES]  # of each other name, for one of the scarce resource
    cdef double price

    def __cinit__(self, dict weights not None, double price):
        """`weights` is by (scarce, is_share, others)."""
        cdef TaskShape* shape
        cdef double demand = 0
        cdef int k
        commonest = sorted([(-weight, key) for key, weight in weights.items() if key[0]])
        for key in sorted([key for _, key in commonest[:MAX_SHAPES]]):
            shape = self.shapes + self.count
            shape.weight, shape.scarce, shape.is_share = weights[key], key[0], key[1]
            demand += shape.weight * shape.scarce
            for k in range(PACK_NAMES):
                shape.others[k] = key[2][k]
                self.inverses[self.count][k] = 1 / shape.others[k] if shape.others[k] else 0
                self.usual[k] += shape.weight * shape.others[k]
            self.count += 1
        if demand:
            for k in range(PACK_NAMES):
                self.usual[k] /= demand
        self.price = price

    cdef double worth(self, const FreeAmounts* free) noexcept:
        cdef double total = free.unshared, worth = 0, reach = 0, places = 0, copies, fed
        cdef const TaskShape* shape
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
            if i == 0 or shape.scarce != shape[-1].scarce or shape.is_share != shape[-1].is_share:
                if shape.is_share:
                    reach, places = free.unshared, whole_times(free.unshared, WHOLE)
                    places *= whole_times(WHOLE, shape.scarce)
                    for j in range(free.room_count):
                        if free.rooms[j] >= shape.scarce:
                            reach += free.rooms[j]
                            places += whole_times(free.rooms[j], shape.scarce)
                else:
                    reach, places = free.unshared, whole_times(free.unshared, shape.scarce)
            copies = places
            for k in range(PACK_NAMES):
                if shape.others[k]:
                    copies = min(copies, (free.others[k] + 0.5) * self.inverses[i][k])
            if copies >= 1:
                worth += shape.weight * (reach + FILL * <int64_t>copies * shape.scarce)
        return worth


cdef inline double whole_times(double amount, double part) noexcept:
    return <int64_t>min(amount / part, 1e18)
