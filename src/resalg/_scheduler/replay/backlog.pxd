# Backlog: the jobs that wait, both in the queue's order and by shape.
#
# A pass looks at each shape that has a job waiting, and never at each job.


@cython.final
cdef class Backlog:
    cdef Jobs jobs
    cdef Py_ssize_t length
    cdef list lines  # a Heap by rank: one in all, or with fair order one for each account
    cdef Ints line_lengths  # a line also keeps jobs that were backfilled, until they reach its head
    cdef Mask is_waiting
    cdef list active  # the Gangs that have a job waiting; kept only for backfilling
    cdef Ints member_at  # each job's place among its shape's members; None without backfilling

    cdef int index_shapes(self, object members) except -1
    cdef int add(self, int32_t job) except -1
    cdef int remove(self, int32_t job) except -1
    cdef inline int32_t head_of(self, Py_ssize_t line) noexcept
