# total_capacities: many requests at once, on several threads.


@cython.final
cdef class Batch:
    # Requests that one scan of all agents answers. Threads take turns at parts of the cluster.
    #
    # It holds their columns, so a thread that outlives an interrupted call reads live memory.

    cdef list positions  # where each answer goes
    cdef set columns
    cdef Overhead overhead  # owns the amounts that it has lowered
    cdef Query* queries  # owned, like `totals`; both have room for `room`
    cdef wide* totals
    cdef Py_ssize_t room
    cdef Py_ssize_t size
    cdef Py_ssize_t next_start  # this and `totals` are only touched with the GIL

    cdef int add(self, Py_ssize_t position, Layer layer) except -1
    cdef int run(self, Py_ssize_t threads, int64_t* out) except -1
