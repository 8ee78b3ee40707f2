# Scores: an agent's *slack* is the weighted sum, over its names, of free / total. The lowest slack
# that a task would leave wins.


cdef enum:
    FEW_WEIGHTS = 8


@cython.final
cdef class Weights:
    cdef dict by_name  # plain kind to float; a name that isn't here counts nothing
    # If there are few, the same again, which is quicker to look in. The names are borrowed.
    cdef Py_ssize_t listed
    cdef PyObject* names[FEW_WEIGHTS]
    cdef double numbers[FEW_WEIGHTS]

    cdef inline double of(self, PyObject* plain) noexcept
    cdef double slack_of(self, Resources total, Resources free) noexcept
    cdef inline double quantity(self, Resources held, PyObject* plain, bint revocable) noexcept


@cython.final
cdef class Slack(Column):
    # A double. `detail` is the Weights.
    pass


@cython.final
cdef class Reciprocal(Column):
    # A double: 1 / the total, or 0.
    pass


@cython.final
cdef class RecentWeights:
    # Saves going over every name in the cluster for each task.

    cdef list entries  # (request, direction, Weights), for the sums' `version`
    cdef int64_t version

    cdef Weights of(self, Store store, Request request, object direction)
