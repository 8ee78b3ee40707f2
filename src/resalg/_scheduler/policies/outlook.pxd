# Outlook: how much of one resource, the *prize*, an expected mix of tasks could use on an agent.
# Pack chooses the agent whose worth falls least. docs/allocators.md explains the terms.
#
# The first term follows fragmentation gradient descent (Weng et al., USENIX ATC 2023).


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


@cython.final
cdef class Outlook:
    # For the agents that admit the same part of the mix.

    cdef Shape shapes[MAX_SHAPES]  # in order of prize
    cdef double inverses[MAX_SHAPES][PACK_NAMES]  # of each shape's `others`; 0 for none
    cdef Py_ssize_t count
    cdef double usual[PACK_NAMES]  # of each other name, for one of the prize
    cdef double price

    cdef int prepare(self, dict weights, double price) except -1
    cdef double worth(self, const Holding* free) noexcept
