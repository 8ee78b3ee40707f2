# Forecast: when the head of the queue will fit, if every running job takes its whole estimate; and
# whether it still will if another job starts now.
#
# The running jobs are split at a time: those due by then are *released*. The split moves only as
# far as it must from one question to the next.


cdef class Forecast:
    cdef Floor floor
    cdef Jobs jobs
    cdef list bookings  # by job: a list while it runs, and else None
    cdef Heap released  # the latest first
    cdef Heap later  # the soonest first
    cdef Mask is_released

    cdef int note_start(self, int32_t job, double due) except -1
    cdef int note_end(self, int32_t job) except -1
    cdef int release(self, int32_t job) except -1
    cdef int unrelease(self, int32_t job) except -1
    cdef double promise(self, JobShape head) except? -1
    cdef bint spares(self, JobShape head, JobShape shape) except -1

    @cython.final
    cdef inline double split(self) noexcept

    @cython.final
    cdef int advance(self) except -1

    @cython.final
    cdef int retreat(self) except -1


@cython.final
cdef class ForecastByTrial(Forecast):
    # For any jobs. It really stops the released ones, in a savepoint, so every rule has its say.

    cdef bint is_stopping
